package plan

import (
	"cmp"
	"net/netip"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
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
	// A flapping backend waits only while the set can do without it.
	mayDelay := len(s.recorded.Flaps) > 0 && countGood(s, rows) >= max(s.Registrar.Spec.MinSize(), 1)
	return mapRows(rows, func(r *row) {
		r.bind(s)
		d := decide(s, r)
		if mayDelay && s.shouldOwn(r) && s.Now.Before(mayReturnAt(s, r)) {
			d = decision{intent: intentDelay, reason: target.Because(v1alpha1.ReasonFlapping,
				"the %s has left and returned several times in the last minutes, so its return is delayed", r.kind())}
		}
		r.intent, r.reason, r.cause, r.nextOwner = d.intent, d.reason, d.cause, d.nextOwner
		switch d.intent {
		case intentAdd, intentKeep, intentUnknown, intentUnmanaged:
			r.markStaying(s)
		case intentDrain, intentRemoveNow, intentHandOver, intentAwaitOldWorker:
			r.markLeaving(s)
		case intentRestore, intentDelay, intentForget, intentIgnore:
		}
	})
}

func countGood(s *backendSet, rows []row) (good int) {
	for i := range rows {
		if rows[i].desired != nil && rows[i].good(&s.Registrar.Spec) {
			good++
		}
	}
	return good
}

// adopts reports whether an unowned backend belongs to a selected node or pod that must
// drain. It then does not matter whether lbreg or the reason to drain came first.
func (s *backendSet) adopts(r *row) bool {
	owned := s.others.owned[r.address] && s.others.retiring[r.address] == nil
	wanted := r.desired != nil || s.others.claimant(r.address) != nil
	return r.recorded == nil && r.observed != nil && s.unwanted(r.address) != nil && !owned && !wanted
}

// unwanted returns the selected node or pod at the address, if it must drain or is past maxBackends.
func (s *backendSet) unwanted(address netip.AddrPort) *target.Target {
	return cmp.Or(s.overLimit[address], s.desired.Unwanted[address])
}

// shouldOwn reports whether the backend is desired, and no older registrar wants it too.
func (s *backendSet) shouldOwn(r *row) bool {
	if r.desired == nil {
		return false
	}
	other := s.others.claimant(r.address)
	return other == nil || !other.older
}

func decide(s *backendSet, r *row) decision {
	switch {
	case s.shouldOwn(r) && r.observed == nil:
		return decideAddition(s, r)
	case s.shouldOwn(r):
		return decision{intent: intentKeep, cause: s.latestCause(r.node.Cause, r.desired.Cause(), r.desired.Port.Cause)}
	case s.retained():
		return decideRetained(s, r)
	case r.observed == nil:
		return decideAbsent(s, r)
	case r.recorded == nil && !s.adopts(r) && (s.others.claimant(r.address) != nil || s.others.owned[r.address]):
		return decision{intent: intentIgnore}
	}
	if owner := s.others.nextOwner(r); owner != nil {
		return decideHandOver(s, r, owner)
	}
	if r.next.NodeUID == "" {
		return decideUnmanaged(s, r)
	}
	return decideUndesired(s, r)
}

func decideAddition(s *backendSet, r *row) decision {
	if r.next.Since != nil {
		return decision{intent: intentAdd, reason: target.Because(s.drift(),
			"it went missing from the set, and lbreg did not remove it")}
	}
	why, cause := target.Because(v1alpha1.ReasonNodeJoined, "the node is selected and ready"), r.node.Cause
	if r.isPod() {
		why, cause = target.Because(v1alpha1.ReasonPodJoined, "the pod is selected, and its containers are ready"), r.pod.Cause
	}
	return decision{intent: intentAdd, reason: why, cause: s.latestCause(cause, r.desired.Port.Cause)}
}

// decideAbsent is for a backend that is neither desired nor in the set.
func decideAbsent(s *backendSet, r *row) decision {
	if lostInReload(s, r) {
		return decision{intent: intentRestore, reason: target.Because(s.drift(),
			"it went missing from the set while it had to stay")}
	}
	if servedByOldWorker(s, r) && s.others.claimant(r.address) == nil {
		if why, cause := whyUndesired(s, r); why.Code != "" {
			return decision{intent: intentAwaitOldWorker, reason: why, cause: cause}
		}
	}
	return decision{intent: intentForget}
}

// decideRetained is for a set that the registrar leaves as it is. A flag of ours must not
// outlive its record, or the next registrar would take it for a person's and never clear it.
func decideRetained(s *backendSet, r *row) decision {
	if r.observed == nil || !r.next.OwnsDrain && !r.next.OwnsOffline || r.recorded == nil {
		return decision{intent: intentIgnore}
	}
	wanted := s.others.claimant(r.address) != nil
	if (r.next.NodeUID != "" && r.node == nil || s.podIsGone(r)) && !wanted {
		return decideUndesired(s, r)
	}
	// A successor that would drain it too takes the flag over, so that the node gets no traffic in between.
	successor := s.others.first(func(c *claim) bool { return c.syncing && c.Unwanted[r.address] != nil })
	switch {
	case s.others.flagged[r.address]:
		return decision{intent: intentIgnore} // Clearing the flag would only make its other owner set it again.
	case successor == nil || r.next.Leaving == "" || wanted:
		return decision{intent: intentUnmanaged, reason: target.Because(v1alpha1.ReasonSetRetired,
			"this registrar no longer manages the set")}
	}
	return decision{intent: intentHandOver, nextOwner: successor.registrar, reason: target.Because(
		r.next.Leaving, "this registrar no longer manages the set")}
}

