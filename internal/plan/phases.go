package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// Standing is how far one node has come in one registrar. Its phases are
// labels on the facts that plans are made from, not a second state machine.
type Standing struct {
	v1alpha1.NodeProgress
	// Wanted means that the node is on its way in, or in.
	Wanted bool
	// ChangesAt is when a step changes with nothing but time, or zero.
	ChangesAt time.Time
}

// StandingOf labels a node's place in a registrar. The steps have no Since. It
// reports false if the registrar neither selects nor holds the node.
func StandingOf(r *v1alpha1.LBRegistrar, cluster *snapshot.Snapshot, name string, uid types.UID, now time.Time) (Standing, bool) {
	rules := newRules(&r.Spec, cluster)
	l := labeller{rules: rules, registrar: r, node: cluster.Machine(name, uid)}
	for _, b := range r.Status.Ledger.Backends() {
		if b.NodeUID == uid {
			l.backends = append(l.backends, b)
		}
	}
	if len(l.backends) == 0 && (l.node == nil || rules.invalid != nil || !rules.selects(l.node) || r.Spec.DryRun || r.DeletionTimestamp != nil) {
		return Standing{}, false
	}

	selected := l.selected()
	var ready readiness
	if l.node != nil {
		ready = rules.readiness(l.node, now)
	}
	leave := cmp.Or(selected, ready.leave)
	if i := slices.IndexFunc(l.backends, func(b *v1alpha1.BackendRecord) bool { return rules.stillUnready(b.Leaving, ready) }); i >= 0 {
		leave = cmp.Or(leave, ready.verdict)
	}

	s := Standing{Wanted: leave.reason == "" || selected.reason == v1alpha1.ReasonNoAddress, ChangesAt: ready.until}
	s.Name = r.Name
	s.Steps = []v1alpha1.Step{l.selectedStep(selected), l.readyStep(ready), {}, {}}
	if !s.Wanted && len(l.backends) > 0 {
		s.Phase, s.Steps[2], s.Steps[3] = l.leaving()
		return s, true
	}
	s.Steps[2], s.Steps[3] = l.joining(selected.reason == "" && ready.reason == "")
	s.Phase = v1alpha1.PhaseClean
	for _, step := range s.Steps {
		// A node that is in stays in, whatever an earlier phase now says.
		if passed(step) && selected.reason == "" && (step.Phase != v1alpha1.PhaseHealthy || s.Phase == v1alpha1.PhaseRegistered) {
			s.Phase = step.Phase
		}
	}
	return s, true
}

// Unread reports whether the registrar has yet to read one of its balancers, and so to learn what is there.
func Unread(r *v1alpha1.LBRegistrar) bool {
	return slices.ContainsFunc(r.Spec.BalancerIDs(), func(id string) bool { return len(recordOf(r, id).Sets) == 0 })
}

// passed reports whether a step holds nothing up.
func passed(step v1alpha1.Step) bool {
	return step.State == v1alpha1.StepDone || step.State == v1alpha1.StepSkipped
}

type labeller struct {
	*rules
	registrar *v1alpha1.LBRegistrar
	// node is nil if it is gone.
	node     *event.Node
	backends []*v1alpha1.BackendRecord
}

func step(phase v1alpha1.Phase, state v1alpha1.StepState, why verdict) v1alpha1.Step {
	return v1alpha1.Step{Phase: phase, State: state, Reason: why.reason, Message: why.message}
}

// selected is what keeps the node out of every set, readiness aside.
func (l labeller) selected() verdict {
	switch {
	case l.node == nil:
		return verdict{v1alpha1.ReasonNodeGone, "the Node was deleted"}
	case l.registrar.DeletionTimestamp != nil:
		return verdict{v1alpha1.ReasonRegistrarDeleted, "the registrar is being deleted"}
	}
	if why := l.dismissal(l.node); why.reason != "" {
		return why
	}
	if _, why := l.address(l.node, ""); why.reason != "" && len(l.backends) == 0 {
		return why
	}
	var why verdict
	for _, source := range l.spec.Sources() {
		port, err := l.resolve(source)
		if err != nil || port.admits(l.node) {
			why = verdict{}
			break
		}
		why = noEndpoint(port)
	}
	if len(l.backends) > 0 && !slices.ContainsFunc(l.backends, func(b *v1alpha1.BackendRecord) bool { return b.Leaving != v1alpha1.ReasonOverCapacity }) {
		return overCapacity
	}
	return why
}

