package plan_test

import (
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/provider"
)

func TestRefusedNodesAreFoundInFewWrites(t *testing.T) {
	const n = 64
	cases := []string{"n00001 n00064", "n00001 n00002", "n00007 n00033 n00050"}
	cases = append(cases, strings.Fields(numbered(1, n))...)
	for _, bad := range cases {
		w := newWorld(t, nodes(numbered(1, n)), refuses(bad))
		w.run(backoff - time.Second)
		count := len(strings.Fields(bad))
		equal(t, "backends beside "+bad, w.lb().total(), n-count)
		if most := count * (bits.Len(n) + 3); len(w.writes) > most {
			t.Errorf("%s took %d writes, want at most %d: %q", bad, len(w.writes), most, w.writes)
		}
	}
}

func TestASetThatRefusesEverythingBacksOff(t *testing.T) {
	w := newWorld(t, nodes(numbered(1, 64)), refuses(numbered(1, 64)), settle)
	if len(w.writes) > 2*64 {
		t.Errorf("it took %d writes to try 64 nodes", len(w.writes))
	}
	w.run(10 * backoff)
	equal(t, "writes in ten backoffs", len(w.writes), 10)
	reasons, _ := w.notices()
	equal(t, "notices", reasons, "Error/Refused")

	refuses("")(w)
	w.run(backoff)
	equal(t, "backends", w.lb().total(), 64)
}

func TestRefusal(t *testing.T) {
	stuck := all(nodes("a"), settle, refuses("b"), nodes("b"))
	retry := func(w *world) { w.cluster.Node("b").Retry = &event.Retry{Seen: w.now} }
	tell(t, []story{
		{"the node is named and retried, and the spec counts as confirmed", given(stuck), []step{
			{do: edit(), wait: time.Minute, notices: "Warning/Refused", says: "refuses b", check: confirmed(true), writes: writes("+30s add b (Refused) => Refused", "+1m0s add b (Refused) => Refused")},
			{do: refuses(""), wait: time.Minute, writes: writes("+30s add b (Refused)")},
		}},
		{"others join without it", given(stuck), []step{
			{do: nodes("c d"), writes: writes("add c, d (NodeJoined)"), notices: "Warning/Refused"},
		}},
		{"an operator's retry does not wait, and is used once", given(stuck), []step{
			{wait: time.Second, notices: "Warning/Refused"},
			{do: retry, writes: writes("add b (Refused) => Refused"), notices: "Warning/Refused"},
		}},
		{"a refused update holds up nothing else", given(nodes("a b c"), byHand("10.0.0.1:80", func(b *provider.Backend) { b.InstanceID = "i-a" })), []step{
			{do: all(refuses("a"), on("a", instance("i-new")), gone("b"), nodes("d")), notices: "Warning/Refused", set: "a:80 c:80 d:80", writes: writes(
				"remove b (NodeGone); update a (InstanceChanged); add d (NodeJoined) => Refused", "remove b (NodeGone)", "add d (NodeJoined)", "update a (InstanceChanged) => Refused",
			)},
			{do: refuses(""), wait: time.Minute, writes: writes("+30s update a (Refused)")},
		}},
		{"nor the end of a drain at its address", given(nodes("a b"), byHand("10.0.0.1:80", func(b *provider.Backend) { b.InstanceID = "i-a" }), settle, on("a", scaledDown)), []step{{
			do: all(refuses("a"), gone("a"), nodes("a", instance("i-new"))), notices: "Warning/Refused",
			writes: writes("undrain a (DrainCancelled)", "update a (InstanceChanged) => Refused"),
		}}},
		{"it is forgotten with its node", given(stuck), []step{{do: gone("b"), ledger: "a"}}},
		{"a removal that shared its write goes next", given(nodes("a c"), refuses("b")), []step{
			{do: all(gone("a"), nodes("b")), notices: "Warning/Refused", writes: writes("remove a (NodeGone); add b (NodeJoined) => Refused", "remove a (NodeGone)", "add b (NodeJoined) => Refused")},
		}},
	})
}

