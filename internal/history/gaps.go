package history

import (
	"fmt"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/text/when"
)

// Period is a time in which a balancer may have changed without the log showing it.
// From is zero if the start is unknown.
type Period struct{ From, To time.Time }

// Hides reports whether what was seen at one time may have changed unlogged by a later one.
func (p Period) Hides(seen, at time.Time) bool { return seen.Before(p.To) && p.From.Before(at) }

// GapFinder gives each gap its period. It must be shown every entry, in the log's order.
type GapFinder struct{ latest time.Time }

// Take returns the zero Period unless the entry is a gap in which writes may be missing.
func (f *GapFinder) Take(e Entry) (Period, error) {
	if e.Type != event.LogGap {
		if e.Time.After(f.latest) {
			f.latest = e.Time
		}
		return Period{}, nil
	}
	gap, err := DataOf[event.Gap](e)
	switch {
	case err != nil || e.derived:
		return Period{}, err
	case gap.To.IsZero() && f.latest.IsZero():
		return Period{}, nil // the start of the log
	case gap.To.IsZero():
		// Only the gap's place in the log is known: it hides what followed the events before it.
		return Period{From: f.latest, To: f.latest.Add(1)}, nil
	}
	return Period{From: gap.From, To: gap.To}, nil
}

func newGap(at time.Time, format string, args ...any) Entry {
	return newEntry(event.LogGap, "log", at, event.Gap{Reason: fmt.Sprintf(format, args...)})
}

// DescribeGap gives a gap's times and its reason.
func DescribeGap(gap event.Gap) string {
	switch {
	case gap.To.IsZero():
		return gap.Reason
	case gap.From.IsZero():
		return fmt.Sprintf("until %s: %s", when.Format(gap.To), gap.Reason)
	}
	length := gap.To.Sub(gap.From).Round(time.Second)
	return fmt.Sprintf("from %s to %s (%s): %s", when.Format(gap.From), when.Format(gap.To), length, gap.Reason)
}
