package phase

import (
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

// leavingOrder puts first the state in which a backend gets the most traffic.
var leavingOrder = []ledger.State{
	ledger.Serving, ledger.Leaving, ledger.Draining, ledger.Joining, ledger.Removing, ledger.Drained,
}

// leaving describes a node by the backend that is least far along. Draining
// undoes the step Healthy, and deregistering undoes the step Registered.
func (v view) leaving() (phase v1alpha1.Phase, registered, healthy v1alpha1.Step) {
	b := slices.MinFunc(v.backends, func(a, b *v1alpha1.BackendRecord) int {
		return slices.Index(leavingOrder, ledger.StateOf(a)) - slices.Index(leavingOrder, ledger.StateOf(b))
	})
	registered = v1alpha1.Step{Phase: v1alpha1.PhaseRegistered, State: v1alpha1.StepDone}
	healthy = v1alpha1.Step{Phase: v1alpha1.PhaseHealthy, State: v1alpha1.StepLeaving}
	switch ledger.StateOf(b) {
	case ledger.Serving, ledger.Leaving:
		phase = v1alpha1.PhaseRegistered
		if ledger.Good(v.Spec, b) && !v.registrar.Suspended() {
			phase = v1alpha1.PhaseHealthy
		}
		healthy.Reason, healthy.Message = v.whyNotDraining(b)
	case ledger.Draining:
		phase, healthy.Reason = v1alpha1.PhaseDraining, v1alpha1.ReasonDraining
		end := b.DrainStart.Add(v.Spec.DrainTimeout())
		healthy.Message = "it drains until " + end.UTC().Format(time.RFC3339) + " at most"
		if b.Held != "" {
			healthy.Reason = b.Held
			healthy.Message = "it has the drain flag, and its removal is held: see kubectl describe lbregistrar " +
				v.registrar.Name
		}
	case ledger.Drained:
		phase, healthy.State, healthy.Reason = v1alpha1.PhaseDrained, v1alpha1.StepNotStarted, v1alpha1.ReasonDrained
		healthy.Message = "it takes no traffic, and stays registered"
	default:
		phase, healthy.State = v1alpha1.PhaseDeregistering, v1alpha1.StepNotStarted
		registered.State, registered.Reason, registered.Message = v1alpha1.StepLeaving, b.Leaving, "it is being removed"
	}
	return phase, registered, healthy
}

func (v view) whyNotDraining(b *v1alpha1.BackendRecord) (v1alpha1.Reason, string) {
	switch {
	case v.registrar.Suspended():
		return v1alpha1.ReasonSuspended, "it stays while the registrar is suspended"
	case b.Held != "":
		return b.Held, "its drain is held: see kubectl describe lbregistrar " + v.registrar.Name
	}
	return v1alpha1.ReasonProgressing, "it is about to drain"
}
