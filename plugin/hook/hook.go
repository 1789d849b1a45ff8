// Package hook holds what a plugin's hooks are asked, and what they answer.
package hook

import (
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Backend is one node's or pod's backend in one set.
type Backend struct {
	Set string `json:"set"`
	// Address is the IP address and port.
	Address string `json:"address"`
	// Node is empty for an unmanaged backend that is leaving an Exclusive set.
	Node string `json:"node,omitempty"`
	// Pod is namespace/name, if the backend is a pod's. Node is then where the pod runs.
	Pod  string `json:"pod,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Labels are the node's labels that the hook's nodeLabels names.
	Labels map[string]string `json:"labels,omitempty"`
	// Weight is the spec's, or the one that the previous hook returned.
	Weight int `json:"weight,omitempty"`
}

// Removal is a backend whose drain is over.
type Removal struct {
	Backend
	// Reason is why it is being removed.
	Reason v1alpha1.Reason `json:"reason"`
	// Since is when it began to leave.
	Since time.Time `json:"since"`
}

// Write is what lbreg is about to do to one set.
type Write struct {
	Set     string   `json:"set"`
	Changes []Change `json:"changes"`
}

// Change is what a write does to one backend, and why.
type Change struct {
	Action  v1alpha1.Action `json:"action"`
	Address string          `json:"address"`
	Node    string          `json:"node,omitempty"`
	Pod     string          `json:"pod,omitempty"`
	Reason  v1alpha1.Reason `json:"reason"`
}

// Verdict allows or refuses a removal or a write. The zero value is no answer.
type Verdict struct {
	Allow bool `json:"allow,omitempty"`
	// Reason is shown to users. A refusal must have one.
	Reason string `json:"reason,omitempty"`
	// Until is when a refusal expires, and the hook is asked again. Without it, the
	// hook is asked at every sync, and at least every 15 seconds.
	Until time.Time `json:"until,omitzero"`
}

// Allow lets the removal or write go ahead.
func Allow() Verdict { return Verdict{Allow: true} }

// Refuse blocks the removal or write until the given time, which may be the zero value.
func Refuse(reason string, until time.Time) Verdict { return Verdict{Reason: reason, Until: until} }
