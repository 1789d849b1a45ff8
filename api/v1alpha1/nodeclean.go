package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeClean is lbreg's record of the Node of the same name: how far it has come
// in each registrar, and an operator's request to drain it. lbreg creates it,
// and keeps it after the Node is deleted until no balancer holds the node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ncl,categories=lbreg
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=`.spec.addresses[0].address`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type NodeClean struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec identifies the node, and holds an operator's requests.
	Spec NodeCleanSpec `json:"spec"`
	// Status is the node's progress. It is empty if no registrar has ever wanted the node.
	// +optional
	Status NodeCleanStatus `json:"status,omitzero"`
}

// NodeCleanList is a list of NodeCleans.
//
// +kubebuilder:object:root=true
type NodeCleanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeClean `json:"items"`
}

// NodeCleanSpec identifies the node, and holds an operator's requests.
type NodeCleanSpec struct {
	// NodeUID binds the record to one Node. A later Node of the same name gets a new record.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodeUID cannot change: delete the NodeClean, and lbreg makes a new one"
	NodeUID types.UID `json:"nodeUID"`
	// Addresses of the Node, as last seen.
	// +optional
	Addresses []NodeAddress `json:"addresses,omitempty"`
	// Drain asks for the node to leave every balancer. "lbreg drain" sets it and
	// "lbreg resume" clears it.
	// +optional
	Drain *DrainRequest `json:"drain,omitempty"`
	// Retry asks for a fresh attempt whenever it changes. "lbreg retry" sets it.
	// +optional
	Retry *RetryRequest `json:"retry,omitempty"`
}

// NodeAddress is one of a node's IP addresses.
type NodeAddress struct {
	// Type is InternalIP or ExternalIP.
	Type AddressType `json:"type"`
	// Address in its canonical spelling.
	Address string `json:"address"`
}

// DrainRequest is an operator's request to take a node out.
type DrainRequest struct {
	// KeepRegistered leaves the backends in their sets with the drain flag on.
	// +optional
	KeepRegistered bool `json:"keepRegistered,omitempty"`
	// Force ignores minBackends and skips the drain, so it can cut connections.
	// +optional
	Force bool `json:"force,omitempty"`
	// RequestedBy is who asked. "lbreg drain" sets it to the caller's name at the API server.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	RequestedBy string `json:"requestedBy,omitempty"`
}

// Requester names who asked, for a sentence.
func (d *DrainRequest) Requester() string { return cmp.Or(d.RequestedBy, "an operator") }

// RetryRequest is an operator's request to try a node again now.
type RetryRequest struct {
	// RequestedAt makes each request differ from the last.
	RequestedAt metav1.MicroTime `json:"requestedAt"`
	// Phase to try again. The default is every phase.
	// +kubebuilder:validation:XValidation:rule="self in ['Selected', 'Ready', 'Registered', 'Healthy']",message="must be Selected, Ready, Registered or Healthy"
	// +optional
	Phase Phase `json:"phase,omitempty"`
}

// NodeCleanStatus is a node's progress.
type NodeCleanStatus struct {
	// Phase is that of the registrar where the node is furthest from where it is going.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// ObservedGeneration is the generation that the status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready (healthy in every registrar that wants it), Clean (in
	// no ledger), Drained (taking no new traffic), and while it applies Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Registrars that select or hold the node.
	// +optional
	Registrars []NodeProgress `json:"registrars,omitempty"`
}

// NodeProgress is a node's progress into or out of one registrar's sets.
type NodeProgress struct {
	// Name of the registrar.
	Name string `json:"name"`
	// Phase is the last one reached.
	Phase Phase `json:"phase"`
	// Steps are the four phases of joining, in order.
	Steps []Step `json:"steps"`
}

// Step is the state of one phase.
type Step struct {
	// Phase is Selected, Ready, Registered or Healthy.
	Phase Phase `json:"phase"`
	// State is Done, Skipped, Waiting, Stalled, Failed, Unknown, Leaving or NotStarted.
	State StepState `json:"state"`
	// Since is when the state began.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
	// Reason is the cause, in one word.
	// +optional
	Reason Reason `json:"reason,omitempty"`
	// Message is the cause, with the value that was seen.
	// +optional
	Message string `json:"message,omitempty"`
}

// Phase is a stage on a node's way into or out of a balancer.
//
// +kubebuilder:validation:MaxLength=32
type Phase string

// The phases of joining, then those of leaving.
const (
	PhaseSelected   Phase = "Selected"
	PhaseReady      Phase = "Ready"
	PhaseRegistered Phase = "Registered"
	PhaseHealthy    Phase = "Healthy"

	PhaseDraining      Phase = "Draining"
	PhaseDrained       Phase = "Drained"
	PhaseDeregistering Phase = "Deregistering"
	PhaseClean         Phase = "Clean"
)

// StepState is the state of one phase.
type StepState string

// The states of a phase.
const (
	StepDone       StepState = "Done"
	StepSkipped    StepState = "Skipped"
	StepWaiting    StepState = "Waiting"
	StepStalled    StepState = "Stalled"
	StepFailed     StepState = "Failed"
	StepUnknown    StepState = "Unknown"
	StepLeaving    StepState = "Leaving"
	StepNotStarted StepState = "NotStarted"
)

// Condition types of a NodeClean, beside Ready and Stalled.
const (
	// CleanCondition is True while no ledger lists the node.
	CleanCondition = "Clean"
	// DrainedCondition is True once every backend of the node is drained or gone.
	DrainedCondition = "Drained"
)
