package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
)

// refusalRetry is how long a change that the balancer refused waits for its next try.
const refusalRetry = 30 * time.Second

// isolate keeps a change that the balancer refuses from blocking the others. A
// balancer refuses a write as a whole, so the suspects are halved until one is
// left. A change that is known to be refused is only ever sent alone.
func isolate(changes []event.Change, backends []v1alpha1.BackendRecord) []event.Change {
	var edits, fresh, suspects, refused []event.Change
	for _, change := range changes {
		switch record := ledger.FindBackend(backends, change.Address); {
		case !ledger.Refusable(change.Action):
			edits = append(edits, change)
		case record != nil && record.Refusal != nil:
			refused = append(refused, change)
		case record != nil && record.Suspect:
			suspects = append(suspects, change)
		default:
			fresh = append(fresh, change)
		}
	}
	// Additions go first. If the set refuses every update, a new node must not wait for that search.
	slices.SortStableFunc(suspects, func(a, b event.Change) int { return cmp.Compare(a.Action, b.Action) })
	known, accepted := ledger.Refusals(backends)
	switch {
	case len(suspects) > 0 && len(edits) > 0:
		return edits
	case len(suspects) > 0:
		// Fresh changes wait. A second bad one among them would move the suspicion for ever.
		return suspects[:(len(suspects)+1)/2]
	case len(fresh) > 0 && len(known) > 1 && accepted == 0:
		// The set may refuse them all, and then a search for each would waste writes.
		return slices.Concat(edits, fresh[:1])
	case len(refused) == 0 || len(edits)+len(fresh) > 0:
		return slices.Concat(edits, fresh)
	}
	refusedAt := func(c event.Change) time.Time { return ledger.FindBackend(backends, c.Address).Refusal.At.Time }
	return []event.Change{slices.MinFunc(refused, func(a, b event.Change) int { return refusedAt(a).Compare(refusedAt(b)) })}
}

// retryRefused returns the reason to give for a change, which is Refused if it is
// a retry. If the balancer refused the change too recently, it also returns a hold.
func retryRefused(s *backendSet, r *row, why target.Reason, fx *effects) (target.Reason, hold) {
	refusal := r.next.Refusal
	if refusal == nil {
		return why, hold{}
	}
	why = target.Because(v1alpha1.ReasonRefused, "the balancer refused it: %s", refusal.Message)
	due := refusal.At.Add(refusalRetry)
	if !s.Now.Before(due) || target.RetriedAt(r.node, v1alpha1.PhaseRegistered).After(refusal.At.Time) {
		return why, hold{}
	}
	fx.recheckAt(due)
	return why, hold{Reason: why}
}
