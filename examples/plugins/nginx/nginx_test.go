package main

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/provider/providertest"
	"github.com/lbreg/lbreg/test/nginxtest"
)

const byHand = "# the old VMs\r\n  server 127.0.0.9:81 max_fails=3 weight=30; # rack 4\r\n\r\nserver 127.0.0.10 backup;\r\nserver unix:/run/spare.sock down;\r\n"

var targets = [3]netip.AddrPort{netip.MustParseAddrPort("127.0.0.2:81"), netip.MustParseAddrPort("127.0.0.3:81"), netip.MustParseAddrPort("[::1]:81")}

func start(t *testing.T) *nginx {
	server := nginxtest.New(t, map[string]string{"web": "", "shared": byHand})
	return &nginx{Dir: server.Dir, Reload: server.Reload}
}

func TestContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		return providertest.Fixture{Balancer: start(t), EmptySet: "web", SharedSet: "shared", Targets: targets}
	})
}

func TestFileAfterAWrite(t *testing.T) {
	added := provider.Backend{Address: targets[0].Addr(), Port: 81, Weight: 2}
	for _, tc := range []struct {
		name        string
		write       provider.Write
		want, fails string
	}{
		{name: "other lines stay byte for byte", write: provider.Write{Add: []provider.Backend{added}}, want: byHand + "server 127.0.0.2:81 weight=2;\n"},
		{
			name:  "a drained server keeps its options and comment",
			write: provider.Write{Update: []provider.Backend{{Name: "127.0.0.9:81", Weight: 30, Drain: true}}},
			want:  strings.Replace(byHand, "  server 127.0.0.9:81 max_fails=3 weight=30; # rack 4\r", "server 127.0.0.9:81 max_fails=3 weight=30 down; # rack 4", 1),
		},
		{name: "what nginx refuses is taken back", write: provider.Write{Update: []provider.Backend{{Name: "127.0.0.10"}}}, want: byHand, fails: `invalid parameter "weight=0"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			n := start(t)
			tc.write.Set = "shared"
			if _, err := n.Write(t.Context(), tc.write); (err != nil) != (tc.fails != "") || err != nil && !strings.Contains(err.Error(), tc.fails) {
				t.Errorf("got the error %v, want %q", err, tc.fails)
			}
			if got, _ := os.ReadFile(n.file("shared")); string(got) != tc.want {
				t.Errorf("the file is\n%q, want\n%q", got, tc.want)
			}
		})
	}
}

func TestLineThatIsNoServerFailsTheRead(t *testing.T) {
	if _, err := parse("web", "server 127.0.0.2:81;\nserver 127.0.0.3:81; server 127.0.0.4:81;\n"); err == nil || !strings.Contains(err.Error(), "line 2 of web.conf") {
		t.Errorf("got %v", err)
	}
}
