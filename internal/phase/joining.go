package phase

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// joining gives the steps Registered and Healthy of a node that is not leaving.
func (v view) joining(mayJoin bool) (registered, healthy v1alpha1.Step) {
	unchecked := v1alpha1.Step{Phase: v1alpha1.PhaseHealthy, State: v1alpha1.StepNotStarted}
	if !mayJoin && len(v.backends) == 0 {
		return v1alpha1.Step{Phase: v1alpha1.PhaseRegistered, State: v1alpha1.StepNotStarted}, unchecked
	}
	healthy = v1alpha1.Step{Phase: v1alpha1.PhaseHealthy, State: v1alpha1.StepDone}
	if v.Spec.Skips(v1alpha1.PhaseHealthy) {
		healthy.State = v1alpha1.StepSkipped
	}
	for _, id := range v.Spec.BalancerIDs() {
		record := ledger.FindBalancer(v.registrar, id)
		for _, source := range v.nodeSources() {
			port, err := v.Port(source, v.protocolOf(source.Set))
			if err == nil && !port.Admits(v.node) {
				continue
			}
			b := v.backendAt(record, source.Set, port.Number)
			if ledger.StateOf(b) != ledger.Serving {
				return v.unregistered(record, source.Set, b, err), unchecked
			}
			if reason := ledger.Outdated(v.registrar, record); reason != "" && passed(healthy) {
				healthy = step(v1alpha1.PhaseHealthy, v1alpha1.StepUnknown, target.Because(reason,
					"its health is unknown, since %s is not being read", v.Spec.BalancerName(id)))
			}
			if !ledger.Good(v.Spec, b) && passed(healthy) {
				healthy = unhealthy(source.Set, b)
			}
		}
	}
	return v1alpha1.Step{Phase: v1alpha1.PhaseRegistered, State: v1alpha1.StepDone}, healthy
}

// backendAt finds the node's backend at a port, or at any port if that is 0. It skips one that is leaving.
func (v view) backendAt(record *v1alpha1.BalancerRecord, set string, port uint16) *v1alpha1.BackendRecord {
	for name, b := range record.Backends() {
		if b.OwnerUID() == v.node.UID && name == set && b.Leaving == "" && (port == 0 || b.AddrPort().Port() == port) {
			return b
		}
	}
	return nil
}

func (v view) unregistered(
	record *v1alpha1.BalancerRecord, set string, b *v1alpha1.BackendRecord, unknownPort error,
) v1alpha1.Step {
	state, why := v1alpha1.StepWaiting, target.Because(v1alpha1.ReasonProgressing, "it is being added to set %q", set)
	notice := slices.IndexFunc(record.Notices, ledger.IsFailure)
	switch {
	case v.registrar.Suspended():
		why = target.Because(v1alpha1.ReasonSuspended, "the registrar is suspended")
	case b != nil && b.Refusal != nil:
		state = v1alpha1.StepFailed
		why = target.Because(v1alpha1.ReasonRefused, "the balancer refused it: %s", b.Refusal.Message)
	case unknownPort != nil:
		state, why = v1alpha1.StepUnknown, target.Because(v1alpha1.ReasonServiceUnavailable, "%v", unknownPort)
	case record.Failure != nil && record.Failure.Reason != v1alpha1.ReasonRefused:
		state = v1alpha1.StepUnknown
		why = target.Because(record.Failure.Reason,
			"the registrar cannot sync: see kubectl describe lbregistrar %s", v.registrar.Name)
	case notice >= 0:
		why = target.Reason{Code: record.Notices[notice].Reason, Message: record.Notices[notice].Message}
	case b == nil && v.sharesAddress(record, set):
		why = target.Because(v1alpha1.ReasonDuplicateAddress,
			"another Node has the same address, and the backend in set %q is that Node's", set)
	case b == nil && v.isFlapping(record, set):
		why = target.Because(v1alpha1.ReasonFlapping, "its return to set %q is delayed, after repeated drains", set)
	case b == nil && ledger.IsFull(v.Spec, ledger.FindSet(record, set)):
		state, why = v1alpha1.StepNotStarted, target.OverCapacity
	}
	return step(v1alpha1.PhaseRegistered, state, why)
}

func (v view) sharesAddress(record *v1alpha1.BalancerRecord, name string) bool {
	set := ledger.FindSet(record, name)
	atItsAddress := func(b v1alpha1.BackendRecord) bool {
		return b.NodeUID != v.node.UID && b.Leaving == "" && target.HasAddress(v.node, b.AddrPort().Addr())
	}
	return set != nil && ledger.HasNotice(record, v1alpha1.ReasonDuplicateAddress) &&
		slices.ContainsFunc(set.Backends, atItsAddress)
}

func (v view) isFlapping(record *v1alpha1.BalancerRecord, name string) bool {
	set := ledger.FindSet(record, name)
	return set != nil && ledger.HasNotice(record, v1alpha1.ReasonFlapping) &&
		slices.ContainsFunc(set.Flaps, func(f v1alpha1.Flap) bool { return f.NodeUID == v.node.UID && f.Count > 1 })
}

func unhealthy(set string, b *v1alpha1.BackendRecord) v1alpha1.Step {
	state := v1alpha1.StepWaiting
	why := target.Because(v1alpha1.ReasonUnhealthy, "%s fails the health check of set %q", b.Address, set)
	switch {
	case b.Standby:
		why = target.Because(v1alpha1.ReasonStandby,
			"someone set %s draining, offline, as a backup or to weight 0 in set %q", b.Address, set)
	case b.DrainStart != nil:
		why = target.Because(v1alpha1.ReasonDrainCancelled,
			"the drain flag of %s in set %q is being cleared", b.Address, set)
	case provider.Health(b.Health) == provider.HealthUnknown:
		state = v1alpha1.StepUnknown
		why = target.Because(v1alpha1.ReasonHealthUnknown,
			"the balancer has not reported the health of %s in set %q", b.Address, set)
	}
	return step(v1alpha1.PhaseHealthy, state, why)
}
