// Package haproxysetup_test installs the output of "lbreg haproxy init" into a real HAProxy.
package haproxysetup_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

const (
	debianUnit = "/lib/systemd/system/haproxy.service"
	dropIn     = "etc/systemd/system/haproxy.service.d/lbreg.conf"
	saverUnit  = "etc/systemd/system/haproxy-save-state.service"
	mainConfig = "etc/haproxy/haproxy.cfg"
)

// debianConfig has the settings of Debian's own file that affect lbreg's lines.
const debianConfig = `global
    log stdout format raw local0
    maxconn 400
    %s
defaults
    log global
    mode http
    option httplog
    option dontlognull
    timeout connect 5s
    timeout client 50s
    timeout server 50s
`

// host is a Debian machine under a temporary root. It runs the commands of the
// real haproxy.service, and of any drop-in, as systemd would.
type host struct {
	*testing.T
	root          string
	flags         []string
	api, frontend *port.Reservation
	master        *process.Process
}

func newHost(t *testing.T) *host {
	t.Helper()
	if _, err := os.Stat(debianUnit); err != nil {
		check.Require(t, fmt.Errorf("install the haproxy package of Debian or Ubuntu: %w", err))
	}
	check.Integration(t)
	root, err := os.MkdirTemp("", "lbreg-") //nolint:usetesting // t.TempDir is too long for a socket's path.
	check.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	h := &host{T: t, root: root, api: reserve(t), frontend: reserve(t)}
	for _, dir := range []string{"etc/haproxy", "run", "var"} {
		check.NoError(t, os.MkdirAll(h.path(dir), 0o755))
	}

	// Only root can give HAProxy its usual chroot and user.
	privileges := "user haproxy\n    chroot " + h.path("var")
	h.flags = []string{"--chroot", h.path("var")}
	if os.Geteuid() != 0 {
		me, err := user.Current()
		check.NoError(t, err)
		privileges, h.flags = "", []string{"--chroot=", "--user", me.Username}
	}
	h.write(mainConfig, fmt.Sprintf(debianConfig, privileges))
	return h
}

func reserve(t *testing.T) *port.Reservation {
	t.Helper()
	r, err := port.Reserve(port.Loopback)
	check.NoError(t, err)
	t.Cleanup(r.Release)
	return r
}

func (h *host) path(name string) string { return filepath.Join(h.root, name) }

// read returns "" for a file that does not exist.
func (h *host) read(name string) string {
	content, _ := os.ReadFile(h.path(name))
	return string(content)
}

func (h *host) write(name, content string) {
	h.Helper()
	check.NoError(h, os.WriteFile(h.path(name), []byte(content), 0o600))
}

func (h *host) editConfig(old, replacement string) {
	h.Helper()
	config := h.read(mainConfig)
	if !strings.Contains(config, old) {
		h.Fatalf("no %q in:\n%s", old, config)
	}
	h.write(mainConfig, strings.Replace(config, old, replacement, 1))
}

// relocate moves absolute paths under the root, and listeners to loopback.
func (h *host) relocate(text string) string {
	return strings.NewReplacer(
		"/etc/haproxy", h.path("etc/haproxy"), "/run/", h.path("run")+"/", "bind :", "bind 127.0.0.1:",
	).Replace(text)
}

// generate runs "lbreg haproxy init" into the directory "out", and copies its etc/.
func (h *host) generate(flags ...string) {
	h.Helper()
	var output strings.Builder
	args := slices.Concat([]string{
		"haproxy", "init", "--host=127.0.0.1", "--dir", h.path("out"), "--state-file", h.path("var/state"),
		fmt.Sprint("--api-port=", h.api.Port()), fmt.Sprint("--frontend-port=", h.frontend.Port()),
	}, h.flags, flags)
	if cli.Main(h.Context(), args, nil, &output, &output) != 0 {
		h.Fatal(output.String())
	}
	h.run("cp", "-r", h.path("out/etc"), h.root)
}

// install does what the command tells the user to do with the files.
func (h *host) install(flags ...string) {
	h.Helper()
	h.generate(flags...)
	h.write(mainConfig, h.read(mainConfig)+h.relocate(h.read("out/lbreg.cfg")+h.read("out/backend.cfg")))
}

func (h *host) run(command ...string) string {
	h.Helper()
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		h.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func (h *host) haproxyUnit() string {
	unit, err := os.ReadFile(debianUnit)
	check.NoError(h, err)
	return string(unit) + h.read(dropIn)
}

var assignment = regexp.MustCompile(`"(\w+)=([^"]*)"`)

// commands returns the command lines of one of a unit's settings. An empty value clears the list.
func (h *host) commands(unit, setting string) (commands [][]string) {
	env := map[string]string{}
	if h.master != nil {
		env["MAINPID"] = strconv.Itoa(h.master.PID())
	}
	for line := range strings.Lines(h.relocate(unit)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
		case key == "Environment":
			for _, match := range assignment.FindAllStringSubmatch(value, -1) {
				env[match[1]] = match[2]
			}
		case key == setting && value == "":
			commands = nil
		case key == setting:
			expanded := os.Expand(strings.TrimPrefix(value, "-"), func(name string) string { return env[name] })
			commands = append(commands, strings.Fields(expanded))
		}
	}
	return commands
}

func (h *host) startUnit(unit, log string) *process.Process {
	h.Helper()
	command := h.commands(unit, "ExecStart")[0]
	p, err := process.Start(exec.Command(command[0], command[1:]...), h.path(log))
	check.NoError(h, err)
	h.Cleanup(func() {
		_ = p.Signal(syscall.SIGTERM)
		_ = p.Wait()
		if h.Failed() {
			h.Logf("%s:\n%s", log, requestLog.ReplaceAllString(h.read(log), ""))
		}
	})
	return p
}

var requestLog = regexp.MustCompile(`(?m)^.* 200 .*"POST .*\n`)

func (h *host) start() {
	h.Helper()
	h.awaitWorker(func() { h.master = h.startUnit(h.haproxyUnit(), "haproxy.log") })
}

func (h *host) reload() {
	h.Helper()
	h.awaitWorker(func() {
		for _, command := range h.commands(h.haproxyUnit(), "ExecReload") {
			h.run(command...)
		}
	})
}

func (h *host) stop() {
	h.Helper()
	for _, command := range h.commands(h.haproxyUnit(), "ExecStop") {
		h.run(command...)
	}
	h.terminate()
}

// terminate ends HAProxy without saving anything, as a crash would.
func (h *host) terminate() {
	check.NoError(h, h.master.Signal(syscall.SIGTERM))
	_ = h.master.Wait()
}

// awaitWorker waits until the master has started a worker after the action.
func (h *host) awaitWorker(action func()) {
	h.Helper()
	loads := func() int { return strings.Count(h.read("haproxy.log"), "Loading success") }
	before := loads()
	action()
	check.NoError(h, h.master.Await(h.Context(), func(context.Context) error {
		if loads() == before {
			return errors.New("no new worker has started")
		}
		return nil
	}))
}

// command sends a line to the Runtime API.
func (h *host) command(line string) string {
	h.Helper()
	conn, err := net.Dial("unix", h.path("var/lbreg.sock"))
	check.NoError(h, err)
	defer conn.Close()
	fmt.Fprintln(conn, line)
	reply, err := io.ReadAll(conn)
	check.NoError(h, err)
	return string(reply)
}
