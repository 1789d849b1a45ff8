package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// LBRegistrar keeps backend sets of a load balancer that already exists in step
// with the cluster's nodes or pods. Preview one with "lbreg plan -f FILE".
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=lbr,categories=lbreg
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Backends,type=integer,JSONPath=`.status.backends.registered`
// +kubebuilder:printcolumn:name=Healthy,type=integer,JSONPath=`.status.backends.healthy`
// +kubebuilder:printcolumn:name=Draining,type=integer,JSONPath=`.status.backends.draining`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Synced")].message`
type LBRegistrar struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the balancer, the ports and the nodes.
	Spec LBRegistrarSpec `json:"spec"`
	// Status is what was last confirmed at the balancer.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status LBRegistrarStatus `json:"status,omitzero"`

	// Ledger is not stored in this object. It is put together from the registrar's
	// LBLedgers by whoever reads both, and is nil if there are none.
	Ledger *Ledger `json:"-"`
}

// LBRegistrarList is a list of LBRegistrars.
//
// +kubebuilder:object:root=true
type LBRegistrarList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LBRegistrar `json:"items"`
}

// LBRegistrarSpec names the balancer, the ports and the nodes.
//
// +kubebuilder:validation:XValidation:rule="[has(self.loadBalancerId), has(self.haproxy), has(self.plugin)].exists_one(named, named)",message="name exactly one provider: set loadBalancerId for OCI, or haproxy, or plugin"
// +kubebuilder:validation:XValidation:rule="has(self.loadBalancerId) == has(oldSelf.loadBalancerId) && has(self.plugin) == has(oldSelf.plugin)",message="the provider cannot change: create a second registrar, then delete this one"
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancerId) || has(self.apiKey) != (has(self.oci) && has(self.oci.auth) && self.oci.auth != 'APIKey')",message="choose one identity: set apiKey, or set oci.auth to InstancePrincipal or WorkloadIdentity"
// +kubebuilder:validation:XValidation:rule="has(self.loadBalancerId) || !(has(self.apiKey) || has(self.oci))",message="apiKey and oci are for OCI only: remove them, or set loadBalancerId"
// +kubebuilder:validation:XValidation:rule="(has(self.services) && size(self.services) > 0) || has(self.service) || (has(self.port) && self.port > 0) || (has(self.nodePort) && self.nodePort > 0)",message="the backends need a port: set services, service or port"
// +kubebuilder:validation:XValidation:rule="(has(self.backendSetName) && size(self.backendSetName) > 0) || (has(self.services) && size(self.services) > 0 && self.services.all(s, has(s.backendSetName) && size(s.backendSetName) > 0))",message="the backends need a set: set backendSetName, here or on every entry of services"
// +kubebuilder:validation:XValidation:rule="!has(self.minBackends) || !has(self.maxBackends) || self.minBackends <= self.maxBackends",message="minBackends is above maxBackends: lower the one or raise the other"
type LBRegistrarSpec struct {
	// LoadBalancerID is the OCID of an OCI Load Balancer or Network Load Balancer.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^ocid1[.](network)?loadbalancer([.][a-z0-9-]*){2,3}[.][a-zA-Z0-9_-]+$')",message="must be an OCID that starts with ocid1.loadbalancer. or ocid1.networkloadbalancer.; copy it from the balancer's details page"
	// +optional
	LoadBalancerID string `json:"loadBalancerId,omitempty"`
	// APIKey signs OCI requests as a user.
	// +optional
	APIKey *APIKey `json:"apiKey,omitempty"`
	// OCI chooses an identity that needs no key.
	// +optional
	OCI *OCI `json:"oci,omitempty"`
	// HAProxy registers the nodes with HAProxy in place of OCI.
	// +optional
	HAProxy *HAProxy `json:"haproxy,omitempty"`
	// Plugin registers the nodes with a balancer that a plugin provides.
	// +optional
	Plugin *Plugin `json:"plugin,omitempty"`

	// BackendSetName is the set to fill (for HAProxy, the backend), and the
	// default for every entry of services.
	// +optional
	BackendSetName SetName `json:"backendSetName,omitempty"`
	// Weight of each backend, and the default for every entry of services. If it is
	// not set, no weight is changed, and a new backend gets the weight of its peers.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Weight int32 `json:"weight,omitempty"`
	// Services whose node ports or pods become backends. It overrides service, port and nodePort.
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Services []ServicePort `json:"services,omitempty"`
	// Service is one Service whose node port or pods become backends. Its own
	// weight and backendSetName are ignored. It overrides port and nodePort.
	// +optional
	Service *ServicePort `json:"service,omitempty"`
	// Port is a fixed port on every node. It overrides nodePort.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// NodePort is another name for port.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	// +optional
	NodePort int32 `json:"nodePort,omitempty"`

	// NodeSelector chooses the nodes, and with them their pods. The default is all of them.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn'] ? has(e.values) && size(e.values) > 0 : e.operator in ['Exists', 'DoesNotExist'] && (!has(e.values) || size(e.values) == 0))",message="each expression needs the operator In or NotIn with values, or Exists or DoesNotExist with none"
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// AddressType says which of a node's addresses to register. The default is InternalIP.
	// +kubebuilder:validation:Enum=InternalIP;ExternalIP
	// +optional
	AddressType AddressType `json:"addressType,omitempty"`
	// IPFamily of the addresses. The default is the set's own, or IPv4 where it takes both.
	// +kubebuilder:validation:Enum=IPv4;IPv6
	// +optional
	IPFamily string `json:"ipFamily,omitempty"`
	// IgnoreExcludeLabel keeps nodes that carry the label
	// node.kubernetes.io/exclude-from-external-load-balancers, as control planes do.
	// +optional
	IgnoreExcludeLabel bool `json:"ignoreExcludeLabel,omitempty"`

	// ReadinessGates must all be ready, as must the Node, before it joins. They
	// are checked in order.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	// +optional
	ReadinessGates []ReadinessGate `json:"readinessGates,omitempty"`
	// SkipPhases counts phases as passed. With Ready, a node joins whatever its
	// condition and gates say. With Healthy, a backend is good once it is present.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="self.all(p, p in ['Ready', 'Healthy'])",message="only Ready and Healthy can be skipped"
	// +listType=set
	// +optional
	SkipPhases []Phase `json:"skipPhases,omitempty"`
	// StalledAfter is how long a joining node may stay in one phase before its
	// NodeClean shows it as stalled. The default is 10m. It is also how long a new
	// pod's readiness gate waits for the balancer. There the default is 5m.
	// ---
	// Each duration lets a number past the type check, so that its rule can refuse the number with a hint.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$')",message="must be a duration with a unit, such as 60s or 5m"
	// +optional
	StalledAfter *metav1.Duration `json:"stalledAfter,omitempty"`
	// Drain says when a node is drained, and for how long.
	// +optional
	Drain Drain `json:"drain,omitzero"`
	// Hooks are plugins that set weights, hold removals or refuse writes. Those of
	// one type are asked in order. None is asked before a deleted Node is removed.
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.map(h, has(h.timeoutSeconds) ? h.timeoutSeconds : 1).sum() <= 4",message="the hooks' timeouts add up to more than 4 seconds: shorten one"
	// +listType=map
	// +listMapKey=name
	// +listMapKey=type
	// +optional
	Hooks []Hook `json:"hooks,omitempty"`

	// MinBackends is how many healthy backends must stay in each set. Below that, nothing drains,
	// and the backend of a deleted Node stays while it passes its health check. The default is 1.
	// Setting it also confirms an edit that shrinks a set by more than half.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinBackends *int32 `json:"minBackends,omitempty"`
	// MaxBackends is the most backends in each set. Past it, a stable subset spread
	// over zones is registered. The default is the balancer's limit.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxBackends *int32 `json:"maxBackends,omitempty"`
	// Ownership is Shared (the default) to touch only our own backends, adopting
	// those that equal a wanted one, or Exclusive to remove all others too.
	// +kubebuilder:validation:Enum=Shared;Exclusive
	// +optional
	Ownership Ownership `json:"ownership,omitempty"`
	// DeletionPolicy says what happens to our backends when the registrar is
	// deleted or names another set. Retain (the default) leaves them; Deregister
	// drains and removes them.
	// +kubebuilder:validation:Enum=Retain;Deregister
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// Suspend stops all reads of and writes to the balancer.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// DryRun reports the plan in status.planned and never writes to the balancer,
	// not even on deletion.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// SetName is the name of a backend set.
//
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule="self.matches('^([a-zA-Z0-9_-]+([.:][a-zA-Z0-9_-]+)*)?$')",message="must be the set's name as the balancer shows it: letters, digits, - and _, with single dots or colons between them"
type SetName string

// ServicePort is one port of a Service.
//
// +kubebuilder:validation:XValidation:rule="!has(self.targetType) || self.targetType != 'Pod' || !(has(self.useHealthCheckNodePort) && self.useHealthCheckNodePort)",message="a pod has no healthCheckNodePort: remove useHealthCheckNodePort, or set targetType to Node"
type ServicePort struct {
	// Name of the Service.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Namespace of the Service.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Port is the number or name of one of the Service's ports.
	Port intstr.IntOrString `json:"port"`

	// TargetType is Node (the default) to register the nodes at the node port, or Pod to
	// register the Service's pods at the target port. The balancer must reach pod addresses.
	// +kubebuilder:validation:Enum=Node;Pod
	// +optional
	TargetType TargetType `json:"targetType,omitempty"`
	// FilterByEndpoints registers only the nodes that run a ready endpoint of
	// this port. The default is true if the Service has externalTrafficPolicy: Local.
	// +optional
	FilterByEndpoints *bool `json:"filterByEndpoints,omitempty"`
	// UseHealthCheckNodePort has HAProxy check the Service's healthCheckNodePort, if it
	// has one. That needs an HTTP check which accepts any 200. With false, each
	// backend's own port is checked. If it is not set, no check port is changed.
	// +optional
	UseHealthCheckNodePort *bool `json:"useHealthCheckNodePort,omitempty"`
	// Weight of these backends. The default is spec.weight.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Weight int32 `json:"weight,omitempty"`
	// BackendSetName is the set for these backends. The default is spec.backendSetName.
	// +optional
	BackendSetName SetName `json:"backendSetName,omitempty"`
}

// TargetType says what a Service's backends are.
type TargetType string

// The target types.
const (
	TargetNode TargetType = "Node"
	TargetPod  TargetType = "Pod"
)

// Drain says when a node is drained, and for how long.
type Drain struct {
	// Timeout is how long open connections get, from when the balancer shows the
	// drain flag. It ends sooner if the balancer reports none. The default is 60s.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$')",message="must be a duration with a unit, such as 60s or 5m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Taints are keys of taints that drain a node, on top of those of
	// cluster-autoscaler and Karpenter.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.all(t, !t.contains('=') && !t.contains(':'))",message="give each taint's key alone, with no =value or :effect"
	// +listType=set
	// +optional
	Taints []string `json:"taints,omitempty"`
	// OnCordon drains a cordoned node.
	// +optional
	OnCordon bool `json:"onCordon,omitempty"`
	// OnNotReady drains a node that is NotReady, or has a gate that is pending again.
	// +optional
	OnNotReady bool `json:"onNotReady,omitempty"`
}

// ReadinessGate judges one value of the Node, or of pods on it. A value that is
// missing, or in none of the lists, is pending.
type ReadinessGate struct {
	// Name is shown wherever the gate blocks a node.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Pod reads the value from pods on the node, not from the Node. One ready pod is enough.
	// +optional
	Pod *PodSelector `json:"pod,omitempty"`
	// JSONPath picks the value, as in kubectl: {.status.conditions[?(@.type=="Ready")].status}.
	// It sees labels, annotations, and each condition's type, status and reason.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^[{][.](metadata[.](labels|annotations)|status[.]conditions)[^{}]*[}]$')",message="must be in braces and start with .metadata.labels, .metadata.annotations or .status.conditions, such as {.metadata.labels.warm}"
	JSONPath string `json:"jsonPath"`
	// Ready values let the node join.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Ready []string `json:"ready"`
	// Pending values keep the node from joining, but leave it in if it has joined.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Pending []string `json:"pending,omitempty"`
	// Failed values keep the node from joining, and drain it if it has joined.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Failed []string `json:"failed,omitempty"`
	// StabilizeFor is how long a value must last before it moves the node in or out.
	// ---
	// Older API servers ignore maxLength when they estimate a rule's cost here, so in a list each must be short.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$`
	// +kubebuilder:validation:XValidation:rule=`type(self) != string || self.matches(r'^\d\S*$')`,message="must be a duration with a unit, such as 60s or 5m"
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('[smh]$')",message="must be a duration with a unit, such as 60s or 5m"
	// +optional
	StabilizeFor *metav1.Duration `json:"stabilizeFor,omitempty"`
}

// PodSelector names pods by namespace and labels.
type PodSelector struct {
	// Namespace of the pods.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// Selector of the pods.
	Selector metav1.LabelSelector `json:"selector"`
}

// AddressType is a kind of node address.
type AddressType string

// The addresses that can be registered.
const (
	InternalIP AddressType = "InternalIP"
	ExternalIP AddressType = "ExternalIP"
)

// Ownership says whether a set may hold backends that are not ours.
type Ownership string

// The kinds of ownership.
const (
	Shared    Ownership = "Shared"
	Exclusive Ownership = "Exclusive"
)

// DeletionPolicy says what happens to backends in a set that is no longer named.
type DeletionPolicy string

// The deletion policies.
const (
	Retain     DeletionPolicy = "Retain"
	Deregister DeletionPolicy = "Deregister"
)
