package plan

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// differ collects the result of diff.
type differ struct {
	*backendSet
	set      Set
	backends []v1alpha1.BackendRecord
	// peerWeight is for a new backend whose weight nobody states.
	peerWeight int
	effects
}

// diff turns the rows into changes, into notes on what does not change, and into the next ledger's records.
func diff(s *backendSet, rows []row) (Set, []v1alpha1.BackendRecord, effects) {
	d := &differ{backendSet: s, peerWeight: peerWeight(s, rows)}
	d.set = Set{Name: s.name, Version: s.observed.Version, unwritable: s.observed.CannotWrite != ""}
	ordered := make([]*row, len(rows))
	for i := range rows {
		ordered[i] = &rows[i]
	}
	slices.SortStableFunc(ordered, func(a, b *row) int { return positionOf(a) - positionOf(b) })
	for _, r := range ordered {
		d.diffRow(*r)
	}
	slices.SortFunc(d.backends, ledger.ByAddress)
	d.noteSkipped()
	d.set.NotOurs = append(d.set.NotOurs, s.observed.unaddressed...)
	return d.set, d.backends, d.effects
}

// positionOf puts additions after other changes, and drains and holds last.
// A Write hook's recorded answer depends on this order, so it must not change.
func positionOf(r *row) int {
	switch {
	case r.intent == intentAdd:
		return 1
	case r.intent == intentDrain, r.intent == intentRemoveNow && r.held.Code != "":
		return 2
	}
	return 0
}

func (d *differ) diffRow(r row) {
	record := true
	switch r.intent {
	case intentAdd, intentRestore:
		d.addBackend(&r)
		record = r.recorded != nil // ledger.Begin records a new one, with its write.
	case intentKeep:
		d.keep(&r)
	case intentDrain, intentHandOver, intentRemoveNow:
		d.leave(&r)
	case intentDelay:
		d.set.Skipped = append(d.set.Skipped, r.note(r.reason))
		d.recheckAt(mayReturnAt(d.backendSet, &r))
		record = r.observed != nil || r.outcomeUnknown()
	case intentAwaitOldWorker:
		d.awaitOldWorker(&r)
	case intentForget:
		r.next.Held = ""
		record = r.outcomeUnknown() || absenceUnproven(d.backendSet, &r)
		// A refused target stays on record until its retry, so that the subset takes another in its place.
		if due := retryDue(&r, v1alpha1.ActionAdd); d.overLimit[r.address] != nil && d.Now.Before(due) {
			record = true
			d.recheckAt(due)
		}
	case intentUnmanaged:
		// Clear a flag of ours before dropping the record.
		if record = r.recorded != nil && (r.drainIsOurs() || r.outcomeUnknown()); record {
			d.leaveAlone(&r)
		}
		d.set.NotOurs = append(d.set.NotOurs, r.next.Address)
	case intentUnknown:
		d.leaveAlone(&r)
	case intentIgnore:
		record = false
	}
	if r.observed != nil && !r.needsChange {
		r.next.Suspect, r.next.Refusal = false, nil
	}
	if r.drainIsOurs() && r.next.DrainStart == nil {
		r.next.DrainStart = d.stamp()
	}
	// A dry run takes on nothing new.
	if record && (r.recorded != nil || !d.Registrar.Spec.DryRun) {
		d.backends = append(d.backends, r.next)
	}
}

// absenceUnproven reports whether a backend that was in the set is missing only from a read that may be faulty.
func absenceUnproven(s *backendSet, r *row) bool {
	return r.intent == intentForget && s.emptyReadUnproven() && r.next.Since != nil
}

// change adds a change, unless the balancer has refused the same one too recently.
func (d *differ) change(r *row, action v1alpha1.Action, why target.Reason, cause string, after *provider.Backend) {
	r.needsChange = true
	switch {
	case !r.wasRefused(action):
		r.next.Refusal = nil
	case r.next.Leaving == "" || action == v1alpha1.ActionAdd:
		why = r.refused()
	default:
		r.next.Held = cmp.Or(r.next.Held, v1alpha1.ReasonRefused)
	}
	if due := retryDue(r, action); d.Now.Before(due) {
		d.set.Kept = append(d.set.Kept, r.note(r.refused()))
		d.recheckAt(due)
		return
	}
	change := event.Change{
		Action: action, Address: r.next.Address, Node: r.next.Node, NodeUID: r.next.NodeUID,
		Pod: r.next.Pod, PodUID: r.next.PodUID,
		Reason: why.Code, Message: why.Message, Cause: cause, Before: r.observed, After: after,
	}
	if why.Code == v1alpha1.ReasonTainted {
		change.Taint = d.rules.DrainTaint(r.node)
	}
	d.set.Changes = append(d.set.Changes, change)
}

func (d *differ) addBackend(r *row) {
	if r.skipped.Code != "" {
		note := r.note(r.skipped.Reason)
		note.Unanswered = r.skipped.unanswered
		d.set.Skipped = append(d.set.Skipped, note)
		return
	}
	added := &provider.Backend{Address: r.address.Addr(), Port: r.address.Port(), Weight: r.weight.value}
	if declared := d.declared(r.address); declared != nil {
		added.Weight = cmp.Or(added.Weight, declared.Weight)
	}
	added.Weight = cmp.Or(added.Weight, d.peerWeight)
	if d.observed.WantsInstanceID {
		added.InstanceID = r.instanceID()
	}
	added.CheckPort = d.checkPort(r, 0)
	if d.Observed.Capabilities.RevertsOnReload && r.next.Since != nil {
		added.Health = provider.Health(r.recorded.Health)
	}
	why := target.Reason{Code: r.reason.Code, Message: r.reason.Message + r.weight.remark}
	d.change(r, v1alpha1.ActionAdd, why, r.cause, added)
}

