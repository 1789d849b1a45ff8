// Package nginxtest runs a real nginx on loopback, laid out for the example plugin.
package nginxtest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Nginx sends what it gets at URL to the set "web".
type Nginx struct {
	URL string
	// Dir has a file for each set.
	Dir string
	// Reload is the command that makes it load them.
	Reload []string
	// PIDFile has the master's process id, and ConfigFile is its nginx.conf.
	PIDFile, ConfigFile string
}

// The placeholder is there because nginx refuses an empty upstream.
const upstream = `upstream %[1]s { server 127.0.0.1:1 down; include %[2]s/%[1]s.conf; }` + "\n"

const config = `daemon off;
pid nginx.pid;
error_log stderr;
worker_shutdown_timeout 1m;
events {}
http {
access_log off;
client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
%s
server { listen %s; location / { proxy_pass http://web; proxy_next_upstream off; } }
}`

// New starts one that stops when the test ends. Sets has each file's content, and must have "web".
func New(t testing.TB, sets map[string]string) *Nginx {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program := check.Program(t, "nginx", "nginx")
	if _, err := os.Stat("/proc/self"); err != nil {
		check.Require(t, fmt.Errorf("the nginx plugin needs Linux: %w", err))
	}
	address, err := port.Reserve(port.Loopback)
	must(err)
	t.Cleanup(address.Release)

	prefix, upstreams := t.TempDir(), ""
	n := &Nginx{URL: "http://" + address.String(), Dir: t.TempDir()}
	n.PIDFile, n.ConfigFile = filepath.Join(prefix, "nginx.pid"), filepath.Join(prefix, "nginx.conf")
	for set, content := range sets {
		must(os.WriteFile(filepath.Join(n.Dir, set+".conf"), []byte(content), 0o600))
		upstreams += fmt.Sprintf(upstream, set, n.Dir)
	}
	must(os.WriteFile(n.ConfigFile, fmt.Appendf(nil, config, upstreams, address), 0o600))
	args := []string{"-p", prefix, "-c", "nginx.conf", "-e", "stderr"}
	n.Reload = append(append([]string{program}, args...), "-s", "reload")

	master, err := process.Start(exec.Command(program, args...), filepath.Join(prefix, "log"))
	must(err)
	t.Cleanup(func() {
		_ = master.Signal(syscall.SIGTERM) // SIGKILL would leave the workers running
		_ = master.Wait()
	})
	must(master.Await(t.Context(), func(context.Context) error {
		// It listens before it has written its pid, or can take a signal.
		response, err := http.Get(n.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}))
	return n
}
