package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// errChanged means that an object changed after the sync read it. A fresh read is all it takes.
var errChanged = errors.New("the registrar changed during the sync")

// balancerSync is one call's work at one balancer.
type balancerSync struct {
	*Function
	balancer   string
	started    time.Time
	cluster    *snapshot.Snapshot
	registrars []*registrar
	// balancerChanged means that a watch has seen a change since the last sync.
	balancerChanged bool
	// againAt is when to sync again, or zero.
	againAt time.Time
}

// registrar is one registrar's part in a sync.
type registrar struct {
	// LBRegistrar is as the API server has it. Its Ledger has this balancer's record as last saved.
	*v1alpha1.LBRegistrar
	// object stores that record. It is nil if there is none.
	object *v1alpha1.LBLedger
	// record is what to save next.
	record v1alpha1.BalancerRecord
	opened providers.Opened
	// observed is this sync's read of the balancer, until the record that follows from it is saved.
	observed *provider.State
	// err is a failure of the API server, which ends the registrar's part. The balancer's failures go in the record.
	err error
}

// namesBalancer is false at a former balancer.
func (r *registrar) namesBalancer() bool { return slices.Contains(r.Spec.BalancerIDs(), r.record.ID) }

// finish saves what is left to save, and removes finalizers that are no longer needed.
func (s *balancerSync) finish(ctx context.Context, active []*registrar) {
	_ = s.Parallel.Each(len(active), func(i int) error {
		r := active[i]
		if r.err == nil {
			r.err = s.save(ctx, r)
		}
		if r.err == nil {
			r.err = s.releaseIfUnneeded(ctx, r)
		}
		return nil
	})
}

// result reports ledgers that cannot be saved, and returns the handler's answer.
func (s *balancerSync) result(ctx context.Context) error {
	var errs []error
	for _, r := range s.registrars {
		switch err := s.reportLedgerError(ctx, r.LBRegistrar, r.err); {
		case errors.Is(err, errChanged) || kube.IsRace(err):
			s.again(20 * time.Millisecond)
		case err != nil:
			errs = append(errs, fmt.Errorf("registrar %s: %w", r.Name, err))
		}
	}
	if len(errs) > 0 || s.againAt.IsZero() {
		return errors.Join(errs...)
	}
	if s.cluster.Fresh(s.Now()) != nil {
		s.again(ledger.MaxClockSkew) // the wait may come from a time in the future, which load has not corrected
	}
	return event.Again(s.againAt.Sub(s.Now()))
}

func (s *balancerSync) again(in time.Duration) { s.againBy(s.Now().Add(in)) }

func (s *balancerSync) againBy(at time.Time) {
	if s.againAt.IsZero() || at.Before(s.againAt) {
		s.againAt = at
	}
}

// now is as precise as the ledger's times, so that one reads back as it was written.
func (s *balancerSync) now() time.Time { return s.Now().Truncate(time.Microsecond) }
