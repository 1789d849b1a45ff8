package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/text/when"
)

// Scan visits the entries that pass the filter, and adds a gap for each decision that has no outcome.
func Scan(ctx context.Context, log Log, filter Filter, visit func(Entry) error) error {
	s := &scanner{filter: filter, visit: visit, open: map[Writer]openWrite{}}
	if err := log.Read(ctx, filter.Since, s.take); err != nil {
		return err
	}
	byID := func(a, b openWrite) int { return cmp.Compare(a.ID, b.ID) }
	for _, write := range slices.SortedFunc(maps.Values(s.open), byID) {
		if err := s.reportNoOutcome(write, "has no outcome in the log yet"); err != nil {
			return err
		}
	}
	return nil
}

type openWrite struct {
	Entry
	// concerned means that the write matches the filter's node and registrar, so its outcome does too.
	concerned bool
}

type scanner struct {
	filter Filter
	visit  func(Entry) error
	open   map[Writer]openWrite
}

func (s *scanner) take(e Entry) error {
	concerned, err := s.filter.concerns(e)
	if err == nil && (e.Type == event.WriteDecided || e.IsOutcome()) {
		concerned, err = s.pair(e, concerned)
	}
	if err != nil || !concerned || !s.filter.admits(e) {
		return err
	}
	return s.visit(e)
}

func (s *scanner) pair(e Entry, concerned bool) (bool, error) {
	write, err := WriteOf(e)
	key := write.Writer
	last, open := s.open[key]
	switch {
	case err != nil:
	case e.IsOutcome() && last.ID == write.ID:
		delete(s.open, key)
		return concerned || last.concerned, nil
	case e.IsOutcome():
	case open && last.ID == write.ID:
		s.open[key] = openWrite{last.Entry, last.concerned || concerned}
	default:
		if open {
			err = s.reportNoOutcome(last, "has no outcome in the log")
		}
		e.ID = write.ID
		s.open[key] = openWrite{e, concerned}
	}
	return concerned, err
}

func (s *scanner) reportNoOutcome(write openWrite, what string) error {
	if !write.concerned || !s.filter.admits(write.Entry) {
		return nil
	}
	gap := newGap(write.Time, "the write that %s decided on at %s %s", write.Subject, when.Format(write.Time), what)
	gap.derived = true
	return s.visit(gap)
}
