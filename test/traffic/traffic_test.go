package traffic_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/traffic"
)

// running returns a rig whose lbreg is running.
func running(t *testing.T) *rig.Rig {
	t.Helper()
	t.Parallel()
	haproxytest.Require(t)
	r, err := rig.New(t.Context(), sandbox.New(t, sandbox.Options{}))
	check.NoError(t, err)
	t.Cleanup(r.Close)
	controller, err := r.Run()
	check.NoError(t, err)
	t.Cleanup(func() {
		controller.Kill()
		if t.Failed() {
			log, _ := os.ReadFile(r.LogFile())
			t.Logf("lbreg's log:\n%s", log)
		}
	})
	return r
}

func newSite(t *testing.T, r *rig.Rig, nodes ...string) *traffic.Site {
	t.Helper()
	site, err := traffic.NewSite(t.Context(), r)
	check.NoError(t, err)
	t.Cleanup(site.Close)
	check.NoError(t, site.Join(t.Context(), nodes...))
	return site
}

func startLoad(t *testing.T, site *traffic.Site, nodes ...string) *traffic.Load {
	t.Helper()
	load := traffic.StartLoad(t.Context(), site.URL())
	t.Cleanup(func() { load.Stop() })
	awaitServing(t, load, nodes...)
	return load
}

// awaitServing waits until each node has answered a request from now on.
func awaitServing(t *testing.T, load *traffic.Load, nodes ...string) {
	t.Helper()
	before := load.Tally().Served
	check.Eventually(t, "every node to serve", func() error {
		now := load.Tally().Served
		if i := slices.IndexFunc(nodes, func(node string) bool { return now[node] == before[node] }); i >= 0 {
			return fmt.Errorf("%s has answered nothing", nodes[i])
		}
		return nil
	})
}

func TestReplacingEveryNodeFailsNoRequest(t *testing.T) {
	old, fresh := traffic.Names("old", 10), traffic.Names("new", 10)
	site := newSite(t, running(t), old...)
	load := startLoad(t, site, old...)

	check.NoError(t, site.Replace(t.Context(), old, fresh, true))
	awaitServing(t, load, fresh...)
	check.Eventually(t, "10,000 requests", func() error {
		if tally := load.Tally(); tally.Total() < 10_000 {
			return errors.New(tally.String())
		}
		return nil
	})

	tally := load.Stop()
	t.Log(tally)
	if tally.Failed != 0 || tally.Long == 0 {
		t.Errorf("%v; the first failure: %v", tally, tally.FirstFailure)
	}
	if servers, err := site.Proxy.Servers(t.Context(), traffic.Backend); err != nil || len(servers) != len(fresh) {
		t.Errorf("HAProxy has %v (%v), want only the new nodes", servers, err)
	}
}

// The control: it shows that the load can see a dropped request.
func TestStoppingNodesWithoutWaitingFailsRequests(t *testing.T) {
	old := traffic.Names("old", 10)
	site := newSite(t, running(t), old...)
	load := startLoad(t, site, old...)

	check.NoError(t, site.Replace(t.Context(), old, traffic.Names("new", 10), false))

	tally := load.Stop()
	t.Log(tally)
	if tally.Failed == 0 {
		t.Errorf("%v, want some to fail", tally)
	}
}

// The recipe of docs/draining.md.
func TestRebootingANodeFailsNoRequest(t *testing.T) {
	nodes := traffic.Names("node", 3)
	r := running(t)
	site := newSite(t, r, nodes...)
	load := startLoad(t, site, nodes...)
	awaitStatus := func(want string) {
		check.Eventually(t, "the server to be "+want, func() error {
			servers, err := site.Proxy.Servers(t.Context(), traffic.Backend)
			if err == nil && (len(servers) != 3 || !slices.ContainsFunc(servers, func(s haproxytest.Server) bool { return s.Status == want })) {
				return fmt.Errorf("HAProxy has %v", servers)
			}
			return err
		})
	}

	check.NoError(t, site.Lbreg(t.Context(), "drain", "node-1", "--keep-registered", "--wait"))
	awaitStatus("DRAIN")
	_, err := r.Kubectl(t.Context(), "drain", "node-1", "--ignore-daemonsets")
	check.NoError(t, err)
	site.PowerOff("node-1")
	awaitStatus("DOWN")
	check.NoError(t, site.PowerOn("node-1"))
	_, err = r.Kubectl(t.Context(), "uncordon", "node-1")
	check.NoError(t, err)
	check.NoError(t, site.Lbreg(t.Context(), "resume", "node-1", "--wait"))
	awaitServing(t, load, nodes...)

	if tally := load.Stop(); tally.Failed != 0 {
		t.Errorf("%v; the first failure: %v", tally, tally.FirstFailure)
	}
}

