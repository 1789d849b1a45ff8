package history

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Job is work on an entry that may wait for NATS.
type Job[T any] func(context.Context) (T, error)

// Pipe is [Scan] with some jobs running ahead, which hides the round trips to
// NATS. Start and finish are each called in the log's order. A nil job is skipped.
func Pipe[T any](
	ctx context.Context, log Log, filter Filter, start func(Entry) (Job[T], error), finish func(T) error,
) error {
	type result struct {
		value T
		err   error
	}
	const ahead = 32
	results := make(chan chan result, ahead)
	group, groupCtx := errgroup.WithContext(ctx)
	var scanErr error // returned last, so that the entries before it are finished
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
