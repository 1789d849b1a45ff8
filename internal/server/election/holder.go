package election

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// Live returns a Lease, from any namespace, that a running bridge holds, or nil.
// A bridge that was killed leaves its name behind, so the proof is a renewal.
func Live(ctx context.Context, client kubernetes.Interface) (*coordinationv1.Lease, error) {
	firstSeen := map[types.UID]string{}
	// A bridge that has not renewed for this long has stopped itself.
	for giveUp := time.After(renewDeadline); ; {
		leases, err := Leases(ctx, client, "")
		if err != nil {
			return nil, err
		}
		undecided := false
		for _, lease := range leases {
			if !Held(&lease) {
				continue
			}
			if version, seen := firstSeen[lease.UID]; seen && version != lease.ResourceVersion {
				return &lease, nil
			}
			firstSeen[lease.UID], undecided = lease.ResourceVersion, true
		}
		if !undecided {
			return nil, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-giveUp:
			return nil, nil
		case <-time.After(retryPeriod / 8):
		}
	}
}

// PodLeads reports whether the named pod holds the Lease, and has just renewed it.
func PodLeads(ctx context.Context, client kubernetes.Interface, namespace, pod string) (bool, error) {
	lease, err := client.CoordinationV1().Leases(namespace).Get(ctx, LeaseName, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	return Held(lease) && HolderHost(lease) == pod && time.Since(lease.Spec.RenewTime.Time) < freshRenewal, nil
}
