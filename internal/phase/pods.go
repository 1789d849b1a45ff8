package phase

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
)

// progressOfPods describes a node that is no backend itself, by its pods. It is as far as the furthest that stays.
func (v view) progressOfPods() Progress {
	done := func(phase v1alpha1.Phase) v1alpha1.Step { return v1alpha1.Step{Phase: phase, State: v1alpha1.StepDone} }
	p := Progress{Wanted: slices.ContainsFunc(v.backends, func(b *v1alpha1.BackendRecord) bool { return b.Leaving == "" })}
	p.Name = v.registrar.Name
	p.Steps = []v1alpha1.Step{
		done(v1alpha1.PhaseSelected), done(v1alpha1.PhaseReady),
		done(v1alpha1.PhaseRegistered), done(v1alpha1.PhaseHealthy),
	}
	serves := func(b *v1alpha1.BackendRecord) bool { return ledger.StateOf(b) == ledger.Serving }
	isGood := func(b *v1alpha1.BackendRecord) bool { return serves(b) && ledger.Good(v.Spec, b) }

	switch outdated := v.outdated(); {
	case !p.Wanted:
		p.Steps[0] = v.selectedStep(target.Because(v.backends[0].Leaving, "the pods on the node are leaving"))
		p.Phase, p.Steps[2], p.Steps[3] = v.leaving()
	case !slices.ContainsFunc(v.backends, serves):
		p.Phase, p.Steps[3].State = v1alpha1.PhaseReady, v1alpha1.StepNotStarted
		p.Steps[2] = step(v1alpha1.PhaseRegistered, v1alpha1.StepWaiting,
			target.Because(v1alpha1.ReasonProgressing, "the pods on the node are being added"))
	case outdated != "":
		p.Phase, p.Steps[3] = v1alpha1.PhaseRegistered, step(v1alpha1.PhaseHealthy, v1alpha1.StepUnknown,
			target.Because(outdated, "the health of the pods on the node is unknown, since a balancer is not being read"))
	case !slices.ContainsFunc(v.backends, isGood):
		p.Phase, p.Steps[3] = v1alpha1.PhaseRegistered, step(v1alpha1.PhaseHealthy, v1alpha1.StepWaiting,
			target.Because(v1alpha1.ReasonUnhealthy, "no pod on the node is healthy: see lbreg status"))
	default:
		p.Phase = v1alpha1.PhaseHealthy
	}
	return p
}

// outdated says why one of the registrar's balancers is not being read, or returns "".
func (v view) outdated() (reason v1alpha1.Reason) {
	for _, id := range v.Spec.BalancerIDs() {
		reason = cmp.Or(reason, ledger.Outdated(v.registrar, ledger.FindBalancer(v.registrar, id)))
	}
	return reason
}
