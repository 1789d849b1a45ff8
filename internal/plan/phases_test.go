package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/phase"
	"github.com/lbreg/lbreg/provider"
)

func TestPhases(t *testing.T) {
	const (
		joined  = "Done Done "
		nothing = " NotStarted NotStarted"
	)
	in := all(nodes("a"), settle)
	flip := all(on("a", scaledDown), settle, on("a", taints()), settle)
	later := func(w *world) { w.run(time.Hour) }
	for _, tc := range []struct {
		name   string
		do     action
		phase  v1alpha1.Phase
		wanted bool
		steps  string
	}{
		{"no address yet", nodes("a", addresses()), "Clean", true, "Waiting/NoAddress Done" + nothing},
		{"not Ready", nodes("a", notReady), "Selected", true, "Done Waiting/NodeNotReady" + nothing},
		{"a failed gate", all(edit(gated()), nodes("a"), reads("a", "no")), "Selected", false, "Done Failed/GateFailed" + nothing},
		{"an unknown gate", all(edit(gated()), nodes("a"), blind), "Selected", true, "Done Unknown/GateUnknown" + nothing},
		{"on its way in", nodes("a"), "Ready", true, joined + "Waiting/Progressing NotStarted"},
		{"suspended", all(edit(func(s *spec) { s.Suspend = true }), nodes("a")), "Ready", true, joined + "Waiting/Suspended NotStarted"},
		{"refused", all(refuses("a"), in), "Ready", true, joined + "Failed/Refused NotStarted"},
		{"no Service", all(edit(from("x", "http")), in), "Ready", true, joined + "Unknown/ServiceUnavailable NotStarted"},
		{"a failing sync", all(fault(provider.Failed), in), "Ready", true, joined + "Unknown/WriteFailed NotStarted"},
		{"outside the subset", all(edit(atMost(1)), in), "Ready", true, joined + "NotStarted/OverCapacity NotStarted"},
		{"at another Node's address", all(nodes("a c", addresses("10.0.0.1")), settle), "Ready", true, joined + "Waiting/DuplicateAddress NotStarted"},
		{"flapping", all(in, flip, flip), "Ready", true, joined + "Waiting/Flapping NotStarted"},
		{"no endpoint", all(service("x", 80), edit(from("x", "http"), byEndpoints), in), "Clean", false, "NotStarted/NoEndpoint Done" + nothing},
		{"unhealthy", all(health(provider.Unhealthy, atPort(80)), in), "Registered", true, joined + "Done Waiting/Unhealthy"},
		{"unknown health", all(health(provider.HealthUnknown, atPort(80)), in), "Registered", true, joined + "Done Unknown/HealthUnknown"},
		{"drained by hand", all(byHand("10.0.0.1:80", drainFlag), in), "Registered", true, joined + "Done Waiting/Standby"},
		{"healthy", in, "Healthy", true, joined + "Done Done"},
		{"phases skipped", all(edit(func(s *spec) { s.SkipPhases = []v1alpha1.Phase{"Ready", "Healthy"} }), in), "Healthy", true, "Done Skipped Done Skipped"},
		{"in, then NotReady", all(in, on("a", notReady), settle), "Healthy", true, "Done Waiting/NodeNotReady Done Done"},
		{"in, then the spec is invalid", all(in, edit(selects("not a label")), settle), "Healthy", true, joined + "Done Done"},
		{"about to drain", all(in, on("a", scaledDown)), "Healthy", false, "Leaving/Tainted Done Done Leaving/Progressing"},
		{"held", all(in, on("a b", scaledDown), settle), "Healthy", false, "Leaving/Tainted Done Done Leaving/BelowMinBackends"},
		{"draining", all(in, on("a", scaledDown), settle), "Draining", false, "Leaving/Tainted Done Done Leaving/Draining"},
		{"coming back", all(in, on("a", scaledDown), settle, fault(provider.Failed), on("a", taints()), settle), "Registered", true, joined + "Done Waiting/DrainCancelled"},
		{"drained", all(in, on("a", asked(v1alpha1.DrainRequest{KeepRegistered: true})), later), "Drained", false, "Leaving/DrainRequested Done Done NotStarted/Drained"},
		{"out", all(in, on("a", scaledDown), later), "Clean", false, "NotStarted/Tainted Done" + nothing},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, nodes("b"), settle, tc.do)
			got, ok := phase.Of(w.registrar("web"), w.cluster, "a", w.cluster.Node("a").UID, w.now)
			equal(t, "has phases", ok, true)
			equal(t, "phase", got.Phase, tc.phase)
			equal(t, "wanted", got.Wanted, tc.wanted)
			var steps []string
			for _, step := range got.Steps {
				steps = append(steps, strings.TrimSuffix(fmt.Sprintf("%s/%s", step.State, step.Reason), "/"))
			}
			equal(t, "steps", strings.Join(steps, " "), tc.steps)
		})
	}
}

func TestADeletedNodeHasPhasesUntilItIsClean(t *testing.T) {
	w := newWorld(t, nodes("a b"), settle)
	uid := w.cluster.Node("a").UID
	all(fault(provider.Failed), gone("a"), nodes("a", addresses("10.9.9.9")), settle)(w)
	got, _ := phase.Of(w.registrar("web"), w.cluster, "a", uid, w.now)
	equal(t, "phase", got.Phase, v1alpha1.PhaseDeregistering)

	fault("")(w)
	w.run(backoff)
	_, ok := phase.Of(w.registrar("web"), w.cluster, "a", uid, w.now)
	equal(t, "has phases", ok, false)
}

func TestNodesThatARegistrarIgnoresHaveNoPhases(t *testing.T) {
	for name, spec := range map[string]specEdit{"not selected": selects("green"), "dry run": dryRun, "invalid spec": selects("not a label")} {
		w := newWorld(t, edit(spec), nodes("a"), settle)
		_, ok := phase.Of(w.registrar("web"), w.cluster, "a", w.cluster.Node("a").UID, w.now)
		equal(t, name, ok, false)
	}
}

func TestPhasesSayWhenAGateWillBeStable(t *testing.T) {
	w := newWorld(t, edit(gated(stabilizing)), nodes("a"), reads("a", "yes"))
	got, _ := phase.Of(w.registrar("web"), w.cluster, "a", w.cluster.Node("a").UID, w.now)
	equal(t, "changes at", got.ChangesAt, w.now.Add(20*time.Second))
}
