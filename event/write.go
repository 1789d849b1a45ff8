package event

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// Target is the set that a write is for, and the registrar that makes it.
type Target struct {
	Registrar string `json:"registrar"`
	Balancer  string `json:"balancer"`
	Set       string `json:"set"`
}

// Decision is a write that is about to be submitted. It is logged first.
type Decision struct {
	Target
	Changes []Change `json:"changes"`
	// Input is the hash of what the planner was given. It is empty if that could not be stored.
	Input string `json:"input,omitempty"`
	// A write of many changes is logged as several events. All but the last have
	// More, and all but the first name the first in Continues.
	More      bool   `json:"more,omitempty"`
	Continues string `json:"continues,omitempty"`
}

// Change is what a write does to one backend, and why.
type Change struct {
	Action  v1alpha1.Action `json:"action"`
	Address string          `json:"address"`
	Node    string          `json:"node,omitempty"`
	NodeUID types.UID       `json:"nodeUID,omitempty"`
	// Pod is namespace/name, if the backend is a pod's. Node is then where the pod runs.
	Pod    string    `json:"pod,omitempty"`
	PodUID types.UID `json:"podUID,omitempty"`
	// Reason names the rule, and Message gives its particulars.
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
	// Taint is the key of the taint, if the reason is Tainted.
	Taint string `json:"taint,omitempty"`
	// Cause is the id of the event that set the rule off, if one did.
	Cause  string            `json:"cause,omitempty"`
	Before *provider.Backend `json:"before,omitempty"`
	After  *provider.Backend `json:"after,omitempty"`
}

// Owner names the backend's pod, or else its node. It is empty for an unmanaged backend.
func (c Change) Owner() string { return cmp.Or(c.Pod, c.Node) }

// String gives the action, the backend and the reason.
func (c Change) String() string {
	backend := c.Address
	if c.Owner() != "" {
		backend = fmt.Sprintf("%s (%s)", c.Owner(), c.Address)
	}
	return fmt.Sprintf("%s %s: %s", strings.ToLower(string(c.Action)), backend, c.Reason)
}

// Outcome is how a write ended.
type Outcome struct {
	Target
	// Decision is the id of the event that announced the write.
	Decision string `json:"decision"`
	// Cause is the id of the oldest event that the write answers, if there is one.
	Cause     string `json:"cause,omitempty"`
	Summary   string `json:"summary"`
	WorkID    string `json:"workID,omitempty"`
	RequestID string `json:"requestID,omitempty"`
	// Failure is nil if the write was confirmed.
	Failure *provider.Error `json:"failure,omitempty"`
}
