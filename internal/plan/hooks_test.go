package plan_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/plugin/hook"
	"github.com/lbreg/lbreg/provider"
)

// advisor is a hook's plugin. One that the world does not have is down.
type advisor func(now time.Time, question hook.Backend) v1alpha1.HookAnswer

// decide plans as the controller does, asking the hooks until the plan is final.
func (w *world) decide(in *plan.Input) plan.Plan {
	return plan.Resolve(in, func(request *plan.HookRequest) v1alpha1.HookRecord {
		record := v1alpha1.HookRecord{Name: string(request.Hook.Name), Type: request.Hook.Type}
		for _, q := range request.Questions {
			w.questions++
			var question hook.Backend
			if advise := w.advisors[record.Name]; advise == nil || json.Unmarshal(q.Body, &question) != nil {
				record.Failure = &v1alpha1.Failure{Message: "it is down", NotBefore: metav1.NewMicroTime(w.now.Add(backoff))}
			} else {
				answer := advise(w.now, question)
				answer.About, answer.Asked = q.About, q.Asked
				record.Answers = append(record.Answers, answer)
			}
		}
		return record
	})
}

func hooked(name v1alpha1.PluginName, kind v1alpha1.HookType, policy v1alpha1.FailurePolicy) specEdit {
	return func(s *spec) {
		s.Hooks = append(s.Hooks, v1alpha1.Hook{Name: name, Type: kind, FailurePolicy: policy, NodeLabels: []string{"pool"}})
	}
}

func runs(name string, a advisor) action { return func(w *world) { w.advisors[name] = a } }
func down(name string) action            { return runs(name, nil) }

// byPool multiplies the weight by the length of the pool's name.
func byPool(_ time.Time, b hook.Backend) v1alpha1.HookAnswer {
	return v1alpha1.HookAnswer{Weight: int32(b.Weight * max(len(b.Labels["pool"]), 1))}
}

func plusOne(_ time.Time, b hook.Backend) v1alpha1.HookAnswer {
	return v1alpha1.HookAnswer{Weight: int32(b.Weight + 1)}
}

func allows(time.Time, hook.Backend) v1alpha1.HookAnswer { return v1alpha1.HookAnswer{} }

func refusesForNow(time.Time, hook.Backend) v1alpha1.HookAnswer {
	return v1alpha1.HookAnswer{Refusal: "not now"}
}

func refusesForAnHour(now time.Time, _ hook.Backend) v1alpha1.HookAnswer {
	if until := epoch.Add(time.Hour); now.Before(until) {
		return v1alpha1.HookAnswer{Refusal: "frozen", Until: &metav1.MicroTime{Time: until}}
	}
	return v1alpha1.HookAnswer{}
}

// weighs checks the weights of a set's backends, in the order that they were added.
func weighs(want ...int) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		var got []int
		for _, b := range w.lb().set("http").Backends {
			got = append(got, b.Weight)
		}
		equal(t, "weights", w.encode(got), w.encode(want))
	}
}

func askedSoFar(want int) func(*testing.T, *world) {
	return func(t *testing.T, w *world) { equal(t, "questions", w.questions, want) }
}

func explains(want string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		if got := w.changes[len(w.changes)-1].Message; !strings.HasSuffix(got, want) {
			t.Errorf("the change's message is %q, want it to end in %q", got, want)
		}
	}
}

