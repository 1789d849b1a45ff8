package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
)

// affectedBy returns the other registrars of each set in which the next record takes or gives up a backend.
func (s *balancerSync) affectedBy(r *registrar, next *v1alpha1.BalancerRecord) (affected []*registrar) {
	sameAddress := func(a, b v1alpha1.BackendRecord) bool { return a.Address == b.Address }
	backends := func(record *v1alpha1.BalancerRecord, set string) []v1alpha1.BackendRecord {
		return cmp.Or(ledger.FindSet(record, set), &v1alpha1.SetRecord{}).Backends
	}
	changes := func(set string) bool {
		return !slices.EqualFunc(backends(&r.record, set), backends(next, set), sameAddress)
	}
	for _, other := range s.registrars {
		recorded := func(set v1alpha1.SetRecord) bool { return changes(set.Name) }
		if other != r && (slices.ContainsFunc(other.record.Sets, recorded) || slices.ContainsFunc(other.setNames(), changes)) {
			affected = append(affected, other)
		}
	}
	return affected
}

// confirmOthers fails if a registrar or its ledger has changed since it was loaded. They are loaded one
// by one, so an older copy may list a backend that has been handed over in the meantime.
func (s *balancerSync) confirmOthers(ctx context.Context, others []*registrar) error {
	for _, r := range others {
		if r.object == nil {
			continue
		}
		objects, err := s.Kube.FindLedgers(ctx, r.Name, s.balancer)
		if err != nil {
			return err
		}
		live, err := kube.Find(ctx, s.Kube.Registrars.Get, r.Name)
		if err != nil {
			return err
		}
		same := func(l *v1alpha1.LBLedger) bool { return l.ResourceVersion == r.object.ResourceVersion }
		if live == nil || live.UID != r.UID || live.Generation != r.Generation || !slices.ContainsFunc(objects, same) {
			return errChanged
		}
	}
	return nil
}
