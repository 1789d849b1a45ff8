package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
)

// restoreTime is how long a ledger from another cluster is kept without its registrar, which a restore may bring later.
const restoreTime = time.Hour

// load reads the state. It comes after the lease, so it is no older than what the last sync saw.
func (f *Function) load(ctx context.Context, wake bus.BalancerWake) (_ *balancerSync, err error) {
	s := &balancerSync{Function: f, balancer: wake.Balancer, started: f.Now()}
	if s.cluster, err = f.Snapshots.Read(ctx); err != nil {
		return nil, err
	}
	// A late wake-up does not name a registrar that has come since.
	names := sets.List(sets.New(wake.Registrars...).Insert(s.cluster.Naming[s.balancer]...))
	loaded := make([]*registrar, len(names))
	err = f.Parallel.Each(len(names), func(i int) (err error) {
		if loaded[i], err = s.loadRegistrar(ctx, names[i]); err != nil {
			return fmt.Errorf("registrar %s: %w", names[i], err)
		}
		return nil
	})
	s.registrars = slices.DeleteFunc(loaded, func(r *registrar) bool { return r == nil })
	return s, err
}

// loadRegistrar returns nil if the registrar has nothing to do with the balancer.
func (s *balancerSync) loadRegistrar(ctx context.Context, name string) (*registrar, error) {
	var live *v1alpha1.LBRegistrar
	var objects []*v1alpha1.LBLedger
	// These need not be live. Each save has a precondition, and each write is confirmed.
	recent := s.Kube.Recent()
	err := s.Parallel.All(
		func() (err error) { live, err = kube.Find(ctx, recent.Registrars.Get, name); return err },
		func() (err error) { objects, err = recent.FindLedgers(ctx, name, s.balancer); return err },
	)
	if live != nil && apierrors.IsForbidden(err) {
		err = s.reportLedgerError(ctx, live, ledgerError{err})
	}
	if err != nil {
		return nil, err
	}

	r := &registrar{}
	if live != nil {
		r.LBRegistrar = ledger.Join(live, objects...)
		r.record = r.Ledger.Balancer(s.balancer)
		// A snapshot that is not fresh may mean that it is this clock which is wrong.
		if s.cluster.Fresh(s.Now()) == nil {
			ledger.CorrectFutureTimes(&r.record, s.now())
		}
	}
	for _, object := range objects {
		if live != nil && object.Spec.RegistrarUID == live.UID {
			r.object = object
		} else if err := s.deleteOrphan(ctx, object, r.LBRegistrar); err != nil {
			return nil, err
		}
	}
	if live == nil || !slices.Contains(r.BalancerIDs(), s.balancer) && r.DeletionTimestamp == nil {
		return nil, nil
	}
	return r, s.loadOtherBalancers(ctx, r)
}

// deleteOrphan deletes the ledger of a registrar that is gone. Successor has its name now, or is nil.
func (s *balancerSync) deleteOrphan(
	ctx context.Context, object *v1alpha1.LBLedger, successor *v1alpha1.LBRegistrar,
) error {
	// A ledger from another cluster is what shows that a registrar was restored from there.
	awaitsRegistrar := successor == nil && s.Now().Sub(object.CreationTimestamp.Time) < restoreTime
	stallsRegistrar := successor != nil && !successor.BelongsTo(s.cluster.Cluster)
	if object.Spec.Cluster != s.cluster.Cluster && (awaitsRegistrar || stallsRegistrar) {
		return nil
	}
	// The first read may be older than the ledger, and have missed its registrar.
	owner, err := kube.Find(ctx, s.Kube.Registrars.Get, object.Spec.Registrar)
	if err != nil {
		return err
	}
	if owner != nil && owner.UID == object.Spec.RegistrarUID {
		return errChanged
	}
	return s.Kube.DeleteLedger(ctx, object)
}

// loadOtherBalancers adds the records that a former set depends on: it is only emptied once the new ones serve.
func (s *balancerSync) loadOtherBalancers(ctx context.Context, r *registrar) error {
	if !ledger.HasFormerSet(&r.Spec, &r.record) {
		return nil
	}
	others := slices.DeleteFunc(r.Spec.BalancerIDs(), func(id string) bool { return id == s.balancer })
	objects, err := s.Kube.FindLedgers(ctx, r.Name, others...)
	if r.object != nil {
		objects = append(objects, r.object)
	}
	r.LBRegistrar = ledger.Join(r.LBRegistrar, objects...)
	return err
}
