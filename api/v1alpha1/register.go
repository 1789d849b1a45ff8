// Package v1alpha1 holds lbreg's custom resources. An LBRegistrar says which
// nodes or pods belong in which balancer, an LBLedger lists the backends that it owns
// there, a NodeClean is one node's record, and an LBHold is an eviction or a
// deletion that waits for a drain.
//
// +kubebuilder:object:generate=true
// +groupName=nodes.peppy-ratio.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is shared with oci-lb-controller, so that its objects stay valid.
var GroupVersion = schema.GroupVersion{Group: "nodes.peppy-ratio.dev", Version: "v1alpha1"}

// AddToScheme registers every kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&LBRegistrar{}, &LBRegistrarList{}, &LBLedger{}, &LBLedgerList{},
		&NodeClean{}, &NodeCleanList{}, &LBHold{}, &LBHoldList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Annotations that lbreg reads or writes.
const (
	// SyncAnnotation on an LBRegistrar asks for a sync whenever its value changes.
	SyncAnnotation = "lbreg.dev/sync"
	// SuspendedAnnotation on an LBRegistrar acts like spec.suspend. It is outside
	// the spec so that a GitOps tool leaves it alone.
	SuspendedAnnotation = "lbreg.dev/suspended"
	// ClusterAnnotation on an LBRegistrar names the cluster that syncs it, so
	// that a backup which is restored into another cluster changes nothing.
	ClusterAnnotation = "lbreg.dev/cluster"
	// InstanceIDAnnotation on a Node names its cloud instance when its providerID does not.
	InstanceIDAnnotation = "lbreg.dev/instance-id"
	// DelayDeletionAnnotation on a Node makes cluster-autoscaler keep the machine while a ledger lists it.
	DelayDeletionAnnotation = "delay-deletion.cluster-autoscaler.kubernetes.io/lbreg"
)

// RegistrarLabel on an LBLedger has the name of its registrar, shortened if that is too long for a label.
const RegistrarLabel = "lbreg.dev/registrar"

// Names that admission uses.
const (
	// InjectLabel on a namespace, with the value "enabled", turns on readiness gates and the holding of deletions.
	InjectLabel = "lbreg.dev/inject"
	// GatedLabel is on each pod that has the readiness gate. Its value is "true", or AwaitsBalancer.
	GatedLabel = "lbreg.dev/gated"
	// AwaitsBalancer marks a pod whose gate opens only once the balancer finds its backend healthy.
	AwaitsBalancer = "balancer"
	// ServingGate is the readiness gate. It is False while the pod is being taken out of its Services.
	ServingGate = "lbreg.dev/serving"
)

// Finalizers that lbreg sets.
const (
	// DeregisterFinalizer holds an LBRegistrar until its backends are gone,
	// or under Retain until the drain flags that lbreg set are cleared.
	DeregisterFinalizer = "lbreg.dev/deregister"
	// CleanFinalizer holds a NodeClean until no ledger lists its node.
	CleanFinalizer = "lbreg.dev/clean"
)
