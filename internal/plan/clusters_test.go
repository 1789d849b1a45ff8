package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

func TestDeletingEveryNodeWhileTheMachinesServe(t *testing.T) {
	const held = "Warning/BelowMinBackends Warning/NoNodes"
	deleted := given(nodes("a b c"), settle, gone("a b c"))
	tell(t, []story{
		{"backends stay until they fail", deleted, []step{
			{wait: time.Hour, notices: held, set: "a:80 b:80 c:80"},
			{do: off("a"), writes: writes("remove a (NodeGone)"), notices: held},
			{do: off("b c"), writes: writes("remove b, c (NodeGone)"), notices: "Warning/NoNodes"},
		}},
		{"or until they are replaced, and then they drain", deleted, []step{{
			do: nodes("d"), wait: time.Hour, set: "d:80",
			writes: writes("add d (NodeJoined)", "drain a, b, c (NodeGone)", "+1m0s remove a, b, c (NodeGone)"),
		}}},
		{"kubelets that register again cause no write", deleted, []step{{do: nodes("a b c"), wait: time.Hour, ledger: "a b c"}}},
		{"with no health check they go at once", given(health(provider.Unchecked, atPort(80)), nodes("a b")), []step{
			{do: gone("a b"), writes: writes("remove a, b (NodeGone)"), notices: "Warning/NoNodes"},
		}},
	})
}

func TestAnAddressThatChanges(t *testing.T) {
	moved := on("a", addresses("10.9.9.9"))
	newIs := func(result provider.Health) action {
		return health(result, func(b provider.Backend) bool { return b.Address.String() == "10.9.9.9" })
	}
	tell(t, []story{
		{"the old one serves until the new one is healthy, then drains", given(nodes("a b")), []step{
			{do: all(newIs(provider.HealthUnknown), moved), wait: time.Hour, writes: writes("add a (NodeJoined)"), notices: "Warning/AwaitingReplacement"},
			{do: allHealthy, wait: time.Hour, writes: writes("drain a (AddressChanged)", "+1m0s remove a (AddressChanged)")},
		}},
		{"the old one also waits for another Node's backend at the new address", given(nodes("a b c"), settle), []step{
			{do: all(off("c"), on("a", addresses("10.0.0.3"))), wait: time.Hour, notices: "Warning/AwaitingReplacement Warning/DuplicateAddress"},
			{do: allHealthy, writes: writes("drain a (AddressChanged)"), notices: "Warning/DuplicateAddress"},
		}},
		{"with no health check the old one gets no more traffic", given(health(provider.Unchecked, atPort(80)), nodes("a")), []step{
			{do: moved, writes: writes("drain a (AddressChanged); add a (NodeJoined)")},
		}},
		{"another order of the same addresses causes no write", given(nodes("a", addresses("10.0.0.1", "10.9.9.9"))), []step{
			{do: on("a", addresses("10.9.9.9", "10.0.0.1")), wait: time.Hour, set: "a:80"},
		}},
		{"a backend at a node's second address is adopted", given(byHand("10.0.0.1:80")), []step{
			{do: nodes("a", addresses("10.9.9.9", "10.0.0.1")), ledger: "a", set: "a:80"},
		}},
		{"Nodes that share an address get one backend, and a warning", nil, []step{{
			do: nodes("a b c", addresses("10.0.2.15")), writes: writes("add c (NodeJoined)"),
			notices: "Warning/DuplicateAddress", says: "a, b, c at 10.0.2.15",
		}}},
	})
}

func TestAPortNumberWithTwoProtocols(t *testing.T) {
	both := all(service("x", 1), edit(from("x", "http")), func(w *world) {
		w.cluster.Services[0].Ports = []event.ServicePort{
			{Name: "quic", Port: 80, NodePort: 30001, Protocol: "UDP"}, {Name: "http", Port: 80, NodePort: 30002},
		}
	})
	udp := onSet(func(s *provider.Set) { s.Protocol = "UDP" })
	tell(t, []story{
		{"TCP is the default", given(both, nodes("a")), []step{{set: "a:30002"}}},
		{"a set that carries UDP gets that one", given(both, udp, nodes("a")), []step{{set: "a:30001"}}},
	})
}

