package election

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// clockSkew is how far the caller's clock may be from a bridge's.
const clockSkew = time.Minute

// Leases returns lbreg's Leases in a namespace, or in all if that is empty. The one that was renewed last is first.
func Leases(ctx context.Context, client kubernetes.Interface, namespace string) ([]coordinationv1.Lease, error) {
	list, err := client.CoordinationV1().Leases(namespace).
		List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName})
	if err != nil {
		return nil, err
	}
	// A node may be called lbreg too.
	leases := slices.DeleteFunc(list.Items, func(l coordinationv1.Lease) bool {
		return l.Namespace == corev1.NamespaceNodeLease || l.Spec.RenewTime == nil
	})
	slices.SortFunc(leases, func(a, b coordinationv1.Lease) int { return b.Spec.RenewTime.Compare(a.Spec.RenewTime.Time) })
	return leases, nil
}

// Held reports whether a bridge may still hold the Lease.
func Held(lease *coordinationv1.Lease) bool {
	return HolderHost(lease) != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < clockSkew
}

// HolderHost names the pod or the machine that holds the Lease, which may be nil. It is empty if none does.
func HolderHost(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	host, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return host
}
