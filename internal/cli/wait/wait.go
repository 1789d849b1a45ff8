package wait

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbreg/lbreg/internal/cli/wait/judge"
)

// wait gathers what its watches see into one feed.
type wait struct {
	*Tracker
	target Target
	// lines carries Events and warnings.
	lines chan Line
	// unwatched are the queries for Events that have yet to start.
	unwatched []query
}

// verdictFunc judges all the objects that a query finds.
type verdictFunc func([]*unstructured.Unstructured) (judge.Verdict, error)

func (t *Tracker) newWait(target Target) *wait {
	return &wait{Tracker: t, target: target, lines: make(chan Line)}
}

// until judges the query's objects at every change, until a verdict or a timeout ends the wait.
func (w *wait) until(ctx context.Context, goal judge.State, q query, verdictOn verdictFunc) error {
	var watches sync.WaitGroup
	defer watches.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	views := make(chan []*unstructured.Unstructured)
	watches.Go(func() {
		stop(q.follow(ctx, w.client,
			func(objects []*unstructured.Unstructured) { send(ctx, views, objects) },
			func(err error) { send(ctx, w.lines, warning(w.target, "lost the watch, and trying again: %v", err)) }))
	})

	last := judge.Verdict{State: judge.Waiting, Message: "the API server has not answered"}
	deadline, quiet := after(w.Timeout), after(w.NoActivityTimeout)
	for last.State == judge.Waiting {
		next := last
		select {
		case objects := <-views:
			var err error
			if next, err = verdictOn(objects); err != nil {
				return err
			}
			for _, events := range w.unwatched {
				watches.Go(func() { w.relayEvents(ctx, events) })
			}
			w.unwatched = nil
		case line := <-w.lines:
			w.Feed(line)
			if line.Type == EventLine {
				quiet = after(w.NoActivityTimeout)
			}
		case <-deadline:
			next = judge.Verdict{State: TimedOut, Message: fmt.Sprintf("after %s, %s", w.Timeout, last.Message)}
		case <-quiet:
			next = judge.Verdict{State: NoActivity, Message: fmt.Sprintf("nothing happened for %s, and %s", w.NoActivityTimeout, last.Message)}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if next != last {
			last, quiet = next, after(w.NoActivityTimeout)
			w.Feed(Line{Time: time.Now(), Object: w.target.String(), Type: StateLine, State: last.State, Message: last.Message})
		}
	}
	if last.State != goal {
		return &UnmetError{last}
	}
	return nil
}

// after never fires for a timeout of 0.
func after(timeout time.Duration) <-chan time.Time {
	if timeout == 0 {
		return nil
	}
	return time.After(timeout)
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
