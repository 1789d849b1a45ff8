package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/when"
)

// Scan visits the entries that pass the filter, and adds a gap for each decision that has no outcome.
func Scan(ctx context.Context, log Log, filter Filter, visit func(Entry) error) error {
	s := &scanner{filter: filter, visit: visit, open: map[writer]openWrite{}}
	if err := log.Read(ctx, filter.Since, s.take); err != nil {
		return err
	}
	for _, write := range slices.SortedFunc(maps.Values(s.open), func(a, b openWrite) int { return cmp.Compare(a.ID, b.ID) }) {
		if err := s.unanswered(write, "has no outcome in the log yet"); err != nil {
			return err
		}
	}
	return nil
}

// writer has one write in flight at most.
type writer struct{ Registrar, Balancer string }

type openWrite struct {
	Entry
	// concerned means that the write is about what the filter asks for, and so its outcome is too.
	concerned bool
}

type scanner struct {
	filter Filter
	visit  func(Entry) error
	open   map[writer]openWrite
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
	data, err := DataOf[struct {
		event.Target
		Decision  string `json:"decision"`
		Continues string `json:"continues"`
	}](e)
	key := writer{data.Registrar, data.Balancer}
	last, open := s.open[key]
	switch {
	case err != nil:
	case e.IsOutcome() && last.ID == data.Decision:
		delete(s.open, key)
		return concerned || last.concerned, nil
	case e.IsOutcome():
	case open && last.ID == data.Continues:
		s.open[key] = openWrite{last.Entry, last.concerned || concerned}
	default:
		if open {
			err = s.unanswered(last, "has no outcome in the log")
		}
		e.ID = cmp.Or(data.Continues, e.ID)
		s.open[key] = openWrite{e, concerned}
	}
	return concerned, err
}

func (s *scanner) unanswered(write openWrite, what string) error {
	if !write.concerned || !s.filter.admits(write.Entry) {
		return nil
	}
	gap := newGap(write.Time, "the write that %s decided on at %s %s", write.Subject, when.Format(write.Time), what)
	gap.derived = true
	return s.visit(gap)
}

// Job is work on an entry that may wait for NATS.
type Job[T any] func(context.Context) (T, error)

// Pipe is [Scan] with some jobs running ahead, which hides the round trips to
// NATS. Start and finish are each called in the log's order. A nil job is skipped.
func Pipe[T any](ctx context.Context, log Log, filter Filter, start func(Entry) (Job[T], error), finish func(T) error) error {
	type result struct {
		value T
		err   error
	}
	const ahead = 32
	results := make(chan chan result, ahead)
	group, groupCtx := errgroup.WithContext(ctx)
	var scanErr error // it waits its turn, so that what came before it is finished
	group.Go(func() error {
		defer close(results)
		scanErr = Scan(groupCtx, log, filter, func(e Entry) error {
			job, err := start(e)
			if job == nil {
				return err
			}
			done := make(chan result, 1)
			select {
			case results <- done:
			case <-groupCtx.Done():
				return groupCtx.Err()
			}
			group.Go(func() error {
				value, err := job(groupCtx)
				done <- result{value, err}
				return nil
			})
			return nil
		})
		return nil
	})
	group.Go(func() error {
		for done := range results {
			r := <-done
			if r.err == nil {
				r.err = finish(r.value)
			}
			if r.err != nil {
				return r.err
			}
		}
		return scanErr
	})
	return group.Wait()
}
