package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/provider/providertest"
	"github.com/lbreg/lbreg/test/nginxtest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const byHand = "# the old VMs\r\n  server 127.0.0.9:81 max_fails=3 weight=30; # rack 4\r\n" +
	"\r\nserver 127.0.0.10 backup;\r\nserver unix:/run/spare.sock down;\r\n"

var targets = [3]netip.AddrPort{
	netip.MustParseAddrPort("127.0.0.2:81"),
	netip.MustParseAddrPort("127.0.0.3:81"),
	netip.MustParseAddrPort("[::1]:81"),
}

func start(t *testing.T) *nginx {
	server := nginxtest.New(t, map[string]string{"web": "", "shared": byHand})
	return &nginx{Dir: server.Dir, Reload: server.Reload, PIDFile: server.PIDFile}
}

func TestContract(t *testing.T) {
	t.Parallel()
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		return providertest.Fixture{Balancer: start(t), EmptySet: "web", SharedSet: "shared", Targets: targets}
	})
}

func TestFileAfterAWrite(t *testing.T) {
	t.Parallel()
	added := provider.Backend{Address: targets[0].Addr(), Port: 81, Weight: 2}
	for _, tc := range []struct {
		name        string
		write       provider.Write
		want, fails string
	}{
		{
			name:  "other lines stay byte for byte",
			write: provider.Write{Add: []provider.Backend{added}},
			want:  byHand + "server 127.0.0.2:81 weight=2;\n",
		},
		{
			name:  "a drained server keeps its options and comment",
			write: provider.Write{Update: []provider.Backend{{Name: "127.0.0.9:81", Weight: 30, Drain: true}}},
			want: strings.Replace(byHand, "  server 127.0.0.9:81 max_fails=3 weight=30; # rack 4\r",
				"server 127.0.0.9:81 max_fails=3 weight=30 down; # rack 4", 1),
		},
		{
			name:  "what nginx refuses is taken back",
			write: provider.Write{Update: []provider.Backend{{Name: "127.0.0.10"}}},
			want:  byHand, fails: `invalid parameter "weight=0"`,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			n := start(t)
			tc.write.Set = "shared"
			_, err := n.Write(t.Context(), tc.write)
			if (err != nil) != (tc.fails != "") || err != nil && !strings.Contains(err.Error(), tc.fails) {
				t.Errorf("got the error %v, want %q", err, tc.fails)
			}
			if got, _ := os.ReadFile(n.file("shared")); string(got) != tc.want {
				t.Errorf("the file is\n%q, want\n%q", got, tc.want)
			}
		})
	}
}

func TestLineThatIsNoServerFailsTheRead(t *testing.T) {
	_, err := parse("web", "server 127.0.0.2:81;\nserver 127.0.0.3:81; server 127.0.0.4:81;\n")
	if err == nil || !strings.Contains(err.Error(), "line 2 of web.conf") {
		t.Errorf("got %v", err)
	}
}

func TestWriteIsDoneOnlyOnceNginxServesIt(t *testing.T) {
	t.Parallel()
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "node")
	}))
	defer node.Close()
	address := netip.MustParseAddrPort(node.Listener.Addr().String())
	add := provider.Write{
		Set: "web", Add: []provider.Backend{{Address: address.Addr(), Port: address.Port(), Weight: 1}},
	}
	server := nginxtest.New(t, map[string]string{"web": ""})
	n := &nginx{Dir: server.Dir, Reload: server.Reload, PIDFile: server.PIDFile}

	// The syntax is right, so the reload command succeeds. Only the master finds that the port is taken.
	config, err := os.ReadFile(server.ConfigFile)
	check.NoError(t, err)
	broken := strings.Replace(string(config), "http {", "http { server { listen "+address.String()+"; }", 1)
	check.NoError(t, os.WriteFile(server.ConfigFile, []byte(broken), 0o600))
	shortly := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		t.Cleanup(cancel)
		return ctx
	}
	if _, err := n.Write(shortly(), add); err == nil || !strings.Contains(err.Error(), "did not load") {
		t.Fatalf("write that the master rejects: got %v", err)
	}
	if state, err := n.Read(shortly(), []string{"web"}); err == nil {
		t.Fatalf("read while the master rejects reloads: got %+v", state)
	}

	check.NoError(t, os.WriteFile(server.ConfigFile, config, 0o600))
	state, err := n.Read(t.Context(), []string{"web"})
	if err != nil || len(state.Sets[0].Backends) != 0 {
		t.Fatalf("read after the repair: got %+v, %v", state, err)
	}
	_, err = n.Write(t.Context(), add)
	check.NoError(t, err)
	response, err := http.Get(server.URL)
	check.NoError(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "node" {
		t.Errorf("the first request after the write got %s", response.Status)
	}
}
