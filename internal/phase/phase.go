// Package phase computes a node's phases from the snapshot and the ledger. They
// are for people to read. The planner does not use them.
package phase

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/target"
)

// Progress is how far one node has come in one registrar.
type Progress struct {
	v1alpha1.NodeProgress
	// Wanted means that the node is in the registrar's sets, or joining them.
	Wanted bool
	// ChangesAt is when a step changes without any change in the cluster, or zero.
	ChangesAt time.Time
}

// view is one node as one registrar sees it.
type view struct {
	*target.Rules
	registrar *v1alpha1.LBRegistrar
	// node is nil if it is gone.
	node     *event.Node
	backends []*v1alpha1.BackendRecord
}

// Of returns a node's progress in a registrar. The steps have no Since. It
// reports false if the registrar neither selects the node nor has a backend for it.
func Of(
	r *v1alpha1.LBRegistrar, cluster *snapshot.Snapshot, name string, uid types.UID, now time.Time,
) (Progress, bool) {
	v := view{Rules: target.NewRules(&r.Spec, cluster), registrar: r, node: cluster.Machine(name, uid)}
	pods := v
	for _, b := range r.Ledger.Backends() {
		switch {
		case b.NodeUID != uid:
		case b.Pod != "":
			pods.backends = append(pods.backends, b)
		default:
			v.backends = append(v.backends, b)
		}
	}
	p, ok := v.progress(now)
	if len(pods.backends) > 0 && len(v.backends) == 0 && !p.Wanted {
		return pods.progressOfPods(), true
	}
	return p, ok
}

// progress is that of the node as a backend.
func (v view) progress(now time.Time) (Progress, bool) {
	r := v.registrar
	addsNodes := v.Invalid == nil && !r.Spec.DryRun && r.DeletionTimestamp == nil && len(v.nodeSources()) > 0
	if selects := addsNodes && v.node != nil && v.Selects(v.node); !selects && len(v.backends) == 0 {
		return Progress{}, false
	}

	unselected := v.unselected()
	var ready target.Readiness
	if v.node != nil {
		ready = v.Readiness(v.node, now)
	}
	leave := cmp.Or(unselected, ready.MustDrain)
	if slices.ContainsFunc(v.backends,
		func(b *v1alpha1.BackendRecord) bool { return v.StillUnready(b.Leaving, ready) }) {
		leave = cmp.Or(leave, ready.CannotJoin)
	}

	p := Progress{Wanted: leave.Code == "" || unselected.Code == v1alpha1.ReasonNoAddress, ChangesAt: ready.ChangesAt}
	p.Name = r.Name
	p.Steps = []v1alpha1.Step{v.selectedStep(unselected), v.readyStep(ready), {}, {}}
	if !p.Wanted && len(v.backends) > 0 {
		p.Phase, p.Steps[2], p.Steps[3] = v.leaving()
		return p, true
	}
	p.Steps[2], p.Steps[3] = v.joining(unselected.Code == "" && ready.CannotJoin.Code == "")
	p.Phase = v1alpha1.PhaseClean
	for _, step := range p.Steps {
		// A registered node stays registered, whatever an earlier step now says.
		reachable := step.Phase != v1alpha1.PhaseHealthy || p.Phase == v1alpha1.PhaseRegistered
		if passed(step) && reachable && unselected.Code == "" {
			p.Phase = step.Phase
		}
	}
	return p, true
}

// Unread reports whether the registrar has yet to read one of its balancers.
func Unread(r *v1alpha1.LBRegistrar) bool {
	return slices.ContainsFunc(r.Spec.BalancerIDs(), func(id string) bool { return len(ledger.FindBalancer(r, id).Sets) == 0 })
}

func passed(step v1alpha1.Step) bool {
	return step.State == v1alpha1.StepDone || step.State == v1alpha1.StepSkipped
}

func step(phase v1alpha1.Phase, state v1alpha1.StepState, why target.Reason) v1alpha1.Step {
	return v1alpha1.Step{Phase: phase, State: state, Reason: why.Code, Message: why.Message}
}

// unselected says what keeps the node out of every set, apart from readiness.
func (v view) unselected() target.Reason {
	switch {
	case v.node == nil:
		return target.Because(v1alpha1.ReasonNodeGone, "the Node was deleted")
	case v.registrar.DeletionTimestamp != nil:
		return target.Because(v1alpha1.ReasonRegistrarDeleted, "the registrar is being deleted")
	}
	if why := v.DrainReason(v.node); why.Code != "" {
		return why
	}
	if _, why := v.Address(v.node, ""); why.Code != "" && len(v.backends) == 0 {
		return why
	}
	fits := func(b *v1alpha1.BackendRecord) bool { return b.Leaving != v1alpha1.ReasonOverCapacity }
	if len(v.backends) > 0 && !slices.ContainsFunc(v.backends, fits) {
		return target.OverCapacity
	}
	why := target.Because(v1alpha1.ReasonTargetTypeChanged, "the registrar now registers pods in place of nodes")
	for _, source := range v.nodeSources() {
		port, err := v.Port(source, v.protocolOf(source.Set))
		if err != nil || port.Admits(v.node) {
			return target.Reason{}
		}
		why = port.WhyNot(v.node)
	}
	return why
}

func (v view) selectedStep(why target.Reason) v1alpha1.Step {
	switch {
	case why.Code == "":
		return step(v1alpha1.PhaseSelected, v1alpha1.StepDone, why)
	case why.Code == v1alpha1.ReasonNoAddress:
		return step(v1alpha1.PhaseSelected, v1alpha1.StepWaiting, why)
	case len(v.backends) > 0:
		return step(v1alpha1.PhaseSelected, v1alpha1.StepLeaving, why)
	}
	return step(v1alpha1.PhaseSelected, v1alpha1.StepNotStarted, why)
}

func (v view) readyStep(ready target.Readiness) v1alpha1.Step {
	state := v1alpha1.StepWaiting
	switch code := ready.CannotJoin.Code; {
	case v.node == nil:
		state = v1alpha1.StepNotStarted
	case v.Spec.Skips(v1alpha1.PhaseReady):
		state = v1alpha1.StepSkipped
	case code == "":
		state = v1alpha1.StepDone
	case code == v1alpha1.ReasonGateFailed:
		state = v1alpha1.StepFailed
	case code == v1alpha1.ReasonGateUnknown:
		state = v1alpha1.StepUnknown
	}
	return step(v1alpha1.PhaseReady, state, ready.CannotJoin)
}

// protocolOf returns the protocol that the balancers report for a set, if they do.
func (v view) protocolOf(name string) string {
	for _, id := range v.Spec.BalancerIDs() {
		if set := ledger.FindSet(ledger.FindBalancer(v.registrar, id), name); set != nil {
			return set.Protocol
		}
	}
	return ""
}

// nodeSources includes a source of pods for as long as nodes stay at its node port.
func (v view) nodeSources() []v1alpha1.Source {
	return slices.DeleteFunc(v.Spec.Sources(), func(source v1alpha1.Source) bool {
		return source.TargetsPods() && !v.keepsNodes(source)
	})
}

func (v view) keepsNodes(source v1alpha1.Source) bool {
	port, err := v.Port(source, v.protocolOf(source.Set))
	for set, b := range v.registrar.Ledger.Backends() {
		if err == nil && set == source.Set && b.Pod == "" && b.Leaving == "" && b.AddrPort().Port() == port.Number {
			return true
		}
	}
	return false
}