func TestANodeThatMustDrainBeforeLbregStarts(t *testing.T) {
	static := all(dropWeb, byHand("10.0.0.1:80 10.0.0.2:80 10.0.0.3:80"), nodes("a b c"))
	tell(t, []story{
		{"is adopted and drained", given(static, on("a", scaledDown)), []step{
			{do: create("web"), wait: time.Hour, writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)"), ledger: "b c"},
		}},
		{"not if that would take most of the set", given(static, on("a b", excluded)), []step{
			{do: create("web"), wait: time.Hour, notices: "Stalled/ShrinkHeld"},
		}},
		{"not if the selector does not match it", given(static, on("b c", pool("x")), on("a", scaledDown)), []step{
			{do: create("web", selects("x")), wait: time.Hour, ledger: "b c"},
		}},
	})
}

func TestANodeWithoutItsNetworkWaits(t *testing.T) {
	network := func(up bool) nodeEdit { return func(n *event.Node) { n.NetworkUnavailable = !up } }
	tell(t, []story{{"and one that is in stays", given(nodes("a")), []step{
		{do: all(nodes("b", network(false)), on("a", network(false))), wait: time.Hour, check: skips("b:NodeNotReady")},
		{do: on("b", network(true)), writes: writes("add b (NodeJoined)")},
	}}})
}

func TestABackendThatFailsItsCheckHoldsUpNoDrain(t *testing.T) {
	for reason, leave := range map[string]nodeEdit{"DrainRequested": asked(v1alpha1.DrainRequest{}), "Tainted": scaledDown} {
		tell(t, []story{{reason, given(nodes("a b"), off("a b")), []step{{
			do: on("a", leave), wait: time.Hour, notices: "Warning/NoHealthyBackend",
			writes: writes("drain a ("+reason+")", "+1m0s remove a ("+reason+")"),
		}}}})
	}
}

func TestLeavingASetInMidDrainUnderRetain(t *testing.T) {
	draining := given(nodes("a b"), settle, on("a", scaledDown))
	tell(t, []story{
		{"a deleted registrar clears its flag", draining, []step{
			{do: deleteWeb, writes: writes("undrain a (DrainCancelled)"), set: "a:80 b:80", ledger: none},
		}},
		{"so does one that moves to another set", draining, []step{
			{do: edit(inSet("https")), writes: writes("lb/https: add b (NodeJoined)", "undrain a (DrainCancelled)"), ledger: "b"},
		}},
		{"a successor carries the drain on", draining, []step{
			{wait: 20 * time.Second},
			{do: all(deleteWeb, create("api")), wait: time.Hour, writes: writes("+40s api: remove a (Tainted)"), ledger: none},
		}},
		{"a node that is kept registered stays offline", given(haproxy, nodes("a b"), settle, on("a", asked(v1alpha1.DrainRequest{KeepRegistered: true}))), []step{
			{wait: time.Hour, writes: writes("+1m0s drain a (DrainRequested)")},
			{do: all(func(w *world) { create("api", func(s *spec) { *s = w.registrar("web").Spec })(w) }, deleteWeb), wait: time.Hour, set: "a:80(offline) b:80"},
			{do: all(dropWeb, on("a", resumed)), writes: writes("api: undrain a (DrainCancelled)"), set: "a:80 b:80"},
		}},
		{"and cancels it when the taint is lifted", draining, []step{
			{do: all(deleteWeb, create("api")), wait: time.Second, set: "a:80(draining) b:80", ledger: none},
			{do: all(dropWeb, on("a", taints())), writes: writes("api: undrain a (DrainCancelled)"), set: "a:80 b:80"},
		}},
	})
}

