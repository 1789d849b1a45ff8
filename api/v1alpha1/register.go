// Package v1alpha1 holds lbreg's two custom resources: LBRegistrar, which says
// which nodes belong in which balancer, and NodeClean, each node's own record.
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

// AddToScheme registers both kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &LBRegistrar{}, &LBRegistrarList{}, &NodeClean{}, &NodeCleanList{})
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
	// ClusterAnnotation on an LBRegistrar repeats the ledger's cluster, for
	// backups that leave the status out.
	ClusterAnnotation = "lbreg.dev/cluster"
	// InstanceIDAnnotation on a Node names its cloud instance when its providerID does not.
	InstanceIDAnnotation = "lbreg.dev/instance-id"
)

// Finalizers that lbreg sets.
const (
	// DeregisterFinalizer holds an LBRegistrar until its backends are gone.
	DeregisterFinalizer = "lbreg.dev/deregister"
	// CleanFinalizer holds a NodeClean until no ledger lists its node.
	CleanFinalizer = "lbreg.dev/clean"
)
