package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LBHold records that someone is evicting or deleting a pod, or emptying a node.
// Their request waits until no balancer sends traffic there. lbreg creates and
// deletes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=lbreg
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name=Pod,type=string,JSONPath=`.spec.pod.name`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type LBHold struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the request that waits.
	Spec LBHoldSpec `json:"spec"`
	// Status is how far the drain has come.
	// +optional
	Status LBHoldStatus `json:"status,omitzero"`
}

// LBHoldList is a list of LBHolds.
//
// +kubebuilder:object:root=true
type LBHoldList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LBHold `json:"items"`
}

// LBHoldSpec is the request that waits.
type LBHoldSpec struct {
	// Node is the name of the node that is being emptied, or that runs the pod.
	Node string `json:"node"`
	// NodeUID tells the node from a later one of the same name.
	NodeUID types.UID `json:"nodeUID"`
	// Pod is the pod that is leaving. If it is absent, the hold is for every eviction from the node.
	// +optional
	Pod *HeldPod `json:"pod,omitempty"`
	// Request is Eviction or Deletion.
	// +kubebuilder:validation:Enum=Eviction;Deletion
	Request HeldRequest `json:"request"`
	// Requester is the user who made the first attempt.
	Requester string `json:"requester"`
	// Since is the time of the first attempt.
	Since metav1.MicroTime `json:"since"`
	// LastAttempt is the time of the latest attempt, to within a few seconds.
	LastAttempt metav1.MicroTime `json:"lastAttempt"`
	// Deadline is when the request passes even if the drain has not finished.
	Deadline metav1.MicroTime `json:"deadline"`
}

// HeldPod is a pod behind a Service that a registrar names.
type HeldPod struct {
	// Namespace of the pod.
	Namespace string `json:"namespace"`
	// Name of the pod.
	Name string `json:"name"`
	// UID tells the pod from a later one of the same name.
	UID types.UID `json:"uid"`
	// Services are the names of the Services that select it.
	Services []string `json:"services"`
	// OwnerKind is the kind of the workload that controls it, if one does.
	// +optional
	OwnerKind string `json:"ownerKind,omitempty"`
	// OwnerUID is that workload's UID.
	// +optional
	OwnerUID types.UID `json:"ownerUID,omitempty"`
}

// Key returns namespace/name.
func (p *HeldPod) Key() string { return p.Namespace + "/" + p.Name }

// HeldRequest is a kind of request that can be held.
type HeldRequest string

// The requests that are held.
const (
	Eviction HeldRequest = "Eviction"
	Deletion HeldRequest = "Deletion"
)

// LBHoldStatus is how far the drain has come.
type LBHoldStatus struct {
	// Reason says in one word what the request waits for, or why it was released.
	// +optional
	Reason Reason `json:"reason,omitempty"`
	// Message says the same in a sentence.
	// +optional
	Message string `json:"message,omitempty"`
	// GateClosed means that the pod's readiness gate keeps it out of its Services.
	// +optional
	GateClosed bool `json:"gateClosed,omitempty"`
	// UnreadySince is when the pod was first seen to be in none of its Services.
	// +optional
	UnreadySince *metav1.MicroTime `json:"unreadySince,omitempty"`
	// DrainingSince is when the node began to drain for this pod, under externalTrafficPolicy Local.
	// +optional
	DrainingSince *metav1.MicroTime `json:"drainingSince,omitempty"`
	// NoReplacement means that no other pod is about to take this one's place. Where the pod
	// is a backend, it then drains in spite of minBackends, as long as another backend serves.
	// +optional
	NoReplacement bool `json:"noReplacement,omitempty"`

	// ReleasedAt is when the request was allowed to pass.
	// +optional
	ReleasedAt *metav1.MicroTime `json:"releasedAt,omitempty"`
}
