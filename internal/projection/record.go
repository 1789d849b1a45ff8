package projection

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// NewRecord returns the NodeClean of a node that has none.
func NewRecord(name string, uid types.UID, addresses []v1alpha1.NodeAddress) *v1alpha1.NodeClean {
	return &v1alpha1.NodeClean{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{v1alpha1.CleanFinalizer}},
		Spec:       v1alpha1.NodeCleanSpec{NodeUID: uid, Addresses: addresses},
	}
}

// InStep reports whether a NodeClean needs nothing done to it. Either may be nil.
func InStep(node *Node, record *v1alpha1.NodeClean) bool {
	switch {
	case record == nil:
		return node == nil
	case record.DeletionTimestamp != nil:
		return true
	}
	return node != nil && record.Spec.NodeUID == node.UID && slices.Equal(record.Spec.Addresses, node.addresses) &&
		slices.Contains(record.Finalizers, v1alpha1.CleanFinalizer)
}
