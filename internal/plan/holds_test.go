package plan_test

import (
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

const localEndpoint = "default/x:http"

func evicting(n *event.Node)    { n.Holds = []event.Hold{{Request: v1alpha1.Eviction}} }
func nothingHeld(n *event.Node) { n.Holds = nil }
func uncordoned(n *event.Node)  { n.Cordoned = false }

func podLeaves(n *event.Node) {
	n.Holds = []event.Hold{{Pod: "default/p", Request: v1alpha1.Deletion, Drains: []string{"default/x"}}}
}

// policyLocal gives the Service "x" externalTrafficPolicy Local.
func policyLocal(healthCheckNodePort int32) action {
	return func(w *world) {
		s := w.cluster.Service("default", "x")
		s.Local, s.HealthCheckNodePort = true, healthCheckNodePort
	}
}

func TestEvictionsDrainACordonedNode(t *testing.T) {
	tell(t, []story{
		{"until it is uncordoned, even if the hold lingers", given(nodes("a b")), []step{
			{do: on("a", cordoned), wait: time.Hour, set: "a:80 b:80", notices: "Warning/KeptNotReady"},
			{do: on("a", evicting), wait: time.Hour, writes: writes("drain a (Evicting)", "+1m0s remove a (Evicting)")},
			{do: on("a", uncordoned), writes: writes("add a (NodeJoined)")},
		}},
		{"but not the last one", given(nodes("a")), []step{{
			do: on("a", cordoned, evicting), wait: time.Hour, set: "a:80",
			notices: "Warning/BelowMinBackends",
		}}},
	})
}

func TestPolicyLocal(t *testing.T) {
	x := all(service("x", 30080), edit(from("x", "http")))
	local := all(x, policyLocal(0))
	unfiltered := func(s *spec) { s.Services[0].FilterByEndpoints = new(false) }
	serving := nodes("a b", serves(localEndpoint))
	tell(t, []story{
		{"only nodes with an endpoint are backends", given(local, serving, nodes("c")), []step{
			{set: "a:30080 b:30080", check: skips("c:NoEndpoint")},
			{do: edit(unfiltered), writes: writes("add c (NodeJoined)")},
		}},
		{"a node drains for a leaving pod, stays registered, and returns at once each time", given(local, serving), []step{
			{do: on("a", podLeaves), wait: 90 * time.Second, writes: writes("drain a (PodLeaving)"), set: "a:30080(draining) b:30080"},
			{do: on("a", nothingHeld), writes: writes("undrain a (DrainCancelled)")},
			{do: on("a", podLeaves), writes: writes("drain a (PodLeaving)")},
			{do: on("a", nothingHeld), writes: writes("undrain a (DrainCancelled)")},
		}},
		{"it is removed at once when that was its last pod", given(local, serving), []step{
			{do: on("a", podLeaves), wait: time.Minute, writes: writes("drain a (PodLeaving)")},
			{do: on("a", serves()), writes: writes("remove a (NoEndpoint)")},
		}},
		{"under Cluster, a leaving pod drains no node", given(x, nodes("a b")), []step{
			{do: on("a", podLeaves), wait: time.Hour, set: "a:30080 b:30080"},
		}},
	})
}

func TestHealthCheckNodePort(t *testing.T) {
	local := all(service("x", 30080), edit(from("x", "http")), policyLocal(32000))
	use := func(on bool) action { return edit(func(s *spec) { s.Services[0].UseHealthCheckNodePort = &on }) }
	checksAt := func(want uint16) func(*testing.T, *world) {
		return func(t *testing.T, w *world) {
			for _, b := range w.lb().set("http").Backends {
				equal(t, "check port of "+b.Name, b.CheckPort, want)
			}
		}
	}
	able := onBalancer(func(b *balancer) { b.setsCheckPort = true })
	tell(t, []story{
		{"backends follow it, where the balancer can", given(local, able, nodes("a", serves(localEndpoint))), []step{
			{check: checksAt(0)},
			{do: use(true), writes: writes("update a (CheckPortChanged)"), check: checksAt(32000)},
			{do: nodes("b", serves(localEndpoint)), writes: writes("add b (NodeJoined)"), check: checksAt(32000)},
			{do: policyLocal(0), writes: writes("update a, b (CheckPortChanged)"), check: checksAt(0)},
		}},
		{"otherwise the status says what to set", given(local, nodes("a", serves(localEndpoint))), []step{
			{do: use(true), notices: "Warning/HealthCheckPinned", says: "HTTP check of port 32000"},
			{do: onSet(func(s *provider.Set) { s.HealthCheckPort = 32000 })},
		}},
	})
}

func TestKarpentersTaintAloneDrainsAtMostHalf(t *testing.T) {
	disrupted := taints(snapshot.KarpenterTaint)
	const held = "Warning/AwaitingEviction"
	tell(t, []story{
		{"the rest go with their evictions, or their replacements", given(nodes("a b c d e f")), []step{
			{
				do: on("a b c d e", disrupted), wait: time.Hour, notices: held, set: "d:80 e:80 f:80",
				writes: writes("drain a, b, c (Tainted)", "+1m0s remove a, b, c (Tainted)"),
			},
			{do: nodes("g h"), writes: writes("add g, h (NodeJoined)", "drain d (Tainted)"), notices: held},
			{do: on("e", evicting), writes: writes("drain e (Tainted)")},
		}},
		{"cluster-autoscaler's taint has no such limit", given(nodes("a b c d")), []step{
			{do: on("a b c", scaledDown), writes: writes("drain a, b, c (Tainted)")},
		}},
	})
}
