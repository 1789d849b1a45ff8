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
// left. A change that is known to be refused is only ever sent alone, as a retry.
func isolate(changes []event.Change, backends []v1alpha1.BackendRecord) (next []event.Change, retry bool) {
	var fresh, suspects, refused []event.Change
	for _, change := range changes {
		switch record := ledger.FindBackend(backends, change.Address); {
		case record != nil && record.Refusal != nil:
			refused = append(refused, change)
		case record != nil && record.Suspect:
			suspects = append(suspects, change)
		default:
			fresh = append(fresh, change)
		}
	}
	freshUrgent, freshOthers := splitUrgent(fresh)
	urgentSuspects, otherSuspects := splitUrgent(suspects)
	known, accepted := ledger.Refusals(backends)
	switch {
	case len(suspects) > 0 && len(freshUrgent) > 0:
		return freshUrgent, false
	case len(urgentSuspects) > 0 && len(otherSuspects) > 0:
		return urgentSuspects, false
	case len(suspects) > 0:
		// Other fresh changes wait. A second bad one among them would move the suspicion for ever.
		// Additions go first. If the set refuses every update, a new node must not wait for that search.
		slices.SortStableFunc(suspects, func(a, b event.Change) int { return cmp.Compare(a.Action, b.Action) })
		return suspects[:(len(suspects)+1)/2], false
	case len(freshOthers) > 0 && len(known) > 1 && accepted == 0:
		// The set may refuse them all, and then a search for each would waste writes.
		return slices.Concat(freshUrgent, freshOthers[:1]), false
	case len(fresh) > 0 || len(refused) == 0:
		return slices.Concat(freshUrgent, freshOthers), false
	}
	refusedAt := func(c event.Change) time.Time { return ledger.FindBackend(backends, c.Address).Refusal.At.Time }
	oldest := slices.MinFunc(refused, func(a, b event.Change) int { return refusedAt(a).Compare(refusedAt(b)) })
	return []event.Change{oldest}, true
}

// splitUrgent separates drains, undrains and removals from additions and updates.
// The former are urgent, and balancers seldom refuse them.
func splitUrgent(changes []event.Change) (urgent, others []event.Change) {
	for _, change := range changes {
		if addsOrUpdates(change.Action) {
			others = append(others, change)
		} else {
			urgent = append(urgent, change)
		}
	}
	return urgent, others
}

func addsOrUpdates(action v1alpha1.Action) bool {
	return action == v1alpha1.ActionAdd || action == v1alpha1.ActionUpdate
}

// wasRefused reports whether the balancer refused this action on the backend the last time.
func (r *row) wasRefused(action v1alpha1.Action) bool {
	refusal := r.next.Refusal
	return refusal != nil && (refusal.Action == action || refusal.Action == "" && addsOrUpdates(action))
}

// retryDue returns when a refused action may be sent again. It is zero if there is no need to wait.
func retryDue(r *row, action v1alpha1.Action) time.Time {
	if !r.wasRefused(action) || target.RetriedAt(r.node, v1alpha1.PhaseRegistered).After(r.next.Refusal.At.Time) {
		return time.Time{}
	}
	return r.next.Refusal.At.Add(refusalRetry)
}

func (r *row) refused() target.Reason {
	return target.Because(v1alpha1.ReasonRefused, "the balancer refused it: %s", r.next.Refusal.Message)
}