func TestServersLostInAReloadComeBack(t *testing.T) {
	site := newSite(t, running(t), "node-1", "node-2")
	check.NoError(t, site.Proxy.Reload(t.Context()))
	awaitServers(t, site.Proxy, 2)
	startLoad(t, site, "node-1", "node-2")
}

func awaitServers(t *testing.T, proxy *haproxytest.HAProxy, want int) {
	t.Helper()
	check.Eventually(t, "HAProxy's servers", func() error {
		servers, err := proxy.Servers(t.Context(), traffic.Backend)
		if err == nil && len(servers) != want {
			return fmt.Errorf("got %v, want %d", servers, want)
		}
		return err
	})
}

func TestAnInstanceThatIsDownHoldsUpNoOther(t *testing.T) {
	r := running(t)
	certs, err := pki.New("127.0.0.1")
	check.NoError(t, err)
	check.NoError(t, r.PutSecret(t.Context(), rig.Namespace, "haproxy-tls", map[string][]byte{"ca.crt": certs.CA, "tls.crt": certs.Client.Cert, "tls.key": certs.Client.Key}))
	options := haproxytest.Options{Backends: []haproxytest.Backend{{Name: traffic.Backend}}, TLS: &certs}
	east, west := haproxytest.New(t, options), haproxytest.New(t, options)
	check.NoError(t, r.Apply(t.Context(), fmt.Sprintf(`
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: edge}
spec:
  backendSetName: web
  port: 9
  haproxy:
    instances: [{name: east, address: %q}, {name: west, address: %q}]
    tls: {secretName: haproxy-tls}`, east.TLSAddress, west.TLSAddress)))
	_, err = r.CreateNode(t.Context(), "node-1", "127.0.0.10")
	check.NoError(t, err)
	awaitServers(t, east, 1)
	awaitServers(t, west, 1)

	east.Stop()
	_, err = r.CreateNode(t.Context(), "node-2", "127.0.0.11")
	check.NoError(t, err)
	awaitServers(t, west, 2)
	awaitRegistrar(t, r, "east to fail alone", func(status v1alpha1.LBRegistrarStatus) bool {
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ReadyCondition)
		return len(status.Balancers) == 2 && !status.Balancers[0].Synced && status.Balancers[1].Synced &&
			ready.Status == metav1.ConditionFalse && strings.HasPrefix(ready.Message, "east: ")
	})

	_, err = kube.Edit(t.Context(), r.Kube.Registrars, "edge", func(r *v1alpha1.LBRegistrar) { r.Spec.HAProxy.Instances = r.Spec.HAProxy.Instances[1:] })
	check.NoError(t, err)
	awaitRegistrar(t, r, "east to be forgotten", func(status v1alpha1.LBRegistrarStatus) bool {
		return len(status.Balancers) == 1 && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ReadyCondition)
	})
}

func awaitRegistrar(t *testing.T, r *rig.Rig, what string, done func(v1alpha1.LBRegistrarStatus) bool) {
	t.Helper()
	check.Eventually(t, what, func() error {
		registrar, err := r.Kube.Registrars.Get(t.Context(), "edge", metav1.GetOptions{})
		if err == nil && !done(registrar.Status) {
			return fmt.Errorf("its balancers are %v, and its conditions %v", registrar.Status.Balancers, registrar.Status.Conditions)
		}
		return err
	})
}
