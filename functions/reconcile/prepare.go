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
	"github.com/lbreg/lbreg/internal/ledger"
)

// prepare brings each registrar's own object up to date, and returns those that may use the balancer.
func (s *balancerSync) prepare(ctx context.Context) (active []*registrar) {
	for _, r := range s.registrars {
		// Until the snapshot has the registrar, the snapshot may be that of another cluster.
		if seen := s.cluster.Registrar(r.Name); seen == nil || seen.UID != r.UID {
			s.again(time.Second)
			continue
		}
		var proceed bool
		if proceed, r.err = s.prepareRegistrar(ctx, r); proceed && r.err == nil {
			active = append(active, r)
		}
	}
	return active
}

func (s *balancerSync) prepareRegistrar(ctx context.Context, r *registrar) (proceed bool, err error) {
	ours := r.BelongsTo(s.cluster.Cluster)
	if ours {
		if err := s.migrate(ctx, r); err != nil {
			return false, err
		}
	}
	if r.DeletionTimestamp != nil {
		return s.prepareDeletion(ctx, r, ours)
	}
	if !ours || r.Suspended() {
		return false, nil
	}
	return true, s.patch(ctx, r, func(live *v1alpha1.LBRegistrar) {
		if r.needsFinalizer() {
			kube.SetFinalizer(live, v1alpha1.DeregisterFinalizer, true)
		}
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, v1alpha1.ClusterAnnotation, string(s.cluster.Cluster))
	})
}

func (s *balancerSync) prepareDeletion(ctx context.Context, r *registrar, ours bool) (proceed bool, err error) {
	switch {
	case !slices.Contains(r.Finalizers, v1alpha1.DeregisterFinalizer):
		return false, nil
	case !ours || r.Suspended() && !r.deregisters():
		return false, s.release(ctx, r)
	case !r.mustCleanUp(r.record):
		return false, s.releaseIfUnneeded(ctx, r)
	}
	// Pruning the CRD deletes every registrar, and nobody means that to empty every balancer.
	pruned, err := s.Kube.RegistrarCRDDeleting(ctx)
	if pruned {
		return false, s.release(ctx, r)
	}
	return !r.Suspended(), err
}

func (r *registrar) deregisters() bool {
	return r.Spec.DeletionPolicy == v1alpha1.Deregister && !r.Spec.DryRun
}

// mustCleanUp reports whether deleting the registrar takes a write to the record's balancer.
// Under Retain that write clears lbreg's drain flags, which nobody else would.
func (r *registrar) mustCleanUp(record v1alpha1.BalancerRecord) bool {
	if r.deregisters() {
		return ledger.HasBackends(record)
	}
	return !r.Spec.DryRun && ledger.OwnsFlags(&record)
}

// needsFinalizer is true under Deregister before anything is added, and under Retain during a drain.
func (r *registrar) needsFinalizer() bool {
	return r.deregisters() && r.DeletionTimestamp == nil || r.mustCleanUp(r.record)
}

// releaseIfUnneeded removes the finalizer once no balancer needs it. Each
// balancer's sync saves before it lists, so the last to finish sees that all have.
func (s *balancerSync) releaseIfUnneeded(ctx context.Context, r *registrar) error {
	if !slices.Contains(r.Finalizers, v1alpha1.DeregisterFinalizer) || r.needsFinalizer() {
		return nil
	}
	objects, _, err := s.Kube.ListLedgers(ctx, r.Name)
	if err != nil {
		return ledgerError{err}
	}
	all := ledger.Join(r.LBRegistrar, objects...).Ledger
	if all != nil && slices.ContainsFunc(all.Balancers, r.mustCleanUp) {
		return nil
	}
	return s.release(ctx, r)
}

func (s *balancerSync) release(ctx context.Context, r *registrar) error {
	return s.patch(ctx, r, func(r *v1alpha1.LBRegistrar) { kube.SetFinalizer(r, v1alpha1.DeregisterFinalizer, false) })
}

// patch edits the registrar's object, unless it has changed since it was read.
func (s *balancerSync) patch(
	ctx context.Context, r *registrar, edit func(*v1alpha1.LBRegistrar), subresource ...string,
) error {
	bare := *r.LBRegistrar
	bare.Ledger = nil // a patch would copy and compare it for nothing
	patched, err := kube.Patch(ctx, s.Kube.Registrars, &bare, edit, subresource...)
	if apierrors.IsNotFound(err) {
		return errChanged
	}
	if err != nil {
		return fmt.Errorf("patch the registrar: %w", err)
	}
	patched.Ledger, r.LBRegistrar = r.Ledger, patched
	return nil
}