func (l labeller) selectedStep(why verdict) v1alpha1.Step {
	switch {
	case why.reason == "":
		return step(v1alpha1.PhaseSelected, v1alpha1.StepDone, why)
	case why.reason == v1alpha1.ReasonNoAddress:
		return step(v1alpha1.PhaseSelected, v1alpha1.StepWaiting, why)
	case len(l.backends) > 0:
		return step(v1alpha1.PhaseSelected, v1alpha1.StepLeaving, why)
	}
	return step(v1alpha1.PhaseSelected, v1alpha1.StepNotStarted, why)
}

func (l labeller) readyStep(ready readiness) v1alpha1.Step {
	state := v1alpha1.StepWaiting
	switch {
	case l.node == nil:
		state = v1alpha1.StepNotStarted
	case l.spec.Skips(v1alpha1.PhaseReady):
		state = v1alpha1.StepSkipped
	case ready.reason == "":
		state = v1alpha1.StepDone
	case ready.reason == v1alpha1.ReasonGateFailed:
		state = v1alpha1.StepFailed
	case ready.reason == v1alpha1.ReasonGateUnknown:
		state = v1alpha1.StepUnknown
	}
	return step(v1alpha1.PhaseReady, state, ready.verdict)
}

// joining gives the steps Registered and Healthy of a node that is not leaving.
func (l labeller) joining(mayJoin bool) (registered, healthy v1alpha1.Step) {
	healthy = step(v1alpha1.PhaseHealthy, v1alpha1.StepNotStarted, verdict{})
	if !mayJoin && len(l.backends) == 0 {
		return step(v1alpha1.PhaseRegistered, v1alpha1.StepNotStarted, verdict{}), healthy
	}
	healthy.State = v1alpha1.StepDone
	if l.spec.Skips(v1alpha1.PhaseHealthy) {
		healthy.State = v1alpha1.StepSkipped
	}
	for _, id := range l.spec.BalancerIDs() {
		record := recordOf(l.registrar, id)
		for _, source := range l.spec.Sources() {
			port, err := l.resolve(source)
			if err == nil && !port.admits(l.node) {
				continue
			}
			b := l.backendFor(record, source.Set, port)
			if b == nil || !b.Registered {
				return l.unregistered(record, source.Set, b, err), step(v1alpha1.PhaseHealthy, v1alpha1.StepNotStarted, verdict{})
			}
			if !Good(l.spec, b) && passed(healthy) {
				healthy = unhealthy(source.Set, b)
			}
		}
	}
	return step(v1alpha1.PhaseRegistered, v1alpha1.StepDone, verdict{}), healthy
}

// recordOf does not copy, since it is called for every node.
func recordOf(r *v1alpha1.LBRegistrar, balancer string) *v1alpha1.BalancerRecord {
	if ledger := r.Status.Ledger; ledger != nil {
		if i := slices.IndexFunc(ledger.Balancers, func(b v1alpha1.BalancerRecord) bool { return b.ID == balancer }); i >= 0 {
			return &ledger.Balancers[i]
		}
	}
	return &v1alpha1.BalancerRecord{}
}

// backendFor finds the node's backend at a port, or at any port if that is unknown.
func (l labeller) backendFor(record *v1alpha1.BalancerRecord, set string, p port) *v1alpha1.BackendRecord {
	for name, b := range record.Backends() {
		if b.NodeUID == l.node.UID && name == set && b.Leaving == "" && (p.number == 0 || addressOf(b).Port() == p.number) {
			return b
		}
	}
	return nil
}

