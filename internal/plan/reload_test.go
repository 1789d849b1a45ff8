package plan_test

import (
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

var haproxy = all(onBalancer(func(b *balancer) { b.started, b.setsOffline = epoch.Add(-time.Hour), true }), edit(func(s *spec) {
	s.LoadBalancerID, s.HAProxy = "", &v1alpha1.HAProxy{Instances: []v1alpha1.HAProxyInstance{{Name: "one", Address: "lb"}}}
}))

// reloadKeeping starts a new worker that has the same servers, as with a state file.
func reloadKeeping(w *world) { w.lb().started = w.now }

var reload = all(reloadKeeping, onSet(func(set *provider.Set) { set.Backends = nil }))

func TestReloadOfHAProxy(t *testing.T) {
	tell(t, []story{
		{"a held edit stays held", given(haproxy, nodes("a", pool("green")), nodes("b c d"), settle, edit(selects("green"))), []step{
			{do: reload, wait: time.Hour, writes: writes("add a, b, c, d (Reloaded)"), notices: "Stalled/ShrinkHeld", check: confirmed(false)},
			{do: edit(atLeast(1)), writes: writes("drain b, c, d (NotSelected)")},
		}},
		{"minBackends still holds, even if the first write fails", given(haproxy, nodes("a b"), settle, on("a b", scaledDown)), []step{
			{do: all(reload, fault(provider.Failed)), writes: writes("add a, b (Reloaded) => Failed")},
			{do: fault(""), wait: time.Hour, writes: writes("+30s add a, b (Drift)"), notices: "Warning/BelowMinBackends"},
		}},
		{"the backends of a missing Service come back", given(haproxy, service("x", 81), edit(from("x", "http")), nodes("a b"), settle, service("x", 0)), []step{
			{do: all(reload, gone("b")), wait: time.Hour, writes: writes("add a (Reloaded)"), notices: "Error/ServiceUnavailable", set: "a:81"},
		}},
		{"one that was draining, or is about to, does not", given(haproxy, nodes("a b c"), settle, on("a", scaledDown)), []step{
			{do: all(reload, on("b", scaledDown)), wait: time.Hour, writes: writes("add c (Reloaded)"), ledger: "c"},
		}},
		{"the backends of deleted Nodes that minBackends keeps come back", given(haproxy, nodes("a b"), settle, gone("a b")), []step{
			{do: reload, writes: writes("add a, b (Reloaded)"), notices: "Warning/BelowMinBackends Warning/NoNodes"},
		}},
		{"but not if their room has gone", given(haproxy, nodes("a"), settle, gone("a")), []step{{
			do:     all(reload, byHand("10.0.9.9:80"), onSet(func(s *provider.Set) { s.Limit = 1 })),
			ledger: none, notices: "Warning/NoNodes",
		}}},
		{"a flag of ours that an old state file brings back is cleared", given(haproxy, nodes("a b"), settle, on("a", scaledDown), settle, on("a", taints())), []step{
			{do: all(reloadKeeping, byHand("10.0.0.1:80 10.0.0.2:80", drainFlag)), wait: time.Hour, writes: writes("undrain a (DrainCancelled)"), set: "a:80 b:80(draining)"},
		}},
		{"elsewhere a held backend can be removed by hand", given(nodes("a"), settle, on("a", scaledDown)), []step{
			{do: reload, wait: time.Hour, notices: "Warning/NoNodes", ledger: none},
		}},
	})
}

func TestHealthOutlastsAReloadUntilTheFirstCheck(t *testing.T) {
	recorded := func(want provider.Health) func(*testing.T, *world) {
		return func(t *testing.T, w *world) {
			equal(t, "health", provider.Health(w.plans[w.registrars[0].Name].Record.Sets[0].Backends[0].Health), want)
		}
	}
	unchecked := health(provider.HealthUnknown, atPort(80))
	tell(t, []story{
		{"for a minute at most", given(haproxy, nodes("a")), []step{
			{do: all(reloadKeeping, unchecked), wait: 59 * time.Second, check: recorded(provider.Healthy)},
			{wait: time.Second, check: recorded(provider.HealthUnknown)},
		}},
		{"but not past a check that fails", given(haproxy, nodes("a b")), []step{
			{do: all(reloadKeeping, health(provider.Unhealthy, atPort(80))), notices: "Warning/NoHealthyBackend", check: recorded(provider.Unhealthy)},
		}},
		{"and not without a reload", given(haproxy, nodes("a")), []step{{do: unchecked, check: recorded(provider.HealthUnknown)}}},
	})
}

func TestConnectionsOfOldWorkers(t *testing.T) {
	idle := byHand("10.0.0.1:80", connections(0))
	createdNow := func(w *world) { w.cluster.Service("default", "x").Created = w.now }
	tell(t, []story{
		{"an idle count ends no drain until they have had their time", given(haproxy, nodes("a b"), settle, idle), []step{
			{wait: time.Second},
			{do: reloadKeeping, wait: 20 * time.Second},
			{do: on("a", scaledDown), wait: time.Hour, writes: writes("drain a (Tainted)", "+40s remove a (Tainted)")},
		}},
		{"a backend that was added again after the reload has them too", given(haproxy, nodes("a b")), []step{
			{do: all(reloadKeeping, gone("a")), wait: time.Second, writes: writes("remove a (NodeGone)")},
			{
				do: all(nodes("a"), settle, idle, on("a", scaledDown)), wait: time.Hour,
				writes: writes("drain a (Tainted)", "+59s remove a (Tainted)"),
			},
		}},
		{"they have none to a Service that is newer than the reload", given(haproxy, nodes("a b"), reloadKeeping), []step{
			{wait: time.Second},
			{
				do:   all(service("x", 80), createdNow, edit(from("x", "http")), settle, idle, on("a", scaledDown)),
				wait: time.Hour, writes: writes("drain a (Tainted)", "remove a (Tainted)"),
			},
		}},
		{"a draining backend that a reload drops stays in the ledger until its deadline", given(haproxy, nodes("a b")), []step{
			{do: on("a", scaledDown), wait: 20 * time.Second, writes: writes("drain a (Tainted)")},
			{do: reload, wait: 39 * time.Second, writes: writes("add b (Reloaded)"), ledger: "a b"},
			{wait: time.Second, ledger: "b"},
		}},
	})
}

func TestARemovedBackendThatAReloadBringsBack(t *testing.T) {
	declared := onSet(func(s *provider.Set) { s.Declared = []provider.Backend{{Address: ip("a"), Port: 80}} })
	back := all(reloadKeeping, onSet(func(s *provider.Set) { s.Declared = nil }), byHand("10.0.0.1:80"))
	removed := given(haproxy, nodes("a b c"), settle, gone("a"), settle)
	tell(t, []story{
		{"is removed after each reload, for as long as it is declared", removed, []step{
			{do: declared, wait: 24 * time.Hour},
			{do: gone("b"), writes: writes("remove b (NodeGone)")},
			{do: back, wait: time.Second, writes: writes("remove a (NodeGone)"), ledger: "c"},
			{do: back, writes: writes("remove a (NodeGone)")},
		}},
		{"is a person's if there was no reload", removed, []step{{do: byHand("10.0.0.1:80"), ledger: "b c"}}},
		{"or if it has another name", removed, []step{
			{do: all(back, byHand("10.0.0.1:80", func(b *provider.Backend) { b.Name = "vm" })), ledger: "b c"},
		}},
		{"is forgotten in the end if it is not declared", removed, []step{
			{wait: 2 * time.Hour},
			{do: reloadKeeping, wait: time.Second},
			{do: back, ledger: "b c"},
		}},
	})
}

func TestDrainedMeansOffline(t *testing.T) {
	park := on("a", asked(v1alpha1.DrainRequest{KeepRegistered: true}))
	parked := writes("drain a (DrainRequested)", "+1m0s drain a (DrainRequested)")
	state := func(want ledger.State) func(*testing.T, *world) {
		return func(t *testing.T, w *world) {
			equal(t, "state", ledger.StateOf(&w.plans["web"].Record.Sets[0].Backends[0]), want)
		}
	}
	tell(t, []story{
		{"sticky clients have the drain time, and then none arrives", given(haproxy, nodes("a b")), []step{
			{do: park, wait: time.Hour, writes: parked, set: "a:80(offline) b:80", check: state(ledger.Drained)},
			{do: on("a", resumed), writes: writes("undrain a (DrainCancelled)"), set: "a:80 b:80", check: state(ledger.Serving)},
		}},
		{"it is not Drained until a read shows it offline", given(haproxy, nodes("a b")), []step{
			{do: park, writes: writes("drain a (DrainRequested)")},
			{do: fault(provider.Failed), wait: time.Minute, writes: writes("+1m0s drain a (DrainRequested) => Failed"), check: state(ledger.Draining)},
		}},
		{"a person's drain flag comes back", given(haproxy, nodes("a b"), byHand("10.0.0.1:80", drainFlag)), []step{
			{do: park, wait: time.Hour, writes: parked[1:]},
			{do: on("a", resumed), writes: writes("undrain a (DrainCancelled)"), set: "a:80(draining) b:80"},
		}},
		{"a person's maintenance stays", given(haproxy, nodes("a b"), byHand("10.0.0.1:80", func(b *provider.Backend) { b.Offline = true })), []step{
			{do: park, wait: time.Hour, check: state(ledger.Drained)},
			{do: on("a", resumed), wait: time.Hour, set: "a:80(offline) b:80"},
		}},
	})
}

func TestHeldBackendsComeBackLikeAnyOther(t *testing.T) {
	held := given(haproxy, runs("w", byPool), edit(hooked("w", v1alpha1.WeightHook, v1alpha1.Fail)),
		nodes("a b", pool("xxx")), settle, on("a b", scaledDown))
	tell(t, []story{
		{"with the weight that a hook gives", held, []step{{
			do: reload, writes: writes("add a, b (Reloaded)"), notices: "Warning/BelowMinBackends", check: weighs(3, 3),
		}}},
		{"and within the limit", held, []step{{
			do: all(limit(1), reload), writes: writes("add a (Reloaded)"),
			notices: "Warning/BelowMinBackends Warning/NoNodes Warning/OverCapacity",
		}}},
	})
}
