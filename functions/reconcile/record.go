package reconcile

import (
	"context"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
)

// record saves the ledger with the write in it.
func (s *balancerSync) record(ctx context.Context, d *decision) error {
	d.inputHash = s.storeInput(ctx, d.input)
	d.record = *d.plan.Record.DeepCopy()
	ledger.Begin(&d.record, d.set.Name, d.set.Changes, event.NewID(), s.now())
	d.record.Write.Cause = oldestCause(d.set.Changes)
	if failure := d.record.Failure; failure != nil {
		failure.NotBefore = failure.At // this is the retry; the count of attempts stays until it succeeds
	}
	if prefetch := d.opened.Prefetch; prefetch != nil {
		prefetch(ctx, d.set.Name, d.record.Write.Token)
	}
	err := s.save(ctx, d.registrar)
	if err != nil {
		d.record = d.Ledger.Balancer(s.balancer) // the write is never sent, so it must not hold up the other registrars
	}
	return err
}

// oldestCause skips the end of a drain, which is late on purpose.
func oldestCause(changes []event.Change) string {
	var causes []string
	for _, change := range changes {
		removal := change.Action == v1alpha1.ActionRemove
		endsDrain := removal && change.Before.Drain && change.Reason != v1alpha1.ReasonNodeGone &&
			change.Reason != v1alpha1.ReasonPodGone
		if change.Cause != "" && !endsDrain {
			causes = append(causes, change.Cause)
		}
	}
	if len(causes) == 0 {
		return ""
	}
	return slices.Min(causes)
}
