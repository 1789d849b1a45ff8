package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/text"
)

// reportTimeout is the extra time that a sync gets to report an error, which may be that its own time ran out.
const reportTimeout = 3 * time.Second

// ledgerError is a failure to read or save an LBLedger.
type ledgerError struct{ error }

func (e ledgerError) Unwrap() error { return e.error }

// save stores the record if it has changed. It fails if another worker has saved one since it was read.
func (s *balancerSync) save(ctx context.Context, r *registrar) error {
	// Trimming comes before the comparison, or a record that needs it would be saved at every sync.
	ledger.Fit(&r.record)
	before := ledger.FindBalancer(r.LBRegistrar, r.record.ID)
	if equality.Semantic.DeepEqual(before, &r.record) {
		s.logObserved(ctx, r, before)
		return nil
	}
	if err := s.store(ctx, r); err != nil {
		return err
	}
	s.logObserved(ctx, r, before)
	all := &v1alpha1.Ledger{Cluster: s.cluster.Cluster}
	if r.object != nil {
		all.Balancers = append(all.Balancers, r.object.Spec.Record)
	}
	for _, record := range cmp.Or(r.Ledger, &v1alpha1.Ledger{}).Balancers {
		if record.ID != s.balancer {
			all.Balancers = append(all.Balancers, record)
		}
	}
	r.Ledger = all
	return nil
}

// store writes the record's LBLedger. An empty record has none.
func (s *balancerSync) store(ctx context.Context, r *registrar) (err error) {
	var stored *v1alpha1.LBLedger
	switch {
	case !equality.Semantic.DeepEqual(r.record, v1alpha1.BalancerRecord{ID: s.balancer}):
		stored, err = s.Kube.SaveLedger(ctx, r.object, ledger.NewObject(r.LBRegistrar, s.cluster.Cluster, r.record))
	case r.object != nil:
		err = s.Kube.DeleteLedger(ctx, r.object)
	}
	if err != nil {
		return ledgerError{err}
	}
	r.object = stored
	return nil
}

// reportLedgerError notes a [ledgerError] in the registrar's status, since it
// cannot go in the ledger, and clears the note if err is nil. It returns err.
func (s *balancerSync) reportLedgerError(ctx context.Context, r *v1alpha1.LBRegistrar, err error) error {
	var message string
	if errors.As(err, new(ledgerError)) && !kube.IsRace(err) {
		message = text.Truncate(text.Clean(err.Error()), maxMessage)
	} else if err != nil {
		return err
	}
	if r.Status.LedgerError(s.balancer) == message {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	return cmp.Or(err, s.patch(ctx, &registrar{LBRegistrar: r}, func(r *v1alpha1.LBRegistrar) {
		errs := slices.DeleteFunc(r.Status.LedgerErrors,
			func(e v1alpha1.LedgerError) bool { return e.Balancer == s.balancer })
		if message != "" {
			errs = append(errs, v1alpha1.LedgerError{Balancer: s.balancer, Message: message})
		}
		r.Status.LedgerErrors = errs
	}, "status"))
}
