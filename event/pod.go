package event

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Pod is all that lbreg knows of a pod that is a backend, or may become one.
type Pod struct {
	// Name is namespace/name.
	Name    string    `json:"name"`
	UID     types.UID `json:"uid"`
	Created time.Time `json:"created,omitzero"`
	Node    string    `json:"node,omitempty"`
	// Addresses has at most one of each family.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Ports are the container ports that have a name.
	Ports []PodPort `json:"ports,omitempty"`
	// Services names, as namespace/name, those that select it and have targetType Pod.
	Services []string `json:"services,omitempty"`
	// Ready is the condition ContainersReady. The pod's own Ready waits for lbreg's gate.
	Ready       bool `json:"ready,omitempty"`
	Terminating bool `json:"terminating,omitempty"`
	// Hold is set while its eviction or deletion waits for a drain.
	Hold *PodHold `json:"hold,omitempty"`
	// Cause is the id of the last event about the pod.
	Cause string `json:"cause,omitempty"`
}

// Leaving reports whether the pod is about to stop, whatever lbreg does.
func (p *Pod) Leaving() bool { return p.Terminating || p.Hold != nil }

// PodPort is a container port.
type PodPort struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
	// Protocol is empty for TCP.
	Protocol string `json:"protocol,omitempty"`
}

// PodHold is the eviction or deletion of a pod, which waits for the pod's backends to drain.
type PodHold struct {
	Request   v1alpha1.HeldRequest `json:"request"`
	Requester string               `json:"requester"`
	// NoReplacement is as in the LBHold's status.
	NoReplacement bool `json:"noReplacement,omitempty"`
}

// PodChange has no Before if the pod is new. It has no After if the pod was deleted or has
// finished, or if no Service selects it and no ledger lists it any more.
type PodChange struct {
	Before *Pod `json:"before,omitempty"`
	After  *Pod `json:"after,omitempty"`
	// Gone is true in the first two cases.
	Gone bool `json:"gone,omitempty"`
}
