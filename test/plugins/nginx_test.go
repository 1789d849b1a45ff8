package plugins_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/provider/providertest"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/nginxtest"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

func nginxConfig(server *nginxtest.Nginx, reload []string) string {
	return fmt.Sprintf("LBREG_PLUGIN_CONFIG={dir: %q, pidFile: %q, reload: %s}",
		server.Dir, server.PIDFile, must(json.Marshal(reload)))
}

func TestContractHoldsAcrossTheWire(t *testing.T) {
	t.Parallel()
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		url := natstest.New(t, "").ClientURL()
		server := nginxtest.New(t, map[string]string{"web": "", "shared": "server 127.0.0.9:81 max_fails=3;\n"})
		launch(t, example("nginx"), "LBREG_NATS_URL="+url, nginxConfig(server, server.Reload))
		balancer := plugins.On(natstest.Bus(t, url)).Balancer(v1alpha1.Plugin{Name: "nginx"})
		check.Eventually(t, "the plugin", func() error { _, err := balancer.Read(t.Context(), nil); return err })
		fixture := providertest.Fixture{Balancer: balancer, EmptySet: "web", SharedSet: "shared"}
		for i := range fixture.Targets {
			fixture.Targets[i] = netip.AddrPortFrom(loopback(i+1), 81)
		}
		return fixture
	})
}

func loopback(n int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 1, byte(n)}) }

// site is an nginx in front of nodes that each answer with their name.
type site struct {
	*scenario.World
	nginx *nginxtest.Nginx
	port  uint16
}

func newSite(t *testing.T) site {
	w := suite.World(t)
	reserved := must(port.Reserve(port.Loopback))
	t.Cleanup(reserved.Release)
	s := site{w, nginxtest.New(t, map[string]string{"web": ""}), reserved.Port()}
	w.Register(scenario.Web, func(spec *scenario.Spec) {
		spec.LoadBalancerID, spec.APIKey = "", nil
		spec.Plugin, spec.Port = &v1alpha1.Plugin{Name: "nginx"}, int32(s.port)
	})
	w.Start()
	return s
}

func (s site) addNode(n int) {
	server := &httptest.Server{
		Listener: must(net.Listen("tcp", netip.AddrPortFrom(loopback(n), s.port).String())),
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, scenario.Name(n))
		})},
	}
	server.Start()
	s.Cleanup(server.Close)
	s.AddNode(n, scenario.Addresses(loopback(n).String()))
}

// awaitServing waits until requests in a row are answered by just these nodes.
func (s site) awaitServing(want string) {
	s.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	s.Eventually("the traffic to move", func() error {
		answered := map[string]bool{}
		for range 12 {
			response, err := client.Get(s.nginx.URL)
			if err != nil {
				return err
			}
			answered[string(must(io.ReadAll(response.Body)))] = true
			s.Must(response.Body.Close())
		}
		if got := fmt.Sprint(slices.Sorted(maps.Keys(answered))); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func TestNginxMovesTraffic(t *testing.T) {
	s := newSite(t)
	s.addNode(1)
	s.AwaitCondition(scenario.Web, "Ready=False BalancerUnavailable", "the plugin nginx is not running")
	join(s.World, example("nginx"), nginxConfig(s.nginx, s.nginx.Reload))
	s.RequestSync(scenario.Web)
	s.awaitServing("[n1]")

	s.addNode(2)
	s.awaitServing("[n1 n2]")
	s.EditNode(1, sandbox.WithTaint("ToBeDeletedByClusterAutoscaler"))
	s.awaitServing("[n2]")
	s.AwaitPhase(1, v1alpha1.PhaseClean)
	s.AwaitSynced(scenario.Web)
	s.Contains(s.Lbreg("plan"), "web at plugin:nginx", "web keep 127.0.1.2", "0 to add")

	shipped := inCheckout("examples/plugins/registrar.yaml")
	s.Kubectl("apply", "--dry-run=server", "--filename", shipped)
	s.Contains(s.Exec(s.Rig.Command(s.Context(), "plan", "--filename", shipped)).Stdout, "web add 127.0.1.2:30080",
		"the hook label-weight failed, and was ignored", "the plugin label-weight is not running")
	for _, tc := range []struct{ patch, want string }{
		{
			`{"spec":{"plugin":{"name":"other"}}}`,
			"the provider cannot change",
		},
		{
			`{"spec":{"plugin":null,"haproxy":{"instances":[{"name":"a","address":"unix:///a"}]}}}`,
			"the provider cannot change",
		},
		{
			`{"spec":{"hooks":[{"name":"a","type":"Write","timeoutSeconds":4},{"name":"b","type":"Write"}]}}`,
			"add up to more than 4 seconds",
		},
		{
			`{"spec":{"hooks":[{"name":"a.>","type":"Write"}]}}`,
			"must be the plugin's name",
		},
	} {
		_, err := s.Rig.Kubectl(s.Context(), "patch", "lbr", scenario.Web, "--type=merge", "--patch", tc.patch)
		s.Contains(fmt.Sprint(err), tc.want)
	}
}

func TestNginxKilledDuringAWriteLosesNothing(t *testing.T) {
	s := newSite(t)
	// While the trap exists, the plugin dies with the file written and nginx not reloaded.
	trap := filepath.Join(t.TempDir(), "trap")
	dieOnTrap := []string{"sh", "-c", `if rm "$0"; then kill -9 $PPID; else exec "$@"; fi`, trap}
	settings := nginxConfig(s.nginx, append(dieOnTrap, s.nginx.Reload...))
	plugin := join(s.World, example("nginx"), settings)
	dieDuring := func(change func()) {
		s.AwaitSynced(scenario.Web)
		s.Must(os.WriteFile(trap, nil, 0o600))
		change()
		s.Eventually("the plugin to die", func() error {
			if plugin.Signal(syscall.Signal(0)) == nil {
				return errors.New("the plugin still runs")
			}
			return nil
		})
	}
	s.addNode(1)
	s.addNode(2)
	s.awaitServing("[n1 n2]")

	dieDuring(func() { s.DeleteNode(2) })
	plugin = join(s.World, example("nginx"), settings)
	s.awaitServing("[n1]")

	dieDuring(func() { s.addNode(3) })
	s.DeleteNode(3)
	s.Contains(s.file(), "127.0.1.3")
	join(s.World, example("nginx"), settings)
	s.Eventually("the deleted node to leave the file", func() error {
		if got, want := s.file(), fmt.Sprintf("server 127.0.1.1:%d weight=1;\n", s.port); got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
	s.awaitServing("[n1]")
}

func (s site) file() string { return string(must(os.ReadFile(filepath.Join(s.nginx.Dir, "web.conf")))) }
