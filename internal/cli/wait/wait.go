package wait

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/internal/cli/wait/judge"
)

// recheckInterval is how often a wait looks at what it cannot watch.
const recheckInterval = 2 * time.Second

// wait gathers what its watches see into one feed.
type wait struct {
	*Tracker
	target Target
	// lines carries Events and warnings.
	lines chan Line
	// unwatched are the queries for Events that have yet to start.
	unwatched []query
	// recheck, if set, is how often to judge again although no watch has a change.
	recheck time.Duration
}

// verdictFunc judges the objects that each query finds.
type verdictFunc func(views [][]*unstructured.Unstructured) (judge.Verdict, error)

// view is all the objects of one query.
type view struct {
	query   int
	objects []*unstructured.Unstructured
}

func (t *Tracker) newWait(target Target) *wait {
	return &wait{Tracker: t, target: target, lines: make(chan Line)}
}

// until judges the queries' objects at every change, until a verdict or a timeout ends the wait.
func (w *wait) until(ctx context.Context, goal judge.State, verdictOn verdictFunc, queries ...query) error {
	var watches sync.WaitGroup
	defer watches.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	changes := make(chan view)
	for i, q := range queries {
		watches.Go(func() {
			stop(q.follow(ctx, w.client,
				func(objects []*unstructured.Unstructured) { send(ctx, changes, view{i, objects}) },
				func(err error) { send(ctx, w.lines, warning(w.target, "lost the watch, and trying again: %v", err)) }))
		})
	}

	views, answered := make([][]*unstructured.Unstructured, len(queries)), sets.New[int]()
	last := judge.Verdict{State: judge.Waiting, Message: "the API server has not answered"}
	deadline, quiet, recheck := after(w.Timeout), after(w.NoActivityTimeout), time.Tick(w.recheck)
	for last.State == judge.Waiting {
		select {
		case change := <-changes:
			views[change.query] = change.objects
			answered.Insert(change.query)
		case <-recheck:
		case line := <-w.lines:
			w.Feed(line)
			if line.Type == EventLine {
				quiet = after(w.NoActivityTimeout)
			}
			continue
		case <-deadline:
			return w.giveUp(TimedOut, "after %s, %s", w.Timeout, last.Message)
		case <-quiet:
			return w.giveUp(NoActivity, "nothing happened for %s, and %s", w.NoActivityTimeout, last.Message)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if len(answered) < len(queries) {
			continue
		}
		next, err := verdictOn(views)
		if err != nil {
			return err
		}
		for _, events := range w.unwatched {
			watches.Go(func() { w.relayEvents(ctx, events) })
		}
		w.unwatched = nil
		if next != last {
			last, quiet = next, after(w.NoActivityTimeout)
			w.report(last)
		}
	}
	if last.State != goal {
		return &UnmetError{last}
	}
	return nil
}

func (w *wait) giveUp(state judge.State, format string, args ...any) error {
	v := judge.Verdict{State: state, Message: fmt.Sprintf(format, args...)}
	w.report(v)
	return &UnmetError{v}
}

func (w *wait) report(v judge.Verdict) {
	w.Feed(Line{Time: time.Now(), Object: w.target.String(), Type: StateLine, State: v.State, Message: v.Message})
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
