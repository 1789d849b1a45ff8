package plan

import (
	"cmp"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// leaver is a backend that should drain, then leave.
type leaver struct {
	*backend
	why verdict
	// node is nil for a stranger.
	node *event.Node
}

// request is the operator's, or the zero value.
func (l leaver) request() v1alpha1.DrainRequest {
	if l.node == nil || l.node.Drain == nil {
		return v1alpha1.DrainRequest{}
	}
	return *l.node.Drain
}

// evictsStrangers reports whether a backend that nobody owns should leave.
func (s *setPlanner) evictsStrangers(b *backend) bool {
	return s.Registrar.Spec.Ownership == v1alpha1.Exclusive && s.active() && !s.demand.mayWant(b.address) && s.takeLedgerRoom(b)
}

// dismiss deals with a backend that is there and not wanted, or returns it if
// its reason is soft and so has the safeguards to pass.
func (s *setPlanner) dismiss(b *backend) (l leaver, soft bool) {
	if heir := s.heir(b); heir != nil {
		s.handOver(b, heir)
		return leaver{}, false
	}
	if b.record.NodeUID == "" {
		return s.dismissStranger(b)
	}
	node := s.Cluster.Machine(b.record.Node, b.record.NodeUID)
	if node == nil {
		s.removeAtOnce(b, verdict{v1alpha1.ReasonNodeGone, "the Node was deleted"}, s.Cluster.Departed[b.record.NodeUID])
		return leaver{}, false
	}
	if why := s.movedAway(b, node); why.reason != "" {
		s.removeAtOnce(b, why, node.Cause)
		return leaver{}, false
	}

	why, cause := s.softReason(b, node)
	if why.reason == "" {
		b.undecided = true
		_, noAddress := s.rules.address(node, s.observed.Family)
		s.leaveAlone(b, cmp.Or(noAddress, s.whyUndecided()))
		return leaver{}, false
	}
	l = leaver{backend: b, why: why, node: node}
	if displaceable(l) {
		cause = s.latestCause(cause)
	}
	s.markLeaving(b, why, cause)
	return l, true
}

// movedAway objects to a backend whose node has another address. None at all is unknown.
func (s *setPlanner) movedAway(b *backend, node *event.Node) verdict {
	addr, _ := s.rules.address(node, s.observed.Family)
	if addr.IsValid() && addr.Is4() == b.address.Addr().Is4() && !hasAddress(node, b.address.Addr()) {
		return because(v1alpha1.ReasonAddressChanged, "the Node's address is now %s", addr)
	}
	return verdict{}
}

func (s *setPlanner) whyUndecided() verdict {
	switch {
	case s.rivals.lockedBy != "":
		return because(v1alpha1.ReasonConflict, "the set belongs to the registrar %q", s.rivals.lockedBy)
	case !s.active():
		return verdict{v1alpha1.ReasonInvalidSpec, "whether it is wanted is unknown until the spec is fixed"}
	}
	return verdict{v1alpha1.ReasonServiceUnavailable, "whether it is wanted is unknown without the Service"}
}

func (s *setPlanner) dismissStranger(b *backend) (l leaver, soft bool) {
	if b.owned && !s.evictsStrangers(b) {
		// It was leaving a set that is no longer ours alone: put it back, then let go.
		if b.drainIsOurs() || b.inDoubt() {
			s.leaveAlone(b, verdict{v1alpha1.ReasonStranger, "it is not ours"})
		}
		s.result.NotOurs = append(s.result.NotOurs, b.record.Address)
		return leaver{}, false
	}
	why := verdict{v1alpha1.ReasonStranger, "it is no wanted node, and ownership is Exclusive"}
	s.markLeaving(b, why, "")
	return leaver{backend: b, why: why}, true
}

// softReason is why a live node's backend is not wanted. It is empty if that is unknown.
func (s *setPlanner) softReason(b *backend, node *event.Node) (why verdict, cause string) {
	switch {
	case s.Registrar.Deleting:
		return verdict{v1alpha1.ReasonRegistrarDeleted, "the registrar is being deleted, and deletionPolicy is Deregister"}, s.registrarCause()
	case !s.named:
		return verdict{v1alpha1.ReasonSetRetired, "the spec no longer names this set, and deletionPolicy is Deregister"}, s.registrarCause()
	}
	switch why := cmp.Or(s.rules.dismissal(node), s.demand.skipped[node.UID]); why.reason {
	case v1alpha1.ReasonNoAddress:
		return verdict{}, ""
	case "", v1alpha1.ReasonNoEndpoint: // That depends on the port.
	default:
		return why, node.Cause
	}
	port, known := s.demand.port(b.address.Port())
	switch {
	case !s.active() || s.demand.mayWant(b.address):
		return verdict{}, ""
	case known && !port.admits(node):
		return noEndpoint(port), node.Cause
	case s.demand.skipped[node.UID].reason == v1alpha1.ReasonNoEndpoint:
		return s.demand.skipped[node.UID], node.Cause // at its new port, so nothing replaces it
	case s.passedOver[b.address] != nil:
		return overCapacity, ""
	}
	for _, port := range s.demand.ports {
		cause = max(cause, port.cause)
	}
	return verdict{v1alpha1.ReasonReplaced, "the node's port or chosen address has changed"}, cmp.Or(cause, node.Cause)
}

// markLeaving notes the reason and its cause when they first apply: later
// events about the node are not why it left.
func (s *setPlanner) markLeaving(b *backend, why verdict, cause string) {
	r := &b.record
	if r.Leaving == "" {
		// A drain that was being cancelled starts afresh, since its flag may have been off.
		r.Since, r.DrainStart = s.stamp(), nil
	}
	if r.Leaving != why.reason {
		r.Leaving, r.Cause = why.reason, cause
	}
	r.Held = ""
}

func (s *setPlanner) removeAtOnce(b *backend, why verdict, cause string) {
	s.markLeaving(b, why, cause)
	s.change(b, v1alpha1.ActionRemove, why, b.record.Cause, nil)
	s.remember(b)
}

// leaveAlone keeps a backend that there is no known reason to remove.
func (s *setPlanner) leaveAlone(b *backend, why verdict) {
	if !s.undrain(b, drainCancelled) {
		s.result.Kept = append(s.result.Kept, b.note(why))
	}
	s.stay(b)
	if !passes(&s.Registrar.Spec, b.seen.Health) {
		s.poll(b.record.Since.Time)
	}
	s.remember(b)
}
