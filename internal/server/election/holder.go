package election

import (
	"context"
	"strings"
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
	// A bridge that has not renewed for this long has stopped itself.
	for giveUp := time.After(renewDeadline); ; {
		named := metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName}
		list, err := client.CoordinationV1().Leases("").List(ctx, named)
		if err != nil {
			return nil, err
		}
		undecided := false
		for _, lease := range list.Items {
			if !held(lease.Spec) || lease.Namespace == "kube-node-lease" {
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
	return held(lease.Spec) && strings.HasPrefix(*lease.Spec.HolderIdentity, pod+"_") &&
		time.Since(lease.Spec.RenewTime.Time) < freshRenewal, nil
}

func held(lease coordinationv1.LeaseSpec) bool {
	hasHolder := lease.HolderIdentity != nil && *lease.HolderIdentity != ""
	return hasHolder && lease.RenewTime != nil && time.Since(lease.RenewTime.Time) < clockSkew
}
