package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// begin settles the registrar's metadata, and reports whether it may touch the balancer.
func (t *turn) begin(ctx context.Context) (bool, error) {
	r := t.registrar
	// Until the snapshot has the registrar, it may be that of another cluster.
	if seen := t.cluster.Registrar(r.Name); seen == nil || seen.UID != r.UID {
		t.again(time.Second)
		return false, nil
	}
	ours := r.BelongsTo(t.cluster.Cluster)
	deregisters := ours && r.Spec.DeletionPolicy == v1alpha1.Deregister && !r.Spec.DryRun
	if r.DeletionTimestamp == nil {
		if !ours || r.Suspended() {
			return false, nil
		}
		// The finalizer goes on before anything is added.
		return true, t.patchMetadata(ctx, func(r *v1alpha1.LBRegistrar) {
			kube.SetFinalizer(r, v1alpha1.DeregisterFinalizer, deregisters)
			metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.ClusterAnnotation, string(t.cluster.Cluster))
		})
	}

	if !slices.Contains(r.Finalizers, v1alpha1.DeregisterFinalizer) {
		return false, nil
	}
	if deregisters && ownsBackends(r) {
		// Pruning the CRD deletes every registrar, and nobody means that to empty every balancer.
		pruned, err := t.Kube.RegistrarCRDDeleting(ctx)
		if err != nil || !pruned {
			return !r.Suspended(), err
		}
	}
	return false, t.release(ctx)
}

// releaseIfDone lets a deleted registrar go once its last backend has.
func (t *turn) releaseIfDone(ctx context.Context) error {
	if t.abandoned || t.registrar.DeletionTimestamp == nil || ownsBackends(t.registrar) {
		return nil
	}
	return t.release(ctx)
}

func (t *turn) release(ctx context.Context) error {
	return t.patchMetadata(ctx, func(r *v1alpha1.LBRegistrar) { kube.SetFinalizer(r, v1alpha1.DeregisterFinalizer, false) })
}

func (t *turn) patchMetadata(ctx context.Context, edit func(*v1alpha1.LBRegistrar)) error {
	patched, err := kube.Patch(ctx, t.Kube.Registrars, t.registrar, edit)
	if apierrors.IsNotFound(err) {
		return errOvertaken
	}
	if err != nil {
		return fmt.Errorf("patch its metadata: %w", err)
	}
	t.registrar = patched
	return nil
}

func ownsBackends(r *v1alpha1.LBRegistrar) bool {
	for range r.Status.Ledger.Backends() {
		return true
	}
	return false
}