// instanceID is that of the machine which has the backend's address. A pod has one only in the host's network.
func (r *row) instanceID() string {
	if r.node == nil || r.isPod() && !target.HasAddress(r.node, r.address.Addr()) {
		return ""
	}
	return r.node.InstanceID
}

// checkPort returns the check port that the spec calls for, or else the present one.
func (d *differ) checkPort(r *row, present uint16) uint16 {
	port, _ := d.desired.Ports.Find(r.address.Port())
	if port.CheckPort == nil || !d.Observed.Capabilities.SetsCheckPort {
		return present
	}
	return *port.CheckPort
}

// keep updates a desired backend that is in the set, if it differs.
func (d *differ) keep(r *row) {
	after := *r.observed
	after.Weight = cmp.Or(r.weight.value, after.Weight)
	after.CheckPort = d.checkPort(r, after.CheckPort)
	if after.Incomplete {
		after.Weight = cmp.Or(after.Weight, d.peerWeight)
	}
	// An adopted backend keeps its identity, unless it names a machine that is not the node.
	if after.InstanceID != "" && r.instanceID() != "" {
		after.InstanceID = r.instanceID()
	}
	switch why, cause := d.whyUpdate(r, after); {
	case r.drainIsOurs():
		after.InstanceID = r.observed.InstanceID // A new one may be refused, so it gets an update of its own.
		d.change(r, v1alpha1.ActionUndrain, drainCancelled, r.cause, r.withoutOurFlags(after))
	case why.Code == "":
		d.set.Kept = append(d.set.Kept, r.note(serving))
	default:
		d.change(r, v1alpha1.ActionUpdate, why, cause, &after)
	}
	if !ledger.Passes(&d.Registrar.Spec, r.observed.Health) {
		d.recheckAt(d.nextPoll(later(r.next.Since.Time, target.RetriedAt(r.node, v1alpha1.PhaseHealthy))))
	}
}

var (
	serving        = target.Because(v1alpha1.ReasonServing, "it is wanted, and in the set")
	interrupted    = target.Because(v1alpha1.ReasonDrift, "the write that added it was interrupted")
	drainCancelled = target.Because(v1alpha1.ReasonDrainCancelled, "the reason to drain it has gone")
)

// whyUpdate says why a backend that stays needs an update, if it does.
func (d *differ) whyUpdate(r *row, after provider.Backend) (why target.Reason, cause string) {
	before := r.observed
	switch reweighted := after.Weight != before.Weight; {
	case after.InstanceID != before.InstanceID:
		return target.Because(v1alpha1.ReasonInstanceChanged, "another machine has the address now"), r.node.Cause
	case before.Incomplete && r.weight.value == 0:
		return interrupted, ""
	case reweighted && r.weight.remark != "":
		return target.Because(v1alpha1.ReasonWeightChanged,
			"the weight is %d, not %d%s", before.Weight, after.Weight, r.weight.remark), d.latestCause(r.weight.cause)
	case reweighted && d.unconfirmed():
		return target.Because(v1alpha1.ReasonWeightChanged,
			"the weight is %d, and the spec says %d", before.Weight, after.Weight), d.registrarCause()
	case reweighted:
		return target.Because(d.drift(),
			"the weight at the balancer is %d, not %d", before.Weight, after.Weight), ""
	case before.Incomplete:
		return interrupted, ""
	case after.CheckPort != before.CheckPort:
		return target.Because(v1alpha1.ReasonCheckPortChanged, "its health must be checked at port %d",
			cmp.Or(after.CheckPort, after.Port)), d.latestCause(r.desired.Port.Cause)
	}
	return target.Reason{}, ""
}

// leaveAlone keeps a backend that there is no known reason to remove.
func (d *differ) leaveAlone(r *row) {
	if r.drainIsOurs() {
		why := drainCancelled
		if d.retained() {
			why.Message = r.reason.Message + ", so it clears its drain flag"
		}
		d.undrain(r, why)
	} else {
		d.set.Kept = append(d.set.Kept, r.note(r.reason))
	}
	if !ledger.Passes(&d.Registrar.Spec, r.observed.Health) {
		d.recheckAt(d.nextPoll(r.next.Since.Time))
	}
}

// noteSkipped says why selected nodes and pods have no backend.
func (d *differ) noteSkipped() {
	recorded := make(map[types.UID]bool, len(d.backends))
	for _, b := range d.backends {
		recorded[b.OwnerUID()] = true
	}
	for _, node := range d.Cluster.Nodes {
		if why, skipped := d.desired.Skipped[node.UID]; skipped && !recorded[node.UID] {
			d.set.Skipped = append(d.set.Skipped, Note{Node: node.Name, Reason: why.Code, Message: why.Message})
		}
	}
	for _, pod := range d.Cluster.Pods {
		if why, skipped := d.desired.Skipped[pod.UID]; skipped && !recorded[pod.UID] {
			d.set.Skipped = append(d.set.Skipped,
				Note{Node: pod.Node, Pod: pod.Name, Reason: why.Code, Message: why.Message})
		}
	}
	d.set.Skipped = slices.Grow(d.set.Skipped, len(d.overLimit))
	for _, address := range slices.SortedFunc(maps.Keys(d.overLimit), netip.AddrPort.Compare) {
		if t := d.overLimit[address]; !d.observed.Has(address) {
			d.set.Skipped = append(d.set.Skipped, Note{
				Node: t.Node.Name, Pod: t.PodName(), Address: address.String(),
				Reason: target.OverCapacity.Code, Message: target.OverCapacity.Message,
			})
		}
	}
}
