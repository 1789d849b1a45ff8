package v1alpha1

import (
	"cmp"
	"iter"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ledger records what a registrar owns. It is written before the balancer is,
// so whatever crashes, every backend that was added is listed here.
type Ledger struct {
	// Cluster is the UID of the namespace kube-system where the ledger was written.
	Cluster types.UID `json:"cluster"`
	// Balancers has a record for each balancer that the spec names, and for
	// former ones that still hold our backends.
	// +optional
	Balancers []BalancerRecord `json:"balancers,omitempty"`
}

// BalancerRecord is a registrar's ledger for one balancer.
type BalancerRecord struct {
	// ID is the OCID, the HAProxy address, or plugin:NAME/BALANCER.
	ID string `json:"id"`
	// Generation of the spec that was last acted on.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// ConfirmedGeneration is the last one that a read showed to be in effect.
	// +optional
	ConfirmedGeneration int64 `json:"confirmedGeneration,omitempty"`
	// Started is when the balancer last started or reloaded, if it says.
	// +optional
	Started *metav1.MicroTime `json:"started,omitempty"`
	// Sets holds our backends.
	// +optional
	Sets []SetRecord `json:"sets,omitempty"`
	// Hooks has the answers of spec.hooks.
	// +optional
	Hooks []HookRecord `json:"hooks,omitempty"`
	// Notices are what the last plan found wrong.
	// +optional
	Notices []Notice `json:"notices,omitempty"`
	// Write is the write in flight.
	// +optional
	Write *Write `json:"write,omitempty"`
	// LastWrite is the last one that succeeded.
	// +optional
	LastWrite *FinishedWrite `json:"lastWrite,omitempty"`
	// Failure is the last error, until a sync succeeds.
	// +optional
	Failure *Failure `json:"failure,omitempty"`
}

// SetRecord is our part of one backend set.
type SetRecord struct {
	// Name of the set.
	Name string `json:"name"`
	// Backends that are ours, or about to be.
	// +optional
	Backends []BackendRecord `json:"backends,omitempty"`
	// Removed has backends that lbreg removed, and that a reload may bring back.
	// +optional
	Removed []RemovedBackend `json:"removed,omitempty"`
	// Flaps has backends that began to drain recently, so that one which keeps returning can be delayed.
	// +optional
	Flaps []Flap `json:"flaps,omitempty"`
	// Protocol is the one that the set carries, if the balancer says.
	// +optional
	Protocol string `json:"protocol,omitempty"`
	// PodFamily is the only IP family that the set takes, if it has one and pods are its backends.
	// +optional
	PodFamily string `json:"podFamily,omitempty"`
	// PodServices has each Service whose pods have served in the set, as namespace/name.
	// After a change to targetType Node, it stays until the nodes serve.
	// +optional
	PodServices []string `json:"podServices,omitempty"`
	// Fallback is the former target type, while it stays in use because the new one has failed its health check.
	// +optional
	Fallback TargetType `json:"fallback,omitempty"`
	// Wanted is how many backends the last plan called for.
	// +optional
	Wanted int32 `json:"wanted,omitempty"`
	// Full means that the last plan had no room for all of them, within the limits of the balancer and the ledger.
	// +optional
	Full bool `json:"full,omitempty"`
	// Baseline is what an edit of the spec is measured against.
	// +optional
	Baseline Baseline `json:"baseline,omitzero"`
	// PinnedPort is the health check's port, if our backends had it and have left it.
	// +optional
	PinnedPort int32 `json:"pinnedPort,omitempty"`
	// SurvivesReload means that the set is known to keep backends through a reload, with no help from lbreg.
	// +optional
	SurvivesReload bool `json:"survivesReload,omitempty"`
	// NotOurs counts the backends that no registrar owns.
	// +optional
	NotOurs int32 `json:"notOurs,omitempty"`
	// NotOursSample names the first few of them.
	// +optional
	NotOursSample []string `json:"notOursSample,omitempty"`
	// Planned is what would change without dryRun.
	// +optional
	Planned []string `json:"planned,omitempty"`
}

// RemovedBackend is a backend that lbreg removed.
type RemovedBackend struct {
	// Address is the backend's IP address and port.
	Address string `json:"address"`
	// Name is the balancer's name for it.
	Name string `json:"name"`
	// Node is the name of its node.
	Node string `json:"node"`
	// NodeUID is the UID of its node.
	NodeUID types.UID `json:"nodeUID"`
	// Pod is namespace/name, if the backend is a pod's. Node is then where the pod runs.
	// +optional
	Pod string `json:"pod,omitempty"`
	// PodUID tells the pod from a later one of the same name or address.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`
	// At is when it was removed.
	At metav1.MicroTime `json:"at"`
	// Started is when the balancer had last started or reloaded at that time.
	// +optional
	Started *metav1.MicroTime `json:"started,omitempty"`
}

// Flap counts how often a backend has begun to drain in quick succession.
type Flap struct {
	// Address is the backend's IP address and port.
	Address string `json:"address"`
	// NodeUID is the UID of its node.
	NodeUID types.UID `json:"nodeUID"`
	// PodUID is the UID of its pod, if it is a pod's.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`
	// Count is the number of drains.
	Count int32 `json:"count"`
	// At is when the last one began.
	At metav1.MicroTime `json:"at"`
}

// Baseline is a set's size under the last generation that took full effect.
type Baseline struct {
	// Generation of the spec.
	Generation int64 `json:"generation"`
	// Size is how many backends were wanted.
	Size int32 `json:"size"`
}

// BackendRecord is one backend of ours.
type BackendRecord struct {
	// Address is the backend's IP address and port.
	Address string `json:"address"`
	// Name is the balancer's name for it, kept only if the balancer shows no address.
	// +optional
	Name string `json:"name,omitempty"`
	// Node is empty for an unmanaged backend that is leaving an Exclusive set.
	// +optional
	Node string `json:"node,omitempty"`
	// NodeUID tells the node from a later one of the same name.
	// +optional
	NodeUID types.UID `json:"nodeUID,omitempty"`

	// Pod is namespace/name, if the backend is a pod's. Node is then where the pod runs.
	// +optional
	Pod string `json:"pod,omitempty"`

	// PodUID tells the pod from a later one of the same name or address.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`
	// Registered means that the last read showed the backend.
	// +optional
	Registered bool `json:"registered,omitempty"`
	// Health is the result of the balancer's check: Healthy, Unhealthy, Unknown, or empty if it has no check.
	// +optional
	Health string `json:"health,omitempty"`
	// Standby means that someone set the backend draining, offline, as a backup or to weight 0.
	// +optional
	Standby bool `json:"standby,omitempty"`
	// Since is when the backend was last seen to join, start to leave, or come back.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`
	// Undrained is when lbreg last cleared its drain flag, if the balancer says when it reloads.
	// +optional
	Undrained *metav1.MicroTime `json:"undrained,omitempty"`
	// Leaving is why the backend is no longer wanted.
	// +optional
	Leaving Reason `json:"leaving,omitempty"`
	// Cause is the id of the event that made it leave.
	// +optional
	Cause string `json:"cause,omitempty"`
	// Held is the safeguard that keeps it in the set.
	// +optional
	Held Reason `json:"held,omitempty"`
	// OutlivedNode means that minBackends kept it after its Node was deleted, so it drains before it is removed.
	// +optional
	OutlivedNode bool `json:"outlivedNode,omitempty"`
	// OwnsDrain means that lbreg set the drain flag, and so may clear it.
	// +optional
	OwnsDrain bool `json:"ownsDrain,omitempty"`
	// OwnsOffline means that lbreg took the backend offline, and so may bring it back.
	// +optional
	OwnsOffline bool `json:"ownsOffline,omitempty"`
	// DrainStart is when a read first showed the drain flag on the leaving backend.
	// +optional
	DrainStart *metav1.MicroTime `json:"drainStart,omitempty"`
	// Drained means that the drain is over, and the backend stays at an operator's request, or until a pod has left.
	// +optional
	Drained bool `json:"drained,omitempty"`
	// Pending is what the write in flight does to the backend.
	// +optional
	Pending Action `json:"pending,omitempty"`
	// DoubtUntil is how long a write with an unknown outcome may still take effect on it.
	// +optional
	DoubtUntil *metav1.MicroTime `json:"doubtUntil,omitempty"`
	// Suspect means that it was changed among others in a write that was refused.
	// +optional
	Suspect bool `json:"suspect,omitempty"`
	// Refusal is set if the balancer refused a write that changed only this backend.
	// +optional
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Owner names the backend's pod, or else its node. It is empty for an unmanaged backend.
func (b *BackendRecord) Owner() string { return cmp.Or(b.Pod, b.Node) }

// OwnerUID is the UID of the [BackendRecord.Owner].
func (b *BackendRecord) OwnerUID() types.UID { return cmp.Or(b.PodUID, b.NodeUID) }

// AddrPort parses the address. It is the zero value if someone has edited the record into nonsense.
func (b *BackendRecord) AddrPort() netip.AddrPort {
	address, _ := netip.ParseAddrPort(b.Address)
	return address
}

// Refusal is a balancer's answer to one backend.
type Refusal struct {
	// Action is what it refused. If empty, that was an addition or an update.
	// +optional
	Action Action `json:"action,omitempty"`
	// Message is the balancer's own.
	Message string `json:"message"`
	// At is when it last refused.
	At metav1.MicroTime `json:"at"`
}

// Write is a write to one set whose outcome is not yet known.
type Write struct {
	// Set that it changes.
	Set string `json:"set"`
	// Summary of its changes.
	Summary string `json:"summary"`
	// Token is its retry token, and the id of its decision in the event log.
	Token string `json:"token"`
	// Cause is the id of the oldest event that it answers.
	// +optional
	Cause string `json:"cause,omitempty"`
	// Started is when it was decided.
	Started metav1.MicroTime `json:"started"`
	// SendBy is when its worker gives up on sending it.
	SendBy metav1.MicroTime `json:"sendBy"`
	// WorkID is the balancer's work request, once it has accepted the write.
	// +optional
	WorkID string `json:"workID,omitempty"`
	// RequestID is the balancer's id of the request.
	// +optional
	RequestID string `json:"requestID,omitempty"`
}

// FinishedWrite is a write that succeeded.
type FinishedWrite struct {
	// Set that it changed.
	Set string `json:"set"`
	// Summary of its changes.
	Summary string `json:"summary"`
	// At is when it was seen to be done.
	At metav1.MicroTime `json:"at"`
	// Took is how long the balancer worked on it.
	// +optional
	Took metav1.Duration `json:"took,omitzero"`
	// RequestID is the balancer's id of the request.
	// +optional
	RequestID string `json:"requestID,omitempty"`
}

// Failure is an error that is being retried.
type Failure struct {
	// Reason is the cause, in one word.
	Reason Reason `json:"reason"`
	// Message is the cause and the fix.
	Message string `json:"message"`
	// Set is the one whose write failed, if a write did.
	// +optional
	Set string `json:"set,omitempty"`
	// Attempts counts the failures in a row.
	Attempts int32 `json:"attempts"`
	// At is when the last one happened.
	At metav1.MicroTime `json:"at"`
	// NotBefore is when to try again. An edit of the spec or a request to sync overrides it.
	NotBefore metav1.MicroTime `json:"notBefore"`
	// SyncRequest is the value that the sync annotation had.
	// +optional
	SyncRequest string `json:"syncRequest,omitempty"`
}

// Notice is something that a person should know.
type Notice struct {
	// Severity is Warning, Error (Ready turns False) or Stalled (a person is needed too).
	Severity Severity `json:"severity"`
	// Reason is the cause, in one word.
	Reason Reason `json:"reason"`
	// Message is the cause and the fix.
	Message string `json:"message"`
}

// Severity says which conditions a Notice moves.
type Severity string

// The severities, mildest first.
const (
	SeverityWarning Severity = "Warning"
	SeverityError   Severity = "Error"
	SeverityStalled Severity = "Stalled"
)

// Action is what a write does to one backend.
type Action string

// The actions.
const (
	ActionAdd     Action = "Add"
	ActionUpdate  Action = "Update"
	ActionDrain   Action = "Drain"
	ActionUndrain Action = "Undrain"
	ActionRemove  Action = "Remove"
)

// Balancer returns a copy of the record of one balancer, which is empty if there is none.
func (l *Ledger) Balancer(id string) BalancerRecord {
	if l != nil {
		for _, b := range l.Balancers {
			if b.ID == id {
				return *b.DeepCopy()
			}
		}
	}
	return BalancerRecord{ID: id}
}

// Backends yields every backend in the ledger, with the name of its set.
func (l *Ledger) Backends() iter.Seq2[string, *BackendRecord] {
	return func(yield func(string, *BackendRecord) bool) {
		if l == nil {
			return
		}
		for i := range l.Balancers {
			for set, backend := range l.Balancers[i].Backends() {
				if !yield(set, backend) {
					return
				}
			}
		}
	}
}

// Backends yields every backend at the balancer, with the name of its set.
func (b *BalancerRecord) Backends() iter.Seq2[string, *BackendRecord] {
	return func(yield func(string, *BackendRecord) bool) {
		for _, set := range b.Sets {
			for i := range set.Backends {
				if !yield(set.Name, &set.Backends[i]) {
					return
				}
			}
		}
	}
}