func TestWeightHooks(t *testing.T) {
	weighted := func(policy v1alpha1.FailurePolicy) []action {
		return given(runs("w", byPool), edit(hooked("w", v1alpha1.WeightHook, policy)), nodes("a b", pool("xxx")))
	}
	tell(t, []story{
		{"each sees the last one's weight", given(runs("w", byPool), runs("x", plusOne), edit(weight(2), hooked("x", v1alpha1.WeightHook, ""), hooked("w", v1alpha1.WeightHook, ""))), []step{
			{do: nodes("a", pool("xxx")), writes: writes("add a (NodeJoined)"), check: explains("the hook x gave it the weight 3; the hook w gave it the weight 9")},
			{check: weighs(9)},
		}},
		{"only what has changed is asked about", weighted(v1alpha1.Fail), []step{
			{wait: time.Hour, check: askedSoFar(2)},
			{do: on("a", pool("xxxxx")), writes: writes("update a (WeightChanged)"), check: weighs(5, 3)},
			{do: on("b", scaledDown), writes: writes("drain b (Tainted)")},
			{do: on("b", taints()), writes: writes("undrain b (DrainCancelled)"), check: askedSoFar(3)},
		}},
		{"Fail holds additions and weights, but not a gone node", weighted(v1alpha1.Fail), []step{
			{do: all(down("w"), nodes("c", pool("xx")), on("a", pool("x")), gone("b")), writes: writes("remove b (NodeGone)"), notices: "Error/HookFailed", check: weighs(3)},
			{do: runs("w", byPool), wait: time.Minute, writes: writes("+30s update a (WeightChanged); add c (NodeJoined)"), check: weighs(1, 2)},
		}},
		{"Ignore keeps the last answer, and adds others with the weight of their peers", weighted(v1alpha1.Ignore), []step{
			{do: all(down("w"), on("a", pool("x"))), notices: "Warning/HookFailed", says: "uses its last answers"},
			{do: all(removeByHand("10.0.0.1:80"), nodes("c", pool("xx"))), writes: writes("add a (Drift); add c (NodeJoined)"), notices: "Warning/HookFailed", check: weighs(3, 3, 3)},
		}},
		{"old backends wait for new ones that wait for a hook", given(runs("w", byPool), edit(hooked("w", v1alpha1.WeightHook, ""), atLeast(1), selects("x", "y")), nodes("a", pool("x")), nodes("b", pool("y")), nodes("c", pool("z"))), []step{
			{do: all(down("w"), edit(selects("x", "z"))), wait: time.Hour, notices: "Warning/AwaitingReplacement Error/HookFailed", set: "a:80 b:80", check: confirmed(false)},
		}},
	})
}

func TestRemovalHooks(t *testing.T) {
	guarded := func(policy v1alpha1.FailurePolicy, a advisor) []action {
		return given(runs("r", a), edit(hooked("r", v1alpha1.RemovalHook, policy)), nodes("a b"))
	}
	tell(t, []story{
		{"a backend stays drained until the deadline", guarded(v1alpha1.Fail, refusesForAnHour), []step{
			{do: on("a", excluded), wait: 30 * time.Minute, writes: writes("drain a (Excluded)"), set: "a:80(draining) b:80", notices: "Warning/HeldByHook", says: "the hook r says: frozen", check: askedSoFar(1)},
			{wait: time.Hour, writes: writes("+30m0s remove a (Excluded)"), check: explains("the hook r allowed it, having said: frozen")},
		}},
		{"a held backend is drained even with no drain time", guarded(v1alpha1.Fail, refusesForAnHour), []step{{
			do:   all(edit(func(spec *v1alpha1.LBRegistrarSpec) { spec.Drain.Timeout = &metav1.Duration{} }), on("a", excluded)),
			wait: 30 * time.Minute, writes: writes("drain a (Excluded)"), set: "a:80(draining) b:80", notices: "Warning/HeldByHook",
		}}},
		{"a node that goes meanwhile leaves at once", guarded(v1alpha1.Fail, refusesForNow), []step{
			{do: on("a", excluded), wait: time.Hour, writes: writes("drain a (Excluded)"), notices: "Warning/HeldByHook"},
			{do: gone("a"), writes: writes("remove a (NodeGone)")},
		}},
		{"Fail holds for as long as the hook is down, unless the drain is forced", guarded(v1alpha1.Fail, nil), []step{
			{do: on("a", excluded), wait: time.Hour, writes: writes("drain a (Excluded)"), notices: "Warning/HeldByHook Error/HookFailed"},
			{do: on("a", asked(v1alpha1.DrainRequest{Force: true})), writes: writes("remove a (Excluded)")},
		}},
		{"Ignore keeps a deadline, and no more", guarded(v1alpha1.Ignore, refusesForAnHour), []step{
			{do: on("a", excluded), wait: 30 * time.Minute, writes: writes("drain a (Excluded)"), notices: "Warning/HeldByHook"},
			{do: all(down("r"), edit(atLeast(1))), wait: time.Hour, writes: writes("+30m0s remove a (Excluded)"), check: explains("the hook r failed, and was ignored")},
		}},
	})
}

