package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

func TestMinBackends(t *testing.T) {
	tell(t, []story{
		{"NotReady and cordon remove nothing by default", given(nodes("a b")), []step{
			{do: on("a b", notReady), wait: time.Hour, notices: "Warning/KeptNotReady", says: "a, b"},
			{do: on("a b", ready, cordoned), wait: time.Hour, notices: "Warning/KeptNotReady"},
		}},
		{"nor when they are opted into and strike every node", given(edit(onNotReady, onCordon), nodes("a b")), []step{
			{do: on("a b", notReady), wait: time.Hour, notices: "Warning/BelowMinBackends", says: "keeps a, b: the Node is not Ready"},
			{do: on("a b", ready, cordoned), wait: time.Hour, notices: "Warning/BelowMinBackends"},
		}},
		{"a drain waits for a replacement to be healthy", given(edit(atLeast(2)), nodes("a b")), []step{
			{do: on("a", scaledDown), wait: time.Minute, notices: "Warning/BelowMinBackends", says: "confirm with spec.minBackends: 1"},
			{do: all(health(provider.Unhealthy, ofNodes("c")), nodes("c")), wait: time.Minute, writes: writes("add c (NodeJoined)"), notices: "Warning/BelowMinBackends"},
			{do: allHealthy, writes: writes("drain a (Tainted)")},
		}},
		{"a backend with no health check counts once it is present", given(nodes("a b"), health(provider.Unchecked, atPort(80))), []step{
			{do: on("a", scaledDown), writes: writes("drain a (Tainted)")},
		}},
		{"so does an unhealthy one, if Healthy is skipped", given(nodes("a b"), health(provider.Unhealthy, atPort(80))), []step{
			{do: on("a", excluded), notices: "Warning/BelowMinBackends Warning/NoHealthyBackend"},
			{do: edit(skip(v1alpha1.PhaseHealthy)), writes: writes("drain a (Excluded)")},
		}},
		{"one that is offline or draining by hand does not count", given(nodes("a b c")), []step{
			{do: all(byHand("10.0.0.2:80", drainFlag), byHand("10.0.0.3:80", func(b *provider.Backend) { b.Standby = true }), on("a", scaledDown)), notices: "Warning/BelowMinBackends"},
		}},
		{"nor does an unmanaged backend", given(nodes("a"), byHand("192.0.2.1:80")), []step{
			{do: on("a", scaledDown), notices: "Warning/BelowMinBackends"},
		}},
		{"below minBackends a draining backend is restored, and later drains in full", given(nodes("a b")), []step{
			{do: on("a", scaledDown), wait: 50 * time.Second, writes: writes("drain a (Tainted)")},
			{do: all(off("b"), gone("b")), writes: writes("remove b (NodeGone); undrain a (BelowMinBackends)"), notices: "Warning/BelowMinBackends"},
			{do: nodes("c"), wait: time.Hour, writes: writes("add c (NodeJoined)", "drain a (Tainted)", "+1m0s remove a (Tainted)")},
		}},
		{"unknown health neither ends a drain nor unwinds it", given(nodes("a b")), []step{
			{do: on("a", scaledDown), writes: writes("drain a (Tainted)")},
			{do: health(provider.HealthUnknown, atPort(80)), wait: time.Hour, notices: "Warning/HealthUnknown", set: "a:80(draining) b:80"},
			{do: allHealthy, writes: writes("remove a (Tainted)")},
		}},
		{"a floor of zero lets the set empty", given(edit(atLeast(0)), nodes("a")), []step{
			{do: on("a", scaledDown), wait: time.Minute, writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)"), notices: "Warning/NoNodes"},
		}},
	})
}

