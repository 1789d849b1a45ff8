package plan

import (
	"cmp"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/target"
)

// decision is the result of classify for one row.
type decision struct {
	intent    intent
	reason    target.Reason
	cause     string
	nextOwner string
}

// classify gives each row one intent with its reason, and notes both in the next record.
func classify(s *backendSet, rows []row) []row {
	return mapRows(rows, func(r *row) {
		if s.claims(r) {
			r.node = r.desired.Node
			r.bind(s)
		} else {
			r.node = s.Cluster.Machine(r.next.Node, r.next.NodeUID)
		}
		d := decide(s, r)
		r.intent, r.reason, r.cause, r.nextOwner = d.intent, d.reason, d.cause, d.nextOwner
		switch d.intent {
		case intentAdd, intentKeep, intentUnknown, intentUnmanaged:
			r.markStaying(s)
		case intentDrain, intentRemoveNow, intentHandOver:
			r.markLeaving(s)
		case intentRestore, intentForget, intentIgnore:
		}
	})
}

// claims reports whether the backend is desired, and no older registrar wants it too.
func (s *backendSet) claims(r *row) bool {
	if r.desired == nil {
		return false
	}
	other := s.others.claimant(r.address)
	return other == nil || !other.older
}

func decide(s *backendSet, r *row) decision {
	switch {
	case s.claims(r) && r.observed == nil:
		return decideAddition(s, r)
	case s.claims(r):
		return decision{intent: intentKeep, cause: s.latestCause(r.node.Cause, r.desired.Port.Cause)}
	case r.observed == nil && lostInReload(s, r):
		return decision{intent: intentRestore, reason: target.Because(v1alpha1.ReasonDrift,
			"it went missing from the set while it had to stay")}
	case r.observed == nil:
		return decision{intent: intentForget}
	case r.recorded == nil && (s.others.claimant(r.address) != nil || s.others.owned[r.address]):
		return decision{intent: intentIgnore}
	}
	if owner := s.others.nextOwner(r.address, r.node); owner != nil {
		return decideHandOver(s, r, owner)
	}
	if r.next.NodeUID == "" {
		return decideUnmanaged(s, r)
	}
	return decideUndesired(s, r)
}

func decideAddition(s *backendSet, r *row) decision {
	if r.next.Since != nil {
		return decision{intent: intentAdd, reason: target.Because(v1alpha1.ReasonDrift,
			"it went missing from the set, and lbreg did not remove it")}
	}
	return decision{
		intent: intentAdd, cause: s.latestCause(r.node.Cause, r.desired.Port.Cause),
		reason: target.Because(v1alpha1.ReasonNodeJoined, "the node is selected and ready"),
	}
}

// lostInReload reports whether the balancer dropped a backend that is not desired but had
// to stay. If it were not restored, a reload would do what a safeguard had refused to do.
func lostInReload(s *backendSet, r *row) bool {
	if !s.Observed.Capabilities.RevertsOnReload || !s.observed.exists || s.Registrar.Deleting {
		return false
	}
	if r.node == nil || r.recorded.DrainStart != nil || r.recorded.Refusal != nil {
		return false
	}
	if addressChange(s, r).Code != "" || s.others.claimant(r.address) != nil {
		return false
	}
	why, _ := whyUndesired(s, r)
	return r.recorded.Held != "" || why.Code == "" && r.recorded.Since != nil
}

// decideHandOver keeps a backend until its next owner has recorded it, or a node
// deleted in between would leak. A registrar that is being deleted waits only
// for a next owner that has yet to choose its subset.
func decideHandOver(s *backendSet, r *row, owner *claim) decision {
	// An owner that only may want it does not count, or two such would each drop it for the other.
	recorded := s.others.owned[r.address] && owner.Targets[r.address] != nil
	handedOver := recorded || s.Registrar.Deleting && !owner.takesSubset()
	if handedOver && !r.drainIsOurs() && !r.outcomeUnknown() {
		return decision{intent: intentIgnore}
	}
	return decision{intent: intentHandOver, nextOwner: owner.registrar, reason: target.Because(
		cmp.Or(r.next.Leaving, v1alpha1.ReasonNotSelected), "this registrar no longer wants it")}
}

func decideUnmanaged(s *backendSet, r *row) decision {
	exclusive := s.Registrar.Spec.Ownership == v1alpha1.Exclusive && s.active()
	if exclusive && !s.desired.Ports.MayBeUnknown(r.address.Port()) {
		return decision{intent: intentDrain, reason: target.Because(v1alpha1.ReasonStranger,
			"the backend matches no selected node, and spec.ownership is Exclusive")}
	}
	return decision{intent: intentUnmanaged, reason: target.Because(v1alpha1.ReasonStranger, "lbreg does not manage it")}
}

