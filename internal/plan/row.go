package plan

import (
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// row is one address in one set. Each stage returns copies with its own fields filled in.
type row struct {
	// From merge. Any of desired, observed and recorded may be nil.
	address  netip.AddrPort
	desired  *target.Target
	observed *provider.Backend
	recorded *v1alpha1.BackendRecord
	// next is the record for the next ledger. classify adds the node and why it leaves, and diff the drain's progress.
	next v1alpha1.BackendRecord

	// From classify.
	intent intent
	reason target.Reason
	// cause is the id of the event that led to the reason.
	cause string
	// node is nil if the backend has none, or the Node is gone.
	node *event.Node
	// pod is nil unless the backend is a pod's, and the snapshot has that pod.
	pod *event.Pod
	// nextOwner names the registrar that takes the backend over.
	nextOwner string

	// From admit.
	weight weight
	// skipped is why an addition must wait.
	skipped hold

	// From guard: why a backend that should leave must stay.
	held target.Reason

	// From diff: the backend needs a change, even if that waits for a retry.
	needsChange bool
}

// intent is what should become of a backend, before safeguards and hooks apply.
type intent int

const (
	// intentAdd is for a desired backend that is not in the set.
	intentAdd intent = iota
	// intentKeep is for a desired backend that is in the set.
	intentKeep
	// intentRestore is for a backend that a reload dropped while it had to stay.
	intentRestore
	// intentDrain drains a backend, then removes it.
	intentDrain
	// intentRemoveNow removes a backend without a drain.
	intentRemoveNow
	// intentHandOver keeps a backend until another registrar has recorded it.
	intentHandOver
	// intentDelay keeps a desired backend out for a while, because it keeps leaving and returning.
	intentDelay
	// intentAwaitOldWorker keeps the record of a backend that a reload dropped while it may have had connections.
	intentAwaitOldWorker
	// intentForget is for a backend that is neither desired nor in the set.
	intentForget
	// intentUnmanaged is for a backend that no registrar owns.
	intentUnmanaged
	// intentIgnore is for another registrar's backend.
	intentIgnore
	// intentUnknown keeps a backend because a fact that would decide is unknown.
	intentUnknown
)

// hold is a reason to wait.
type hold struct {
	target.Reason
	// unanswered names the hook whose answer is missing, if that is the reason.
	unanswered string
}

func (r *row) isPod() bool { return r.next.PodUID != "" }

// drainIsOurs reports whether the read shows a drain or offline flag that lbreg set.
func (r *row) drainIsOurs() bool {
	return r.observed != nil && r.observed.Drain && r.next.OwnsDrain || r.offlineIsOurs()
}

func (r *row) offlineIsOurs() bool {
	return r.observed != nil && r.observed.Offline && r.next.OwnsOffline
}

// open reports whether the backend is in the set, and no flag or weight keeps traffic from it.
func (r *row) open() bool {
	b := r.observed
	return b != nil && !b.Drain && !b.Standby && !b.Incomplete && b.Weight > 0
}

// good reports whether the backend takes traffic and passes its health check.
func (r *row) good(spec *v1alpha1.LBRegistrarSpec) bool {
	return r.open() && ledger.Passes(spec, r.observed.Health)
}

// mayServe reports whether the backend takes traffic, is checked, and has not failed that check.
func (r *row) mayServe() bool { return r.open() && r.checkedAndNotFailing() }

// mayOutliveNode reports whether a backend that is to go at once may be kept for minBackends.
// One whose pod is gone may not, since its address would soon lead to any other pod.
func (r *row) mayOutliveNode() bool {
	return r.mayServe() && (!r.isPod() || r.reason.Code == v1alpha1.ReasonNodeGone)
}

func (r *row) checkedAndNotFailing() bool {
	return r.observed.Health == provider.Healthy || r.observed.Health == provider.HealthUnknown
}

// closed reports whether the backend takes no new connections. One that is offline may be unable to show a drain flag.
func (r *row) closed() bool { return r.observed != nil && (r.observed.Drain || r.observed.Offline) }

// outcomeUnknown reports whether a write to the backend may still take effect.
func (r *row) outcomeUnknown() bool { return r.next.DoubtUntil != nil || r.next.Pending != "" }

// request is the operator's request to drain the node, or the zero value.
func (r *row) request() v1alpha1.DrainRequest {
	if r.node == nil || r.node.Drain == nil {
		return v1alpha1.DrainRequest{}
	}
	return *r.node.Drain
}

// staysRegistered reports whether the backend stays in the set when its drain is over, since it is expected back.
func (r *row) staysRegistered() bool {
	return r.reason.Code == v1alpha1.ReasonPodLeaving && !r.isPod() ||
		r.reason.Code == v1alpha1.ReasonDrainRequested && r.request().KeepRegistered
}

func (r *row) note(why target.Reason) Note {
	return Note{Node: r.next.Node, Pod: r.next.Pod, Address: r.next.Address, Reason: why.Code, Message: why.Message}
}

// heldNote says why the backend should leave, and what holds it.
func (r *row) heldNote(by hold) Note {
	note := r.note(target.Because(by.Code, "%s, but %s", r.reason.Message, by.Message))
	note.Unanswered = by.unanswered
	return note
}

// mapRows returns edited copies of the rows.
func mapRows(rows []row, edit func(*row)) []row {
	edited := slices.Clone(rows)
	for i := range edited {
		edit(&edited[i])
	}
	return edited
}

// findRow searches rows that are in order of address.
func findRow(rows []row, address string) *row {
	parsed, _ := netip.ParseAddrPort(address)
	i, found := slices.BinarySearchFunc(rows, parsed, func(r row, a netip.AddrPort) int { return r.address.Compare(a) })
	if !found {
		return nil
	}
	return &rows[i]
}

// kind is the word for the backend's owner in a message.
func (r *row) kind() string {
	if r.isPod() {
		return "pod"
	}
	return "node"
}