func TestWriteHooks(t *testing.T) {
	guarded := func(policy v1alpha1.FailurePolicy) []action {
		return given(runs("f", allows), edit(hooked("f", v1alpha1.WriteHook, policy)), nodes("a b c"))
	}
	tell(t, []story{
		{"nothing to write, nothing asked", guarded(v1alpha1.Fail), []step{{wait: time.Hour, check: askedSoFar(1)}}},
		{"a freeze holds all but addresses that are no longer the node's", guarded(v1alpha1.Fail), []step{
			{
				do: all(runs("f", refusesForAnHour), gone("a"), off("b"), on("b", addresses("10.0.1.1")), nodes("d")), wait: 30 * time.Minute,
				writes: writes("remove a (NodeGone); remove b (AddressChanged)"), notices: "Warning/HeldByHook", says: "waits to add b, d (NodeJoined): the hook f says: frozen",
			},
			{wait: time.Hour, writes: writes("+30m0s add b, d (NodeJoined)")},
		}},
		{"an edit that is refused is not confirmed", guarded(v1alpha1.Fail), []step{
			{do: all(runs("f", refusesForNow), edit(weight(2))), notices: "Warning/HeldByHook", check: confirmed(false)},
			{do: runs("f", allows), writes: writes("update a, b, c (WeightChanged)"), check: confirmed(true)},
		}},
		{"an earlier yes is no answer", guarded(v1alpha1.Fail), []step{
			{do: all(down("f"), on("a", excluded)), wait: time.Hour, notices: "Warning/HeldByHook Error/HookFailed"},
		}},
		{"Ignore keeps a freeze for writes that it was never asked about", guarded(v1alpha1.Ignore), []step{
			{do: all(runs("f", refusesForAnHour), on("a", excluded)), notices: "Warning/HeldByHook"},
			{do: on("a", func(n *event.Node) { n.Excluded = false })},
			{do: all(down("f"), nodes("d")), wait: 2 * time.Hour, writes: writes("+1h0m0s add d (NodeJoined)")},
		}},
	})
}

func TestEmptyReadFromAPlugin(t *testing.T) {
	var hidden []provider.Backend
	viaPlugin := func(w *world) {
		w.balancers["plugin:p"] = w.lb()
		edit(func(s *spec) { s.LoadBalancerID, s.Plugin = "", &v1alpha1.Plugin{Name: "p"} })(w)
	}
	hide := onSet(func(s *provider.Set) { hidden, s.Backends = s.Backends, nil })
	show := onSet(func(s *provider.Set) { s.Backends = hidden })
	tell(t, []story{
		{"a gone node is remembered until the set shows again", given(viaPlugin, nodes("a")), []step{
			{do: all(hide, gone("a")), wait: time.Hour, ledger: "a", notices: "Warning/AbsenceUnproven Warning/NoNodes"},
			{do: all(show, off("a")), writes: writes("plugin:p/http: remove a (NodeGone)"), ledger: none, notices: "Warning/NoNodes"},
		}},
		{"a set that shows anything is believed", given(viaPlugin, nodes("a b")), []step{
			{do: all(removeByHand("10.0.0.1:80"), gone("a")), ledger: "b"},
		}},
	})
}

func TestWhatNoWriteHookHolds(t *testing.T) {
	guarded := all(runs("h", allows), edit(hooked("h", v1alpha1.WriteHook, v1alpha1.Fail)), nodes("a b"))
	tell(t, []story{
		{"backends that a reload dropped", given(haproxy, guarded), []step{
			{do: all(down("h"), reload), writes: writes("add a, b (Reloaded)")},
		}},
		{"a draining backend that minBackends needs", given(guarded, settle, on("a", excluded)), []step{
			{do: all(runs("h", refusesForNow), off("b")), writes: writes("undrain a (BelowMinBackends)"), notices: "Warning/BelowMinBackends"},
		}},
		{"a forced drain", given(guarded), []step{{
			do:     all(runs("h", refusesForNow), on("a", asked(v1alpha1.DrainRequest{KeepRegistered: true, Force: true}))),
			writes: writes("drain a (DrainRequested)"),
		}}},
	})
}
