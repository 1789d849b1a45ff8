package event

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Node is all that lbreg knows of a node. Its labels, taints, endpoints and
// readings are only those that some registrar asks about.
type Node struct {
	Name       string                 `json:"name"`
	UID        types.UID              `json:"uid"`
	Created    time.Time              `json:"created,omitzero"`
	Addresses  []v1alpha1.NodeAddress `json:"addresses,omitempty"`
	InstanceID string                 `json:"instanceID,omitempty"`
	Zone       string                 `json:"zone,omitempty"`
	Labels     map[string]string      `json:"labels,omitempty"`
	// Taints holds keys.
	Taints   []string `json:"taints,omitempty"`
	Ready    bool     `json:"ready,omitempty"`
	Cordoned bool     `json:"cordoned,omitempty"`
	Deleting bool     `json:"deleting,omitempty"`
	// NetworkUnavailable is the condition of that name.
	NetworkUnavailable bool `json:"networkUnavailable,omitempty"`
	// ShuttingDown means that the kubelet has announced a shutdown, or a taint says that the machine is off.
	ShuttingDown bool `json:"shuttingDown,omitempty"`
	// Excluded means that the exclude-from-external-load-balancers label applies.
	Excluded bool `json:"excluded,omitempty"`
	// Endpoints names, as namespace/service:portName, the ports with a ready endpoint here.
	Endpoints []string               `json:"endpoints,omitempty"`
	Readings  []Reading              `json:"readings,omitempty"`
	Drain     *v1alpha1.DrainRequest `json:"drain,omitempty"`
	Retry     *Retry                 `json:"retry,omitempty"`
	Holds     []Hold                 `json:"holds,omitempty"`
	// Cause is the id of the last event about the node.
	Cause string `json:"cause,omitempty"`
}

// Hold is an eviction or a deletion that waits for a drain.
type Hold struct {
	// Pod is namespace/name. It is empty if the hold is for every eviction from the node.
	Pod       string               `json:"pod,omitempty"`
	Request   v1alpha1.HeldRequest `json:"request"`
	Requester string               `json:"requester"`
	// Drains names, as namespace/name, the Services for which the node must drain before the pod leaves.
	Drains []string `json:"drains,omitempty"`
	// Released is why the request may pass. It is empty while the request waits.
	Released v1alpha1.Reason `json:"released,omitempty"`
}

// Evicting reports whether someone has begun to evict the node's pods.
func (n *Node) Evicting() bool {
	return slices.ContainsFunc(n.Holds, func(h Hold) bool { return h.Pod == "" })
}

// LeavingPod returns a pod of the Service that the node must drain for, or "".
func (n *Node) LeavingPod(service string) string {
	for _, hold := range n.Holds {
		if slices.Contains(hold.Drains, service) {
			return hold.Pod
		}
	}
	return ""
}

// Reading is what a readiness gate's JSONPath picked from a node, or its pods.
type Reading struct {
	// Probe is the JSONPath, after the pods' namespace and selector if there are any.
	Probe  string    `json:"probe"`
	Values []string  `json:"values,omitempty"`
	Since  time.Time `json:"since"`
}

// Retry is an operator's request to try a node again.
type Retry struct {
	v1alpha1.RetryRequest `json:",inline"`
	// Seen is by lbreg's clock, since the operator's may be off.
	Seen time.Time `json:"seen"`
}

// NodeChange has no Before if the node is new, and no After if it is gone.
type NodeChange struct {
	Before *Node `json:"before,omitempty"`
	After  *Node `json:"after,omitempty"`
}

// Service is a Service that some registrar names.
type Service struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Missing   bool          `json:"missing,omitempty"`
	Ports     []ServicePort `json:"ports,omitempty"`
	Created   time.Time     `json:"created,omitzero"`
	// Local means that its externalTrafficPolicy is Local.
	Local bool `json:"local,omitempty"`
	// HealthCheckNodePort is where kube-proxy says whether a node has an endpoint, or 0.
	HealthCheckNodePort int32 `json:"healthCheckNodePort,omitempty"`
	// Selector is the label selector of its pods. It is kept only if some registrar registers them.
	Selector string `json:"selector,omitempty"`
	// PodsUnknown means that those pods cannot be seen right now.
	PodsUnknown bool `json:"podsUnknown,omitempty"`
	// Cause is the id of the last event about the Service.
	Cause string `json:"cause,omitempty"`
}

// ServicePort is one port of a Service.
type ServicePort struct {
	Name     string `json:"name,omitempty"`
	Port     int32  `json:"port"`
	NodePort int32  `json:"nodePort,omitempty"`
	// TargetPort is kept only if some registrar registers the Service's pods.
	TargetPort intstr.IntOrString `json:"targetPort,omitzero"`
	// Protocol is empty for TCP.
	Protocol string `json:"protocol,omitempty"`
}

// ServiceChange has no Before when a registrar first names the Service.
type ServiceChange struct {
	Before *Service `json:"before,omitempty"`
	After  *Service `json:"after"`
}

// Registrar is the identity of an LBRegistrar, and whatever about it calls for a sync.
type Registrar struct {
	Name        string    `json:"name"`
	UID         types.UID `json:"uid"`
	Generation  int64     `json:"generation"`
	Deleting    bool      `json:"deleting,omitempty"`
	Suspended   bool      `json:"suspended,omitempty"`
	SyncRequest string    `json:"syncRequest,omitempty"`
	// Cause is the id of the last event about the registrar.
	Cause string `json:"cause,omitempty"`
}

// RegistrarChange has no Before if the registrar is new, and no After or Spec if it is gone.
type RegistrarChange struct {
	Before *Registrar                `json:"before,omitempty"`
	After  *Registrar                `json:"after,omitempty"`
	Spec   *v1alpha1.LBRegistrarSpec `json:"spec,omitempty"`
}

// Gap says that changes happened which the log does not show.
type Gap struct {
	Reason string `json:"reason"`
	// From and To bound the period that the log may not show. From is zero if its start is unknown.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}
