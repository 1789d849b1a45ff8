package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func (f *Function) syncNode(ctx context.Context, name string, since kube.Versions) error {
	before, err := kube.Find(ctx, f.Kube.Recent().NodeCleans.Get, name)
	if err != nil || before == nil {
		return err
	}
	registrars, err := f.registrars.since(ctx, f.Kube.Recent(), since)
	if err != nil {
		return err
	}
	if before.DeletionTimestamp != nil {
		if released, err := f.releaseIfClean(ctx, before, registrars); released || err != nil {
			return err
		}
	}
	cluster, err := f.Snapshots.Read(ctx)
	if err != nil {
		return err
	}
	if !caughtUp(cluster, before, registrars) {
		// After a late event it may be the cached list that is behind, and waiting would never fix that.
		if _, err := f.registrars.since(ctx, f.Kube, latest); err != nil {
			return err
		}
		return event.Again(time.Second) // the bridge's own wake-up will come first
	}

	now := f.Now()
	var changesAt time.Time
	after, err := kube.Patch(ctx, f.Kube.NodeCleans, before, func(record *v1alpha1.NodeClean) {
		changesAt = setProgress(record, registrars, cluster, now)
	}, "status")
	if err != nil {
		return fmt.Errorf("patch the status of NodeClean %s: %w", name, err)
	}
	f.createEvents(ctx, after, "NodeClean", nodeEvents(before, after))
	if changesAt.IsZero() {
		return nil
	}
	return event.Again(changesAt.Sub(now))
}

// caughtUp reports whether the snapshot has the record's request, and what the registrars ask about.
func caughtUp(cluster *snapshot.Snapshot, record *v1alpha1.NodeClean, registrars []*v1alpha1.LBRegistrar) bool {
	if node := cluster.Machine(record.Name, record.Spec.NodeUID); node != nil {
		var retry *v1alpha1.RetryRequest
		if node.Retry != nil {
			retry = &node.Retry.RetryRequest
		}
		if !equality.Semantic.DeepEqual(node.Drain, record.Spec.Drain) ||
			!equality.Semantic.DeepEqual(retry, record.Spec.Retry) {
			return false
		}
	}
	return !slices.ContainsFunc(registrars, func(r *v1alpha1.LBRegistrar) bool {
		seen := cluster.Registrar(r.Name)
		return (seen == nil || seen.Generation != r.Generation) && len(cluster.Scope.Lacks(&r.Spec)) > 0
	})
}

// releaseIfClean removes the finalizer of a deleted NodeClean. It reads the Node
// and then the ledgers, both live. Reconcile saves a ledger and then reads the
// Node. So either reconcile finds the Node gone, or this finds it in a ledger.
func (f *Function) releaseIfClean(
	ctx context.Context, record *v1alpha1.NodeClean, registrars []*v1alpha1.LBRegistrar,
) (bool, error) {
	node, err := kube.Find(ctx, f.Kube.CoreV1().Nodes().Get, record.Name)
	if err != nil {
		return false, err
	}
	// The record of a live node was deleted by hand, or with its CRD, and has nothing to wait for.
	if uid := record.Spec.NodeUID; node == nil || node.UID != uid {
		if listed(registrars, uid) {
			return false, nil
		}
		if registrars, err = f.registrars.since(ctx, f.Kube, latest); err != nil || listed(registrars, uid) {
			return false, err
		}
	}
	_, err = kube.Patch(ctx, f.Kube.NodeCleans, record, func(record *v1alpha1.NodeClean) {
		kube.SetFinalizer(record, v1alpha1.CleanFinalizer, false)
	})
	if err != nil {
		return false, fmt.Errorf("release NodeClean %s: %w", record.Name, err)
	}
	f.Log.InfoContext(ctx, "released a NodeClean", "node", record.Name)
	return true, nil
}

func listed(registrars []*v1alpha1.LBRegistrar, node types.UID) bool {
	for _, r := range registrars {
		for _, backend := range r.Ledger.Backends() {
			if backend.NodeUID == node {
				return true
			}
		}
	}
	return false
}
