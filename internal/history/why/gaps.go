package why

import (
	"slices"
	"time"

	"github.com/lbreg/lbreg/internal/history"
)

func (q *query) takeGap(e history.Entry, period history.Period) error {
	if period.To.After(q.lastGapEnd) {
		q.lastGapEnd = period.To
	}
	if period.From.Before(q.At) && period.To.After(q.gap.To) {
		q.gap = period
	}
	text, err := history.Describe(e, "")
	if q.Gaps = append(q.Gaps, Note{e.Time, text}); len(q.Gaps) > 2*maxNotes {
		q.Gaps = slices.Delete(q.Gaps, maxNotes, maxNotes+1)
		q.MoreGaps++
	}
	return err
}

// carryForward returns what a state that was seen at one time proves about the time that was asked about.
func (q *query) carryForward(state history.State, seen time.Time) Membership {
	if state != history.Unknown && q.gap.Hides(seen, q.At) {
		return Membership{State: history.Unknown, LastKnown: state}
	}
	return Membership{State: state}
}

// applyGaps withdraws every claim that would reach across a gap.
func (q *query) applyGaps() {
	for _, b := range q.backends {
		b.Membership = q.carryForward(b.State, b.seen)
		if b.State == history.Unknown || q.gap.Hides(b.Since, q.At) {
			b.Since = time.Time{}
		}
	}
	for i := range q.Inferred {
		inferred := &q.Inferred[i]
		if b := q.backends[backendKey{inferred.Target, inferred.Address}]; b != nil && b.Pod == inferred.Pod {
			inferred.Membership = b.Membership // the two parts of an answer must agree
		} else {
			inferred.Membership = q.carryForward(inferred.State, inferred.BasedOn)
		}
	}
}