func TestShrinkGuard(t *testing.T) {
	fifty := all(nodes(numbered(1, 49), pool("blue")), nodes("a", pool("green")))
	const rest = "n00001, n00002, n00003, n00004, n00005 and 44 more"
	tell(t, []story{
		{"a selector that matches one node of fifty is held until confirmed", given(fifty), []step{
			{do: edit(selects("green")), wait: time.Hour, notices: "Stalled/ShrinkHeld", says: "from 50 backends to 1; if that is meant, confirm it by setting spec.minBackends", check: confirmed(false)},
			{do: edit(weight(1)), notices: "Stalled/ShrinkHeld"},
			{do: edit(atLeast(1)), wait: time.Minute, writes: writes("drain "+rest+" (NotSelected)", "+1m0s remove "+rest+" (NotSelected)"), check: confirmed(true)},
		}},
		{"undoing the edit costs no write", given(fifty), []step{
			{do: edit(selects("none")), wait: time.Hour, notices: "Stalled/ShrinkHeld Warning/NoNodes"},
			{do: edit(selects("blue", "green")), wait: time.Hour, check: confirmed(true)},
		}},
		{"nodes come and go while it is held", given(fifty, settle, edit(selects("green"))), []step{
			{do: gone("n00001"), writes: writes("remove n00001 (NodeGone)"), notices: "Stalled/ShrinkHeld"},
			{do: on("n00002", scaledDown), writes: writes("drain n00002 (Tainted)"), notices: "Stalled/ShrinkHeld"},
			{do: nodes("b", pool("green")), writes: writes("add b (NodeJoined)"), notices: "Stalled/ShrinkHeld"},
		}},
		{"an edit that is made during the first write is held too", nil, []step{
			{do: all(fifty, func(w *world) { w.pass(w.registrar("web"), "lb") }, edit(selects("green"))), wait: time.Hour, notices: "Stalled/ShrinkHeld"},
		}},
		{"half may go", given(nodes("a b", pool("green")), nodes("c d")), []step{
			{do: edit(selects("green")), writes: writes("drain c, d (NotSelected)")},
		}},
		{"a scale-down is no edit, even beside one", given(nodes("a b c d")), []step{
			{do: all(on("b c d", scaledDown), edit(weight(1))), writes: writes("drain b, c, d (Tainted)")},
		}},
		{"a lower ceiling is an edit", given(nodes("a b c d e")), []step{
			{do: edit(atMost(2)), wait: time.Hour, notices: "Stalled/ShrinkHeld"},
		}},
	})
}

func TestReplacingEveryBackend(t *testing.T) {
	pools := all(edit(selects("blue")), nodes("a b c", pool("blue")), nodes("d e f", pool("green")))
	tell(t, []story{
		{"a new port goes in before the old one drains", given(nodes("a b")), []step{{
			do: edit(port(81)), wait: time.Hour, set: "a:81 b:81", check: confirmed(true),
			writes: writes("add a, b (NodeJoined)", "drain a, b (Replaced)", "+1m0s remove a, b (Replaced)"),
		}}},
		{"each node's old port waits for its own new one", given(nodes("a b")), []step{
			{
				do: all(health(provider.Unhealthy, ofNodes("b")), edit(port(81))), wait: time.Hour, notices: "Warning/AwaitingReplacement", set: "a:81 b:80 b:81",
				writes: writes("add a, b (NodeJoined)", "drain a (Replaced)", "+1m0s remove a (Replaced)"), check: confirmed(true),
			},
			{do: allHealthy, writes: writes("drain b (Replaced)")},
		}},
		{"also when a newer Node has taken its address", given(nodes("a b")), []step{
			{
				do:   all(nodes("c", addresses(ip("b").String())), health(provider.Unhealthy, ofNodes("b")), edit(port(81))),
				wait: time.Hour, notices: "Warning/AwaitingReplacement Warning/DuplicateAddress",
				writes: writes("add a, c (NodeJoined)", "drain a (Replaced)", "+1m0s remove a (Replaced)"),
			},
			{do: allHealthy, writes: writes("drain b (Replaced)"), notices: "Warning/DuplicateAddress"},
		}},
		{"a Service on other nodes is no mere change of port", given(
			service("x", 81), service("y", 82), edit(from("x", "http"), byEndpoints),
			nodes("a b c", serves("default/x:http")), nodes("d e f", serves("default/y:http")), health(provider.Unhealthy, ofNodes("e f")),
		), []step{
			{do: edit(func(s *spec) { s.Services[0].Name = "y" }), wait: time.Hour, writes: writes("add d, e, f (NodeJoined)"), notices: "Warning/BelowMinBackends"},
			{do: allHealthy, writes: writes("drain a, b, c (NoEndpoint)")},
		}},
		{"a mistyped port is held, and undone", given(nodes("a b"), health(provider.Unhealthy, atPort(8))), []step{
			{do: edit(port(8)), wait: time.Hour, writes: writes("add a, b (NodeJoined)"), notices: "Warning/BelowMinBackends", says: "spec.skipPhases: [Healthy]", check: confirmed(false)},
			{do: edit(port(80)), wait: time.Hour, writes: writes("drain a, b (Replaced)", "+1m0s remove a, b (Replaced)"), set: "a:80 b:80"},
		}},
		{"the old stay if adding fails", given(nodes("a b")), []step{
			{do: all(fault(provider.Failed), edit(port(81))), wait: backoff, notices: "Warning/BelowMinBackends", set: "a:80 b:80", writes: writes("add a, b (NodeJoined) => Failed", "+30s add a, b (NodeJoined) => Failed")},
		}},
		{"a new pool goes in before the old one drains", given(pools), []step{
			{do: edit(selects("green")), writes: writes("add d, e, f (NodeJoined)", "drain a, b, c (NotSelected)")},
		}},
		{"half of the old size must be healthy first", given(pools, health(provider.Unhealthy, ofNodes("e f"))), []step{
			{do: edit(selects("green")), wait: time.Hour, writes: writes("add d, e, f (NodeJoined)"), notices: "Warning/BelowMinBackends"},
			{do: health(provider.Unhealthy, ofNodes("f")), writes: writes("drain a, b, c (NotSelected)")},
		}},
		{"additions come first even above minBackends", given(pools, nodes("g", pool("both")), edit(selects("blue", "both"), atLeast(1))), []step{
			{do: edit(selects("green", "both")), writes: writes("add d, e, f (NodeJoined)", "drain a, b, c (NotSelected)")},
		}},
	})
}