// decideUndesired is for one of our backends that is in the set, and is not desired.
func decideUndesired(s *backendSet, r *row) decision {
	if r.node == nil {
		return decision{
			intent: intentRemoveNow, cause: s.Cluster.Departed[r.next.NodeUID],
			reason: target.Because(v1alpha1.ReasonNodeGone, "the Node was deleted"),
		}
	}
	if why := addressChange(s, r); why.Code != "" {
		return decision{intent: intentRemoveNow, reason: why, cause: r.node.Cause}
	}
	why, cause := whyUndesired(s, r)
	if why.Code == "" {
		return decision{intent: intentUnknown, reason: whatIsUnknown(s, r.node)}
	}
	if target.DependsOnSpec(why.Code, r.node) {
		cause = s.latestCause(cause)
	}
	return decision{intent: intentDrain, reason: why, cause: cause}
}

// addressChange is set if the backend's node now has another address. A node with no address is unknown.
func addressChange(s *backendSet, r *row) target.Reason {
	addr, _ := s.rules.Address(r.node, s.observed.Family)
	if addr.IsValid() && addr.Is4() == r.address.Addr().Is4() && !target.HasAddress(r.node, r.address.Addr()) {
		return target.Because(v1alpha1.ReasonAddressChanged, "the Node's address is now %s", addr)
	}
	return target.Reason{}
}

// whyUndesired says why the backend of an existing node is not desired. It is empty if that is unknown.
func whyUndesired(s *backendSet, r *row) (why target.Reason, cause string) {
	switch {
	case s.Registrar.Deleting:
		return target.Because(v1alpha1.ReasonRegistrarDeleted,
			"the registrar is being deleted, and deletionPolicy is Deregister"), s.registrarCause()
	case !s.named:
		return target.Because(v1alpha1.ReasonSetRetired,
			"the spec no longer names this set, and deletionPolicy is Deregister"), s.registrarCause()
	}
	skipped := s.desired.Skipped[r.node.UID]
	switch why := cmp.Or(s.rules.DrainReason(r.node), skipped); why.Code {
	case v1alpha1.ReasonNoAddress:
		return target.Reason{}, ""
	case "", v1alpha1.ReasonNoEndpoint: // That depends on the port.
	default:
		return why, r.node.Cause
	}
	port, known := s.desired.Ports.Find(r.address.Port())
	switch {
	case !s.active() || s.desired.Ports.MayBeUnknown(r.address.Port()):
		return target.Reason{}, ""
	case known && !port.Admits(r.node):
		return port.NoEndpoint(), r.node.Cause
	case skipped.Code == v1alpha1.ReasonNoEndpoint:
		return skipped, r.node.Cause // It has none at its new port either, so nothing replaces it.
	case s.overLimit[r.address] != nil:
		return target.OverCapacity, ""
	}
	for _, port := range s.desired.Ports.Known {
		cause = max(cause, port.Cause)
	}
	why = target.Because(v1alpha1.ReasonReplaced, "the node's port or chosen address has changed")
	return why, cmp.Or(cause, r.node.Cause)
}

func whatIsUnknown(s *backendSet, node *event.Node) target.Reason {
	switch _, noAddress := s.rules.Address(node, s.observed.Family); {
	case noAddress.Code != "":
		return noAddress
	case s.others.lockedBy != "":
		return target.Because(v1alpha1.ReasonConflict, "the set belongs to the registrar %q", s.others.lockedBy)
	case !s.active():
		return target.Because(v1alpha1.ReasonInvalidSpec, "it stays until the registrar's spec is fixed")
	}
	return target.Because(v1alpha1.ReasonServiceUnavailable, "it stays until the Service's port is known")
}

// bind makes the backend the node's. It inherits nothing from a former machine at the address.
func (r *row) bind(s *backendSet) {
	next := &r.next
	if next.NodeUID != r.node.UID {
		next.Suspect, next.Refusal, next.Since = false, nil, nil
		if next.Registered {
			next.Since = s.stamp()
		}
	}
	next.Node, next.NodeUID = r.node.Name, r.node.UID
}

// markStaying clears every trace of leaving. The drain's start stays until a read
// shows the flag gone, so that the backend does not count as serving too soon.
func (r *row) markStaying(s *backendSet) {
	next := &r.next
	if next.Leaving != "" && next.Registered {
		next.Since = s.stamp()
	}
	next.Leaving, next.Cause, next.Held, next.Drained = "", "", "", false
	if !r.drainIsOurs() {
		next.DrainStart = nil
	}
}

// markLeaving records the reason and its cause when they first apply. Later
// events about the node are not why it left.
func (r *row) markLeaving(s *backendSet) {
	next := &r.next
	if next.Leaving == "" {
		// A drain that was being cancelled starts again, since its flag may have been off.
		next.Since, next.DrainStart = s.stamp(), nil
	}
	if next.Leaving != r.reason.Code {
		next.Leaving, next.Cause = r.reason.Code, r.cause
	}
	next.Held, r.cause = "", next.Cause
}
