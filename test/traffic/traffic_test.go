package traffic_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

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

func TestReplacingEveryNodeFailsNoRequest(t *testing.T) {
	site := newSite(t, traffic.Options{})
	old, fresh := site.join(10), traffic.Names(site.Name+"-new", 10)
	load := site.startLoad(old...)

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
	site.awaitStatuses(allUp(fresh))
}

// The control: it shows that the load can see a dropped request.
func TestStoppingNodesWithoutWaitingFailsRequests(t *testing.T) {
	site := newSite(t, traffic.Options{})
	old := site.join(3)
	load := site.startLoad(old...)

	check.NoError(t, site.Replace(t.Context(), old, traffic.Names(site.Name+"-new", 3), false))

	tally := load.Stop()
	t.Log(tally)
	if tally.Failed == 0 {
		t.Errorf("%v, want some to fail", tally)
	}
}

// The recipe of docs/draining.md.
func TestRebootingANodeFailsNoRequest(t *testing.T) {
	site := newSite(t, traffic.Options{})
	nodes := site.join(3)
	load := site.startLoad(nodes...)

	site.lbreg("drain", nodes[0], "--keep-registered", "--wait", "--timeout=1m")
	site.awaitStatuses(statuses{nodes[0]: "MAINT", nodes[1]: "UP", nodes[2]: "UP"})
	site.kubectl("drain", nodes[0], "--ignore-daemonsets")
	site.PowerOff(nodes[0])
	check.NoError(t, site.PowerOn(nodes[0]))
	site.kubectl("uncordon", nodes[0])
	site.lbreg("resume", nodes[0], "--wait", "--timeout=1m")
	awaitServing(t, load, nodes...)
	expectNoFailure(t, load)
}

func TestDrainedNodeGetsNoStickyClient(t *testing.T) {
	site := newSite(t, traffic.Options{
		Lines: lines(traffic.Slots, "stick-table type ip size 10", "stick on src"), Spec: drainFor(time.Second),
	})
	site.join(2)
	stuckTo := site.get()

	site.lbreg("drain", stuckTo, "--keep-registered", "--wait", "--timeout=1m")
	for range 30 {
		if site.get() == stuckTo {
			t.Fatalf("%s is drained, and got a request", stuckTo)
		}
	}
}

func TestAnInstanceThatIsDownHoldsUpNoOther(t *testing.T) {
	r := shared(t)
	certs, err := pki.New("127.0.0.1")
	check.NoError(t, err)
	check.NoError(t, r.PutSecret(t.Context(), rig.Namespace, "haproxy-tls", map[string][]byte{
		"ca.crt": certs.CA, "tls.crt": certs.Client.Cert, "tls.key": certs.Client.Key,
	}))
	options := haproxytest.Options{Backends: []haproxytest.Backend{{Name: traffic.Backend}}, TLS: &certs}
	east, west := haproxytest.New(t, options), haproxytest.New(t, options)
	check.NoError(t, r.Apply(t.Context(), fmt.Sprintf(`
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: edge}
spec:
  backendSetName: web
  port: 9
  nodeSelector: {matchLabels: {pool: edge}}
  haproxy:
    instances: [{name: east, address: %q}, {name: west, address: %q}]
    tls: {secretName: haproxy-tls}`, east.TLSAddress, west.TLSAddress)))
	_, err = r.CreateNode(t.Context(), "edge-1", "127.1.0.10", sandbox.WithLabel("pool", "edge"))
	check.NoError(t, err)
	awaitServers(t, east, 1)
	awaitServers(t, west, 1)

	east.Stop()
	_, err = r.CreateNode(t.Context(), "edge-2", "127.1.0.11", sandbox.WithLabel("pool", "edge"))
	check.NoError(t, err)
	awaitServers(t, west, 2)
	awaitRegistrar(t, r, "edge", "east to fail alone", func(status v1alpha1.LBRegistrarStatus) bool {
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ReadyCondition)
		return len(status.Balancers) == 2 && !status.Balancers[0].Synced && status.Balancers[1].Synced &&
			ready.Status == metav1.ConditionFalse && strings.HasPrefix(ready.Message, "east: ")
	})

	_, err = kube.Edit(t.Context(), r.Kube.Registrars, "edge", func(r *v1alpha1.LBRegistrar) {
		r.Spec.HAProxy.Instances = r.Spec.HAProxy.Instances[1:]
	})
	check.NoError(t, err)
	awaitRegistrar(t, r, "edge", "east to be forgotten", func(status v1alpha1.LBRegistrarStatus) bool {
		return len(status.Balancers) == 1 && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ReadyCondition)
	})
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