func TestNextTakesTurns(t *testing.T) {
	fresh := []event.Change{{Reason: v1alpha1.ReasonNodeJoined}}
	retry := []event.Change{{Reason: v1alpha1.ReasonRefused}}
	for _, tc := range []struct {
		name   string
		a, b   []event.Change
		record v1alpha1.BalancerRecord
		want   string
	}{
		{name: "the first goes first", a: fresh, b: fresh, want: "a"},
		{name: "not the last to succeed", a: fresh, b: fresh, record: v1alpha1.BalancerRecord{LastWrite: &v1alpha1.FinishedWrite{Set: "a"}}, want: "b"},
		{name: "not the last to fail", a: fresh, b: fresh, record: v1alpha1.BalancerRecord{Failure: &v1alpha1.Failure{Set: "a"}}, want: "b"},
		{name: "a refused backend comes last", a: retry, b: fresh, want: "b"},
		{name: "but it does come", a: retry, want: "a"},
	} {
		p := plan.Plan{Record: tc.record, Sets: []plan.Set{{Name: "a", Changes: tc.a, Retry: slices.Equal(tc.a, retry)}, {Name: "b", Changes: tc.b}}}
		equal(t, tc.name, p.Next().Name, tc.want)
	}
}

func TestWritesWithAnUnknownOutcome(t *testing.T) {
	lost := func(do action) action { return all(fault(provider.Unavailable), do, settle, fault("")) }
	tell(t, []story{
		{"an addition that lands after its node is deleted does not leak", given(nodes("a"), settle, lost(nodes("b"))), []step{
			{do: gone("b"), wait: time.Minute, ledger: "a b"},
			{do: land, writes: writes("remove b (NodeGone)"), ledger: "a b"},
			{wait: 10 * time.Second, ledger: "a"},
		}},
		{"one that never lands is forgotten", given(nodes("a"), settle, lost(nodes("b"))), []step{
			{do: gone("b"), wait: 2 * time.Minute, ledger: "a"},
		}},
		{"one that clearly failed is forgotten at once", given(nodes("a"), settle, fault(provider.Failed), nodes("b")), []step{
			{do: gone("b"), ledger: "a"},
		}},
		{"a drain flag that lands after its reason has gone is cleared", given(nodes("a b"), settle, lost(on("a", scaledDown))), []step{
			{do: on("a", taints()), wait: time.Minute},
			{do: land, writes: writes("undrain a (DrainCancelled)")},
		}},
		{"our own removal is not called drift", given(nodes("a b"), settle, lost(on("a", asked(v1alpha1.DrainRequest{Force: true})))), []step{
			{do: all(land, on("a", resumed)), wait: backoff, writes: writes("+30s add a (NodeJoined)")},
		}},
	})
}

func TestAWriteInFlightKeepsItsEntriesUntilWithdrawn(t *testing.T) {
	w := newWorld(t, nodes("a"))
	r := w.registrar("web")
	p := plan.Make(w.input(r, "lb"))
	w.save(r, p.Begin(p.Next(), "token", w.now))
	all(gone("a"), settle)(w)
	equal(t, "ledger in flight", w.ledger("web"), "a")

	ledger.Withdraw(&r.Ledger.Balancers[0])
	settle(w)
	equal(t, "ledger after", w.ledger("web"), "")
}

func TestAFlagSetByHandIsNotTakenForAWithdrawnDrain(t *testing.T) {
	w := newWorld(t, nodes("a b"), settle, on("a", scaledDown))
	r := w.registrar("web")
	p := plan.Make(w.input(r, "lb"))
	record := p.Begin(p.Next(), "token", w.now)
	ledger.Withdraw(&record)
	w.save(r, record)

	all(byHand("10.0.0.1:80", drainFlag), on("a", taints()), settle)(w)
	equal(t, "set", w.backends("http"), "a:80(draining) b:80")
}

func refusesToDrain(names string) action {
	return onBalancer(func(b *balancer) {
		b.refusesWrite = func(w provider.Write) bool {
			return slices.ContainsFunc(w.Update, func(b provider.Backend) bool { return b.Drain && ofNodes(names)(b) })
		}
	})
}

