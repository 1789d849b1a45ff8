package plan_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// alsoListedByAPI has the younger registrar "api" list node a's backend too, as it does during a hand-over.
func alsoListedByAPI(edits ...specEdit) action {
	return func(w *world) {
		create("api", edits...)(w)
		record := w.registrar("web").Ledger.Balancer("lb")
		record.Sets[0].Backends = record.Sets[0].Backends[:1]
		w.save(w.registrar("api"), record)
	}
}

func TestRegistrarsThatWantTheSameBackends(t *testing.T) {
	tell(t, []story{
		{"the younger adds what the older has no room for", given(edit(atMost(2)), nodes("a b"), settle), []step{{
			do: all(nodes("c"), create("api")), wait: time.Hour, set: "a:80 b:80 c:80", ledger: "a b",
			writes: writes("api: add c (NodeJoined)"), notices: "api:Stalled/Conflict",
		}}},
		{"one does not restore what the other has removed", given(haproxy, nodes("a b"), settle), []step{{
			do: func(w *world) {
				alsoListedByAPI(atLeast(2), func(s *spec) {
					s.LoadBalancerID, s.HAProxy = "", w.registrar("web").Spec.HAProxy
				})(w)
				on("a", scaledDown)(w)
			},
			wait: time.Hour, set: "b:80", writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)"),
			notices: "api:Stalled/Conflict",
		}}},
		{"nor the backend of a deleted Node", given(haproxy, nodes("a"), settle, gone("a")), []step{{
			do: func(w *world) {
				alsoListedByAPI(atLeast(0), func(s *spec) {
					s.LoadBalancerID, s.HAProxy = "", w.registrar("web").Spec.HAProxy
				})(w)
				// Its removal has taken effect, but it never heard so.
				record := &w.registrar("api").Ledger.Balancers[0].Sets[0].Backends[0]
				record.Held, record.DoubtUntil = "", &metav1.MicroTime{Time: w.now.Add(time.Minute)}
				removeByHand("10.0.0.1:80")(w)
			},
			wait: time.Hour, set: none, ledger: none, notices: "Warning/NoNodes api:Warning/NoNodes",
		}}},
		{"a new machine that is not ready inherits no backend through another registrar", given(nodes("a")), []step{{
			do:     all(gone("a"), nodes("b", addresses("10.0.0.1"), notReady), create("api")),
			ledger: "a", notices: "Warning/BelowMinBackends Warning/NoNodes api:Warning/NoNodes",
		}}},
		{"a drain flag passes to a successor that listed the backend already", given(nodes("a b"), settle), []step{
			{do: all(alsoListedByAPI(), on("a", scaledDown)), writes: writes("drain a (Tainted)"),
				notices: "api:Stalled/Conflict api:Warning/NoHealthyBackend"},
			{do: all(deleteWeb, settle, settle)},
			{do: on("a", taints()), set: "a:80 b:80", writes: writes("api: undrain a (DrainCancelled)")},
		}},
		{"a deleted registrar does not cancel its successor's drain", given(nodes("a b"), settle), []step{{
			do: func(w *world) {
				all(on("a", scaledDown), settle, alsoListedByAPI(), deleteWeb)(w)
				// It was cancelling an earlier drain, and has not recorded a read since.
				w.registrar("web").Ledger.Balancers[0].Sets[0].Backends[0].Leaving = ""
			},
			set: "a:80(draining) b:80", ledger: none,
		}}},
		{"one sets no flag that the other may take for its own", given(nodes("a b"), settle), []step{{
			do: func(w *world) {
				all(alsoListedByAPI(atLeast(2)), on("a", scaledDown))(w)
				// It has cleared its flag, and does not know whether an earlier write will still take effect.
				record := &w.registrar("api").Ledger.Balancers[0].Sets[0].Backends[0]
				record.OwnsDrain, record.DoubtUntil = true, &metav1.MicroTime{Time: w.now.Add(time.Minute)}
			},
			wait: time.Hour, set: "b:80", writes: writes("+1m1s drain a (Tainted)", "+2m1s remove a (Tainted)"),
			notices: "api:Stalled/Conflict",
		}}},
		{"a deleted node's draining backend is left to a successor that wants its address", given(nodes("a b")), []step{
			{do: on("a", scaledDown), writes: writes("drain a (Tainted)")},
			{
				do:  all(deleteWeb, gone("a"), nodes("c", addresses("10.0.0.1")), create("api")),
				set: "a:80 b:80", writes: writes("undrain a (DrainCancelled)"),
			},
		}},
	})
}

func TestDrainedBackendServesAgainIfItIsHeldAfterTheRequest(t *testing.T) {
	for name, then := range map[string]action{
		"for another registrar": all(edit(selects("x")), create("api")),
		"by minBackends":        all(on("a", excluded), off("b")),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nodes("a"), nodes("b", pool("x")), settle)
			on("a", asked(v1alpha1.DrainRequest{KeepRegistered: true}))(w)
			w.run(time.Hour)
			equal(t, "set while it is asked for", w.backends("http"), "a:80(draining) b:80")

			all(on("a", resumed), then)(w)
			w.run(time.Hour)
			equal(t, "set", w.backends("http"), "a:80 b:80")
		})
	}
}

func TestDeletedNodeFinishesItsDrainInASetThatIsLeft(t *testing.T) {
	w := newWorld(t, nodes("a"), settle, gone("a"), settle, nodes("b"), settle)
	equal(t, "set", w.backends("http"), "a:80(draining) b:80")

	all(edit(inSet("https")), off("b"))(w)
	w.run(time.Hour)
	equal(t, "former set", w.backends("http"), "b:80")
}

func TestRemovalThatWasRefusedIsNotUndone(t *testing.T) {
	refusesRemovals := func(refuses bool) action {
		return onBalancer(func(b *balancer) {
			b.refusesWrite = func(w provider.Write) bool { return refuses && len(w.Remove) > 0 }
		})
	}
	w := newWorld(t, haproxy, nodes("a b"), settle, refusesRemovals(true), on("a", scaledDown))
	w.run(2 * time.Minute)
	equal(t, "set while it is refused", w.backends("http"), "a:80(draining) b:80")

	refusesRemovals(false)(w)
	w.run(time.Hour)
	if len(w.writes) != 1 || w.backends("http") != "b:80" {
		t.Errorf("the writes %q left %s, want one removal", w.writes, w.backends("http"))
	}
}