// decideHandOver keeps a backend until its next owner has recorded it, or a node
// deleted in between would leak. A registrar that is being deleted waits only
// for a next owner that has yet to choose its subset.
func decideHandOver(s *backendSet, r *row, owner *claim) decision {
	// An owner that only may want it, or is handing it over itself, does not count. Each would drop it for the other.
	recorded := s.others.owned[r.address] && owner.Targets[r.address] != nil && !owner.isHandingOver(r.address)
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
	return decision{
		intent: intentUnmanaged, reason: target.Because(v1alpha1.ReasonStranger, "lbreg does not manage it"),
	}
}

// decideUndesired is for one of our backends that is in the set, and is not desired.
func decideUndesired(s *backendSet, r *row) decision {
	if why, cause := podAddressLost(s, r); why.Code != "" {
		return decision{intent: intentRemoveNow, reason: why, cause: cause}
	}
	if r.node == nil {
		d := decision{
			intent: intentRemoveNow, cause: s.Cluster.Departed[r.next.NodeUID],
			reason: target.Because(v1alpha1.ReasonNodeGone, "the Node was deleted"),
		}
		// One that minBackends kept has gone on serving, so it has connections to finish.
		if r.next.OutlivedNode && r.checkedAndNotFailing() {
			d.intent = intentDrain
		}
		return d
	}
	if why := addressChange(s, r); why.Code != "" {
		if r.observed.Health == provider.Unhealthy {
			return decision{intent: intentRemoveNow, reason: why, cause: r.node.Cause}
		}
		return decision{intent: intentDrain, reason: why, cause: r.node.Cause}
	}
	why, cause := whyUndesired(s, r)
	if why.Code == "" {
		return decision{intent: intentUnknown, reason: whatIsUnknown(s, r)}
	}
	if target.DependsOnSpec(why.Code, r.node) {
		cause = s.latestCause(cause)
	}
	return decision{intent: intentDrain, reason: why, cause: cause}
}

// addressChange is set if the backend's node now has another address. A node with no address is unknown.
func addressChange(s *backendSet, r *row) target.Reason {
	if r.isPod() {
		return target.Reason{}
	}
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
	case r.isPod():
		return whyPodUndesired(s, r)
	}
	skipped := s.desired.Skipped[r.node.UID]
	switch why := cmp.Or(s.rules.DrainReason(r.node), skipped); why.Code {
	case v1alpha1.ReasonNoAddress:
		return target.Reason{}, ""
	case "", v1alpha1.ReasonNoEndpoint, v1alpha1.ReasonPodLeaving: // That depends on the port.
	default:
		return why, r.node.Cause
	}
	port, known := s.desired.Ports.Find(r.address.Port())
	former, wasKnown := s.desired.Ports.FindFormer(r.address.Port())
	switch {
	case !s.active() || s.desired.Ports.MayBeUnknown(r.address.Port()):
		return target.Reason{}, ""
	case known && !port.Admits(r.node):
		return port.WhyNot(r.node), r.node.Cause
	case wasKnown && !former.Admits(r.node):
		return former.WhyNot(r.node), r.node.Cause
	case skipped.Code == v1alpha1.ReasonNoEndpoint || skipped.Code == v1alpha1.ReasonPodLeaving:
		return skipped, r.node.Cause // It has none at its new port either, so nothing replaces it.
	case s.overLimit[r.address] != nil:
		return target.OverCapacity, ""
	case wasKnown && !known || len(s.desired.Ports.Pods) > 0 && len(s.desired.Ports.Known) == 0:
		return target.Because(v1alpha1.ReasonTargetTypeChanged, "the spec now registers pods in place of nodes"),
			s.registrarCause()
	}
	for _, port := range s.desired.Ports.Known {
		cause = max(cause, port.Cause)
	}
	why = target.Because(v1alpha1.ReasonReplaced, "the node's port or chosen address has changed")
	return why, cmp.Or(cause, r.node.Cause)
}

func whatIsUnknown(s *backendSet, r *row) target.Reason {
	switch _, noAddress := s.rules.Address(r.node, s.observed.Family); {
	case r.isPod() && r.pod == nil:
		return target.Because(v1alpha1.ReasonClusterUnknown, "it stays until lbreg knows whether the pod still runs")
	case !r.isPod() && noAddress.Code != "":
		return noAddress
	case s.others.lockedBy != "":
		return target.Because(v1alpha1.ReasonConflict, "the set belongs to the registrar %q", s.others.lockedBy)
	case !s.active():
		return target.Because(v1alpha1.ReasonInvalidSpec, "it stays until the registrar's spec is fixed")
	}
	return target.Because(v1alpha1.ReasonServiceUnavailable, "it stays until the Service's port is known")
}