func TestARefusedChangeOfAnyKindBlocksNoOther(t *testing.T) {
	refusesToRemove := onBalancer(func(b *balancer) {
		b.refusesWrite = func(w provider.Write) bool { return slices.ContainsFunc(w.Remove, ofNodes("a")) }
	})
	tell(t, []story{
		{"a drain", given(nodes("a b c d"), refusesToDrain("a")), []step{
			{do: all(on("a b", scaledDown), gone("c"), nodes("e")), notices: "Warning/Refused", set: "a:80 b:80(draining) d:80 e:80", writes: writes(
				"remove c (NodeGone); drain a, b (Tainted); add e (NodeJoined) => Refused", "remove c (NodeGone); drain a, b (Tainted) => Refused",
				"drain a, b (Tainted) => Refused", "remove c (NodeGone)", "drain a (Tainted) => Refused", "drain b (Tainted); add e (NodeJoined)",
			)},
			{do: nodes("f"), writes: writes("add f (NodeJoined)"), notices: "Warning/Refused", check: heldBy("a", v1alpha1.ReasonRefused)},
			{do: gone("a"), writes: writes("remove a (NodeGone)")},
		}},
		{"a drain that is no longer needed is forgotten", given(nodes("a b"), refusesToDrain("a")), []step{
			{do: on("a", scaledDown), writes: writes("drain a (Tainted) => Refused"), notices: "Warning/Refused"},
			{do: on("a", taints()), wait: time.Hour},
		}},
		{"a removal keeps its reason when it is retried", given(nodes("a b"), refusesToRemove), []step{
			{do: gone("a"), wait: backoff, notices: "Warning/Refused", writes: writes("remove a (NodeGone) => Refused", "+30s remove a (NodeGone) => Refused")},
			{do: nodes("c"), writes: writes("add c (NodeJoined)"), notices: "Warning/Refused"},
		}},
	})
}

func heldBy(node string, want v1alpha1.Reason) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		record := w.plans["web"].Record
		equal(t, "held by", ledger.FindBackend(record.Sets[0].Backends, ip(node).String()+":80").Held, want)
	}
}

func TestWhatAProviderSaysAboutASet(t *testing.T) {
	fileServer := provider.Backend{Name: "10.0.0.3:80", Address: ip("c"), Port: 80, Weight: 7}
	tell(t, []story{
		{"nothing is sent to a set that cannot be written", given(nodes("a")), []step{{
			do:   all(onSet(func(s *provider.Set) { s.CannotWrite = "add level admin" }), nodes("b")),
			wait: time.Hour, notices: "Stalled/CannotWrite", says: "add level admin",
		}}},
		{"a set that takes no addition still drains, and takes back what it declares", given(nodes("a b")), []step{
			{do: onSet(func(s *provider.Set) { s.CannotAdd, s.Declared = "use slots", []provider.Backend{fileServer} }), notices: "Warning/CannotAdd"},
			{
				do: all(nodes("c d"), on("a", scaledDown)), writes: writes("drain a (Tainted); add c (NodeJoined)"),
				notices: "Error/CannotAdd", says: "cannot add d to set \"http\": use slots", check: weighs(1, 1, 7),
			},
		}},
		{"a full set says how to raise its limit", given(onSet(func(s *provider.Set) { s.Limit, s.LimitHint = 2, "add slots" }), nodes("a b")), []step{
			{do: nodes("c"), notices: "Warning/OverCapacity", says: "add slots"},
		}},
		{"a failed health call is shown, and backed off", given(health(provider.HealthUnknown, atPort(80)), nodes("a")), []step{{
			do:      onSet(func(s *provider.Set) { s.HealthError = &provider.Error{Code: provider.Throttled, Message: "429"} }),
			notices: "Warning/HealthUnavailable", says: "429",
			check: func(t *testing.T, w *world) { equal(t, "next read", w.plans["web"].RecheckIn, 20*time.Second) },
		}}},
		{"no healthy backend is a warning, with the balancer's reason", given(nodes("a b")), []step{
			{do: off("a")},
			{
				do:      all(off("a b"), byHand("10.0.0.1:80", func(b *provider.Backend) { b.HealthDetail = "L4CON" })),
				notices: "Warning/NoHealthyBackend", says: "10.0.0.1:80 fails: L4CON",
			},
		}},
	})
}

func TestABackendThatAWriteHookHoldsIsNotDraining(t *testing.T) {
	w := newWorld(t, runs("f", allows), edit(hooked("f", v1alpha1.WriteHook, "")), nodes("a b"), settle)
	all(runs("f", refusesForAnHour), on("a", scaledDown), settle)(w)
	heldBy("a", v1alpha1.ReasonHeldByHook)(t, w)
	equal(t, "state", ledger.StateOf(&w.plans["web"].Record.Sets[0].Backends[0]), ledger.Leaving)
}