func TestInvalidSpec(t *testing.T) {
	tell(t, []story{
		{"it blocks only the decisions that need it", given(nodes("a b c")), []step{
			{do: all(edit(selects("not a label")), nodes("d")), wait: time.Hour, notices: "Stalled/InvalidSpec", says: "spec.nodeSelector", check: confirmed(false)},
			{do: all(gone("a"), on("b", scaledDown)), writes: writes("remove a (NodeGone); drain b (Tainted)"), notices: "Stalled/InvalidSpec"},
		}},
		{"a bad JSONPath names its gate", given(nodes("a")), []step{
			{do: edit(gated(func(g *v1alpha1.ReadinessGate) { g.JSONPath = "{.metadata.labels[}" })), notices: "Stalled/InvalidSpec", says: `gate "warm"`},
		}},
	})
}

func TestDryRun(t *testing.T) {
	planned := func(want string) func(*testing.T, *world) {
		return func(t *testing.T, w *world) {
			var got []string
			for _, set := range w.registrar("web").Ledger.Balancer("lb").Sets {
				got = append(got, set.Planned...)
			}
			equal(t, "planned", strings.Join(got, "; "), want)
		}
	}
	tell(t, []story{
		{"it reports the plan and adopts nothing", given(edit(dryRun), byHand("10.0.0.1:80")), []step{
			{do: nodes("a b"), ledger: none, check: planned("add b (10.0.0.2:80): NodeJoined")},
			{do: edit(func(s *spec) { s.DryRun = false }), writes: writes("add b (NodeJoined)"), ledger: "a b", check: planned("")},
		}},
		{"it never writes, not even on deletion", given(edit(deregister), nodes("a b"), settle, edit(dryRun)), []step{
			{do: all(gone("a"), deleteWeb), wait: time.Hour, set: "a:80 b:80", check: planned("remove a (10.0.0.1:80): NodeGone; drain b (10.0.0.2:80): RegistrarDeleted")},
		}},
		{"trying another set out lets go of nothing", given(nodes("a b")), []step{
			{do: all(edit(dryRun, inSet("https")), gone("a")), ledger: "a b"},
			{do: edit(inSet("http"), func(s *spec) { s.DryRun = false }), writes: writes("remove a (NodeGone)")},
		}},
		{"it does not get an edit past the shrink guard", given(nodes("a", pool("green")), nodes("b c")), []step{
			{do: edit(dryRun, selects("green")), notices: "Stalled/ShrinkHeld"},
			{do: edit(func(s *spec) { s.DryRun = false }), notices: "Stalled/ShrinkHeld"},
		}},
	})
}
