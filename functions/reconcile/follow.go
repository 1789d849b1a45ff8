package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

const (
	// maxPoll is the longest time between two checks of a write.
	maxPoll = 5 * time.Second
	// overdue is how long a write may run before that counts as a failure.
	overdue = 10 * time.Minute
)

// follow checks once on each write in flight, and returns the registrars whose write has ended.
func (s *balancerSync) follow(ctx context.Context, active []*registrar) (finished []*registrar) {
	for _, r := range active {
		if r.record.Write == nil {
			continue
		}
		if s.followWrite(ctx, r); r.record.Write == nil {
			finished = append(finished, r)
		}
	}
	return finished
}

// writeInFlight reports whether a write of ours is running, or may be. One that
// cannot be followed does not count, so that it does not hold up the other registrars.
func (s *balancerSync) writeInFlight(active []*registrar) bool {
	return slices.ContainsFunc(active, func(r *registrar) bool {
		write := r.record.Write
		return write != nil && (write.WorkID == "" || !s.backingOff(r))
	})
}

func (s *balancerSync) followWrite(ctx context.Context, r *registrar) {
	write := r.record.Write
	switch {
	case write.WorkID == "" && s.Now().Before(write.SendBy.Time):
		// Its worker died, or is paused and may yet send it.
		s.againBy(write.SendBy.Time)
		return
	case write.WorkID == "":
		s.endWrite(ctx, r, unavailable("the worker stopped before it learned the outcome"), 0)
		r.record.Failure = nil // the read that follows shows what happened
		return
	case s.backingOff(r):
		s.againBy(r.record.Failure.NotBefore.Time)
		return
	case s.Now().Before(r.firstPoll()):
		s.againBy(r.firstPoll())
		return
	}

	progress, err := s.progress(ctx, r)
	switch {
	case provider.CodeOf(err) == provider.NotFound:
		s.endWrite(ctx, r, unavailable(err.Error()), 0)
	case err != nil:
		s.balancerFailed(ctx, r, err)
	case progress.Done:
		s.endWrite(ctx, r, progress.Failure, progress.Took)
	case s.Now().Sub(write.Started.Time) > overdue:
		s.fail(ctx, r, v1alpha1.ReasonBalancerBusy, write.Set, fmt.Sprintf(
			"the work request %s has run for over 10 minutes: look at it in the provider's console", write.WorkID))
	default:
		s.againBy(s.nextPoll(r))
	}
}

func (s *balancerSync) progress(ctx context.Context, r *registrar) (provider.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.open(ctx, r); err != nil {
		return provider.Progress{}, err
	}
	return r.opened.Progress(ctx, r.record.Write.WorkID)
}

// firstPoll expects a write to take as long as the last one did, since providers throttle calls.
func (r *registrar) firstPoll() time.Time {
	expected := 20 * time.Millisecond
	if last := r.record.LastWrite; last != nil {
		expected += last.Took.Duration + last.Took.Duration/50
	}
	return r.record.Write.Started.Add(min(expected, 3*maxPoll))
}

// nextPoll backs off once a write is late. It also waits at least as long as
// this sync has taken, so that under load polls yield to writes yet to be sent.
func (s *balancerSync) nextPoll(r *registrar) time.Time {
	now, first := s.Now(), r.firstPoll()
	pause := now.Sub(s.started)
	if !now.Before(first) {
		pause = max(pause, 50*time.Millisecond+now.Sub(first)*2/3)
	}
	return now.Add(max(first.Sub(now), min(pause, maxPoll)))
}

// endWrite ends the write in flight, in the record and in the log. Failure is nil if it succeeded.
func (s *balancerSync) endWrite(ctx context.Context, r *registrar, failure *provider.Error, took time.Duration) {
	write, now := r.record.Write, s.now()
	if failure == nil {
		ledger.Succeed(&r.record, took, now)
		s.Log.InfoContext(ctx, "write confirmed",
			"registrar", r.Name, "set", write.Set, "changes", write.Summary, "request", write.RequestID)
	} else {
		reason := cmp.Or(reasons[failure.Code], v1alpha1.ReasonWriteFailed)
		if isolated := ledger.Fail(&r.record, failure, now); isolated {
			reason = v1alpha1.ReasonRefused
		}
		s.fail(ctx, r, reason, write.Set, fmt.Sprintf("could not %s in set %q: %v", write.Summary, write.Set, failure))
	}
	s.logOutcome(ctx, r, write, failure)
}
