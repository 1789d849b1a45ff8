package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// refusalRetry is how long a backend that the balancer refused waits for its next try.
const refusalRetry = 30 * time.Second

// blamable reports whether an action sends what a balancer may refuse: an address, a machine's id or a weight.
func blamable(action v1alpha1.Action) bool {
	return action == v1alpha1.ActionAdd || action == v1alpha1.ActionUpdate
}

// awaitsRetry reports whether a backend was refused too lately to be sent again. If it was refused at all, that becomes the why.
func (s *setPlanner) awaitsRetry(b *backend, why *verdict) bool {
	refusal := b.record.Refusal
	if refusal == nil {
		return false
	}
	*why = because(v1alpha1.ReasonRefused, "the balancer refused it: %s", refusal.Message)
	due := refusal.At.Add(refusalRetry)
	if !s.Now.Before(due) || RetriedAt(b.want.node, v1alpha1.PhaseRegistered).After(refusal.At.Time) {
		return false
	}
	s.recheckAt(due)
	return true
}

// narrowToFindRefusal keeps a bad backend from blocking the rest. A balancer
// refuses a write as a whole, so the suspects are halved until one is left,
// and a backend that is known to be refused is only ever sent alone.
func (s *setPlanner) narrowToFindRefusal() {
	var edits, fresh, suspects, refused []event.Change
	for _, change := range s.result.Changes {
		switch record := findBackend(s.next.Backends, change.Address); {
		case !blamable(change.Action):
			edits = append(edits, change)
		case record != nil && record.Refusal != nil:
			refused = append(refused, change)
		case record != nil && record.Suspect:
			suspects = append(suspects, change)
		default:
			fresh = append(fresh, change)
		}
	}
	// Additions go first: if the set refuses every update, a new node must not wait for that search.
	slices.SortStableFunc(suspects, func(a, b event.Change) int { return cmp.Compare(a.Action, b.Action) })
	known, registered := tally(&s.next)
	switch {
	case len(suspects) > 0 && len(edits) > 0:
		s.result.Changes = edits
	case len(suspects) > 0:
		// Fresh ones wait: a second bad one among them would shift the suspicion for ever.
		s.result.Changes = suspects[:(len(suspects)+1)/2]
	case len(fresh) > 0 && len(known) > 1 && registered == 0:
		// The set may refuse them all, and then a search for each would be wasted writes.
		s.result.Changes = slices.Concat(edits, fresh[:1])
	case len(edits)+len(fresh) > 0:
		s.result.Changes = slices.Concat(edits, fresh)
	case len(refused) > 0:
		refusedAt := func(c event.Change) time.Time { return findBackend(s.next.Backends, c.Address).Refusal.At.Time }
		s.result.Changes = []event.Change{slices.MinFunc(refused, func(a, b event.Change) int { return refusedAt(a).Compare(refusedAt(b)) })}
	}
}

// blame marks the additions and updates of a refused write. It reports false if there were
// none, or if it was a retry in a set where refusals are the rule.
func blame(set *v1alpha1.SetRecord, refusal v1alpha1.Refusal) bool {
	changes, blamed, retry := 0, 0, false
	for _, b := range set.Backends {
		if b.Pending != "" {
			changes++
		}
		if blamable(b.Pending) {
			blamed, retry = blamed+1, b.Refusal != nil
		}
	}
	if blamed == 0 {
		return false
	}
	for i := range set.Backends {
		b := &set.Backends[i]
		b.Suspect = blamable(b.Pending) && changes > 1
		if blamable(b.Pending) && changes == 1 {
			b.Refusal = &refusal
		}
	}
	refused, registered := tally(set)
	return !retry || len(refused) <= registered
}

func tally(set *v1alpha1.SetRecord) (refused []v1alpha1.BackendRecord, registered int) {
	for _, b := range set.Backends {
		if b.Refusal != nil {
			refused = append(refused, b)
		} else if b.Registered {
			registered++
		}
	}
	return refused, registered
}