func TestFlapping(t *testing.T) {
	const endpoint = "default/x:http"
	local := all(service("x", 80), edit(from("x", "http"), byEndpoints), nodes("a b", serves(endpoint)), settle)
	// flip makes 40 flips, a second apart, and returns the number of writes.
	flip := func(w *world, out, in action) (writes int) {
		for range 20 {
			out(w)
			w.run(time.Second)
			if strings.Contains(w.backends("http")+" ", "a:80 ") {
				w.t.Fatalf("a was not drained at once")
			}
			writes += len(w.writes)
			in(w)
			w.run(time.Second)
			writes += len(w.writes)
		}
		return writes
	}
	for name, tc := range map[string]struct {
		given, out, in action
		writes         int
	}{
		"a taint":     {local, on("a", scaledDown), on("a", taints()), 7},
		"an endpoint": {local, on("a", serves()), on("a", serves(endpoint)), 7},
		"an idle backend, which is removed each time": {
			local, all(func(w *world) {
				for i := range w.lb().set("http").Backends {
					connections(0)(&w.lb().set("http").Backends[i])
				}
			}, on("a", scaledDown)), on("a", taints()), 11,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.given)
			equal(t, "writes", flip(w, tc.out, tc.in), tc.writes)
			reasons, _ := w.notices()
			equal(t, "notices", reasons, "Warning/Flapping")
			w.run(45 * time.Second)
			equal(t, "set", w.backends("http"), "a:80 b:80")
		})
	}
	t.Run("it returns at once if the set needs it", func(t *testing.T) {
		w := newWorld(t, local)
		flip(w, on("a", serves()), on("a", serves(endpoint)))
		all(on("b", serves()), settle)(w)
		equal(t, "set", w.backends("http"), "a:80 b:80(draining)")
	})
}

func TestWeightsThatNobodyStates(t *testing.T) {
	heavy := func(b *provider.Backend) { b.Weight = 100 }
	tell(t, []story{
		{"adopted backends keep theirs, and a new one gets that of its peers", given(byHand("192.0.2.1:80"), byHand("10.0.0.1:80 10.0.0.2:80", heavy)), []step{
			{do: nodes("a b")},
			{do: nodes("c"), writes: writes("add c (NodeJoined)"), check: weighs(1, 100, 100, 100)},
			{do: edit(weight(1)), writes: writes("update a, b, c (WeightChanged)")},
		}},
		{"with no peers it gets the balancer's default", given(onSet(func(s *provider.Set) { s.DefaultWeight = 50 })), []step{
			{do: nodes("a"), writes: writes("add a (NodeJoined)"), check: weighs(50)},
		}},
		{"a backend at weight 0 does not count for minBackends", given(nodes("a b"), settle, byHand("10.0.0.2:80", func(b *provider.Backend) { b.Weight = 0 })), []step{
			{do: on("a", scaledDown), wait: time.Hour, notices: "Warning/BelowMinBackends"},
		}},
	})
}

func TestANewMachineInheritsNothing(t *testing.T) {
	atA := addresses("10.0.0.1")
	warm := all(edit(gated()), nodes("a b"), reads("a b", "yes"), settle)
	tell(t, []story{
		{"it must be Ready", given(nodes("a b"), settle, on("a", scaledDown)), []step{
			{do: all(gone("a"), nodes("c", atA, notReady)), wait: time.Hour, writes: writes("remove a (NodeGone)"), set: "b:80"},
		}},
		{"it must pass its gate", given(warm), []step{
			{do: all(gone("a"), nodes("c", atA)), wait: time.Hour, writes: writes("remove a (NodeGone)"), ledger: "b"},
		}},
		{"a stale Node does not take a deleted Node's backend", given(nodes("a b"), settle, on("a", notReady), nodes("c", atA), settle, on("c", scaledDown)), []step{
			{do: gone("c"), wait: time.Hour, writes: writes("remove c (NodeGone)"), set: "b:80"},
		}},
		{"nor hide a failed gate", given(warm, on("a", notReady), nodes("c", atA), reads("c", "yes")), []step{
			{do: reads("c", "no"), wait: time.Hour, writes: writes("drain c (GateFailed)", "+1m0s remove c (GateFailed)"), set: "b:80"},
		}},
	})
}

func TestAShutdownGoesOnWhenTheKubeletStopsAnnouncingIt(t *testing.T) {
	announces := func(is bool) nodeEdit { return func(n *event.Node) { n.ShuttingDown = is } }
	tell(t, []story{{"and the node returns when it is Ready", given(nodes("a b")), []step{
		{do: on("a", notReady, announces(true)), wait: 50 * time.Second, writes: writes("drain a (ShuttingDown)")},
		{do: on("a", announces(false)), wait: time.Hour, writes: writes("+10s remove a (ShuttingDown)")},
		{do: on("a", ready), writes: writes("add a (NodeJoined)")},
	}}})
}
