package election

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// clockSkew is how far the caller's clock may be from a bridge's.
const clockSkew = time.Minute

// Live returns a Lease, from any namespace, that a running bridge holds, or nil.
// A bridge that was killed leaves its name behind, so the proof is a renewal.
func Live(ctx context.Context, client kubernetes.Interface) (*coordinationv1.Lease, error) {
	firstSeen := map[types.UID]string{}
	// A bridge that has not renewed for this long has stopped of its own accord.
	for giveUp := time.After(renewDeadline); ; {
		list, err := client.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName})
		if err != nil {
			return nil, err
		}
		inDoubt := false
		for _, lease := range list.Items {
			if !held(lease.Spec) || lease.Namespace == "kube-node-lease" {
				continue
			}
			if version, seen := firstSeen[lease.UID]; seen && version != lease.ResourceVersion {
				return &lease, nil
			}
			firstSeen[lease.UID], inDoubt = lease.ResourceVersion, true
		}
		if !inDoubt {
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

func held(lease coordinationv1.LeaseSpec) bool {
	return lease.HolderIdentity != nil && *lease.HolderIdentity != "" && lease.RenewTime != nil && time.Since(lease.RenewTime.Time) < clockSkew
}
