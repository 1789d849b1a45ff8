package plan_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

const warmPath = "{.metadata.labels.warm}"

func gated(edits ...func(*v1alpha1.ReadinessGate)) specEdit {
	return func(s *spec) {
		gate := v1alpha1.ReadinessGate{
			Name: "warm", JSONPath: warmPath, Pod: &v1alpha1.PodSelector{Namespace: "ingress"},
			Ready: []string{"yes"}, Pending: []string{"soon"}, Failed: []string{"no"},
		}
		for _, edit := range edits {
			edit(&gate)
		}
		s.ReadinessGates = []v1alpha1.ReadinessGate{gate}
	}
}

func stabilizing(g *v1alpha1.ReadinessGate) {
	g.StabilizeFor = &metav1.Duration{Duration: 20 * time.Second}
}

func warmProbe() string {
	var s spec
	gated()(&s)
	return snapshot.ProbeKey(s.ReadinessGates[0])
}

// reads gives what the gate sees on the nodes from now on.
func reads(names string, values ...string) action {
	return func(w *world) {
		on(names, func(n *event.Node) { n.Readings = []event.Reading{{Probe: warmProbe(), Values: values, Since: w.now}} })(w)
	}
}

func blind(w *world)   { w.cluster.Blind = []string{warmProbe()} }
func sighted(w *world) { w.cluster.Blind = nil }

func TestGates(t *testing.T) {
	in := all(nodes("a b"), reads("a b", "yes"), settle)
	tell(t, []story{
		{"only a ready value lets a node join", given(in, edit(gated())), []step{
			{do: nodes("c"), check: skips("c:GatePending")},
			{do: reads("c", "soon"), check: skips("c:GatePending")},
			{do: reads("c", "unlisted"), check: skips("c:GatePending")},
			{do: reads("c", "no"), check: skips("c:GateFailed")},
			{do: reads("c", "no", "yes"), writes: writes("add c (NodeJoined)")},
		}},
		{"a pending value leaves a node in, and a failed one drains it", given(in, edit(gated())), []step{
			{do: reads("a"), wait: time.Hour},
			{do: reads("a", "no", "soon"), wait: time.Hour},
			{do: reads("a", "no"), wait: 10 * time.Second, writes: writes("drain a (GateFailed)")},
			{do: reads("a", "soon"), wait: time.Hour, writes: writes("+50s remove a (GateFailed)")},
		}},
		{"a pending value drains under onNotReady", given(in, edit(gated(), onNotReady)), []step{
			{do: reads("a", "soon"), writes: writes("drain a (NodeNotReady)")},
			{do: reads("a", "yes"), writes: writes("undrain a (DrainCancelled)")},
		}},
		{"minBackends holds when every gate fails", given(in, edit(gated())), []step{
			{do: reads("a b", "no"), wait: time.Hour, notices: "Warning/BelowMinBackends", says: `gate "warm" saw "no"`},
		}},
		{"a value must last before a node joins", given(in, edit(gated(stabilizing)), nodes("c")), []step{
			{do: reads("c", "yes"), wait: 19 * time.Second, check: skips("c:Stabilizing")},
			{do: reads("c", "soon"), wait: time.Second},
			{do: reads("c", "yes"), wait: time.Hour, writes: writes("+20s add c (NodeJoined)")},
		}},
		{"and before it leaves, or comes back", given(in, edit(gated(stabilizing))), []step{
			{do: reads("a", "no"), wait: 19 * time.Second},
			{do: reads("a", "yes"), wait: time.Hour},
			{do: reads("a", "no"), wait: 30 * time.Second, writes: writes("+20s drain a (GateFailed)")},
			{do: reads("a", "yes"), wait: time.Hour, writes: writes("+20s undrain a (DrainCancelled)")},
		}},
		{"an unknown gate lets nothing in or out", given(in, edit(gated(), onNotReady)), []step{
			{do: all(blind, nodes("c"), reads("c", "yes"), reads("a", "no")), wait: time.Hour, check: skips("c:GateUnknown")},
			{do: sighted, writes: writes("drain a (GateFailed); add c (NodeJoined)")},
			{do: blind, wait: time.Hour, notices: "Warning/GateUnknown", set: "a:80(draining) b:80 c:80"},
			{do: sighted, writes: writes("remove a (GateFailed)")},
		}},
		{"a new gate is an edit until it can see", given(nodes("a b c d e"), reads("a", "yes")), []step{
			{do: all(edit(gated(), onNotReady), blind), wait: time.Minute},
			{do: sighted, wait: time.Hour, notices: "Stalled/ShrinkHeld"},
		}},
		{"and until its values have lasted", given(nodes("a b c d e")), []step{
			{do: all(edit(gated(stabilizing)), reads("a", "yes"), reads("b c d e", "no")), wait: time.Hour, notices: "Stalled/ShrinkHeld"},
		}},
		{"skipping Ready passes the condition and the gates", given(edit(gated(), skip(v1alpha1.PhaseReady))), []step{
			{do: all(nodes("a", notReady), reads("a", "no")), writes: writes("add a (NodeJoined)"), notices: "Warning/KeptNotReady"},
		}},
	})
}