func (l labeller) unregistered(record *v1alpha1.BalancerRecord, set string, b *v1alpha1.BackendRecord, unresolved error) v1alpha1.Step {
	state, why := v1alpha1.StepWaiting, because(v1alpha1.ReasonProgressing, "it is on its way into set %q", set)
	notice := slices.IndexFunc(record.Notices, IsFailure)
	switch ours := findSet(record, set); {
	case l.registrar.Suspended():
		why = verdict{v1alpha1.ReasonSuspended, "the registrar is suspended"}
	case b != nil && b.Refusal != nil:
		state, why = v1alpha1.StepFailed, because(v1alpha1.ReasonRefused, "the balancer refused it: %s", b.Refusal.Message)
	case unresolved != nil:
		state, why = v1alpha1.StepUnknown, verdict{v1alpha1.ReasonServiceUnavailable, unresolved.Error()}
	case record.Failure != nil && record.Failure.Reason != v1alpha1.ReasonRefused:
		state, why = v1alpha1.StepUnknown, because(record.Failure.Reason, "the registrar cannot sync: see kubectl describe lbregistrar %s", l.registrar.Name)
	case notice >= 0:
		why = verdict{record.Notices[notice].Reason, record.Notices[notice].Message}
	case b == nil && ours != nil && (int(ours.Wanted) >= maxBackends(l.spec) || HasNotice(record, v1alpha1.ReasonOverCapacity)):
		state, why = v1alpha1.StepNotStarted, overCapacity
	}
	return step(v1alpha1.PhaseRegistered, state, why)
}

func unhealthy(set string, b *v1alpha1.BackendRecord) v1alpha1.Step {
	state, why := v1alpha1.StepWaiting, because(v1alpha1.ReasonUnhealthy, "%s fails the health check of set %q", b.Address, set)
	switch {
	case b.Standby:
		why = because(v1alpha1.ReasonStandby, "someone set %s draining, offline or as a backup in set %q", b.Address, set)
	case b.DrainStart != nil:
		why = because(v1alpha1.ReasonDrainCancelled, "the drain flag of %s in set %q is being cleared", b.Address, set)
	case provider.Health(b.Health) == provider.HealthUnknown:
		state, why = v1alpha1.StepUnknown, because(v1alpha1.ReasonHealthUnknown, "the balancer has no verdict on %s in set %q", b.Address, set)
	}
	return step(v1alpha1.PhaseHealthy, state, why)
}

// leaving labels a node by the backend that is furthest from gone. Leaving runs
// backwards: draining undoes Healthy, and deregistering undoes Registered.
func (l labeller) leaving() (phase v1alpha1.Phase, registered, healthy v1alpha1.Step) {
	b := slices.MinFunc(l.backends, func(a, b *v1alpha1.BackendRecord) int { return stageOf(a) - stageOf(b) })
	registered = step(v1alpha1.PhaseRegistered, v1alpha1.StepDone, verdict{})
	healthy = step(v1alpha1.PhaseHealthy, v1alpha1.StepLeaving, verdict{})
	switch stageOf(b) {
	case stageServing:
		phase, healthy.Reason, healthy.Message = v1alpha1.PhaseRegistered, v1alpha1.ReasonProgressing, "it is about to drain"
		if Good(l.spec, b) {
			phase = v1alpha1.PhaseHealthy
		}
		if l.registrar.Suspended() {
			healthy.Reason, healthy.Message = v1alpha1.ReasonSuspended, "it stays while the registrar is suspended"
		} else if b.Held != "" {
			healthy.Reason, healthy.Message = b.Held, "a safeguard keeps it in: see kubectl describe lbregistrar "+l.registrar.Name
		}
	case stageDraining:
		phase, healthy.Reason = v1alpha1.PhaseDraining, v1alpha1.ReasonDraining
		healthy.Message = "it drains until " + b.DrainStart.Add(l.spec.DrainTimeout()).UTC().Format(time.RFC3339) + " at most"
	case stageDrained:
		phase, healthy.State, healthy.Reason = v1alpha1.PhaseDrained, v1alpha1.StepNotStarted, v1alpha1.ReasonDrained
		healthy.Message = "it takes no traffic, and stays registered"
	default:
		phase, healthy.State = v1alpha1.PhaseDeregistering, v1alpha1.StepNotStarted
		registered = step(v1alpha1.PhaseRegistered, v1alpha1.StepLeaving, verdict{b.Leaving, "it is being removed"})
	}
	return phase, registered, healthy
}

// The stages of a backend's way out.
const (
	stageServing = iota
	stageDraining
	stageRemoving
	stageDrained
)

func stageOf(b *v1alpha1.BackendRecord) int {
	switch {
	case b.Pending == v1alpha1.ActionRemove || !b.Registered || b.Leaving == v1alpha1.ReasonNodeGone:
		return stageRemoving
	case b.Drained:
		return stageDrained
	case b.DrainStart != nil && b.Leaving != "":
		return stageDraining
	}
	return stageServing
}
