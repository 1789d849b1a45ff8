package reconcile

import (
	"context"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
)

// migrate moves this balancer's record from status.ledger, where earlier releases kept it, to an LBLedger.
//
// The record in the status counts for as long as it is there, and nothing else
// is saved until it is gone. So a crash at any point only repeats the copy.
func (s *balancerSync) migrate(ctx context.Context, r *registrar) error {
	legacy := r.Status.LegacyLedger
	if legacy == nil {
		return nil
	}
	if ledger.Has(legacy, s.balancer) {
		// The LBLedger may have been read after another worker finished the move, and be newer than the status.
		live, err := kube.Find(ctx, s.Kube.Registrars.Get, r.Name)
		if err != nil {
			return err
		}
		if live == nil || live.ResourceVersion != r.ResourceVersion {
			return errChanged
		}
		if err := s.store(ctx, r); err != nil {
			return err
		}
	}
	return s.patch(ctx, r, func(r *v1alpha1.LBRegistrar) {
		legacy := r.Status.LegacyLedger
		legacy.Balancers = slices.DeleteFunc(legacy.Balancers, func(b v1alpha1.BalancerRecord) bool {
			return b.ID == s.balancer
		})
		if len(legacy.Balancers) == 0 {
			r.Status.LegacyLedger = nil
		}
	}, "status")
}
