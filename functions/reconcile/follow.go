package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

// follow looks once at the write in flight.
func (t *turn) follow(ctx context.Context) {
	write := t.record.Write
	switch {
	case write.WorkID == "" && t.Now().Before(write.SendBy.Time):
		// Its worker died, or is paused and may yet send it.
		t.occupied = true
		t.againBy(write.SendBy.Time)
		return
	case write.WorkID == "":
		t.finish(ctx, &provider.Error{Code: provider.Unavailable, Message: "the worker stopped before it learned the outcome"}, 0)
		t.record.Failure = nil // the read that follows shows how things stand
		return
	case t.backingOff():
		return
	case t.Now().Before(t.firstPoll()):
		t.occupied = true
		t.againBy(t.firstPoll())
		return
	}

	progress, err := t.progress(ctx, write.WorkID)
	switch {
	case provider.CodeOf(err) == provider.NotFound:
		t.finish(ctx, &provider.Error{Code: provider.Unavailable, Message: err.Error()}, 0)
	case err != nil:
		t.balancerFailed(ctx, err)
	case progress.Done:
		t.finish(ctx, progress.Failure, progress.Took)
	case t.Now().Sub(write.Started.Time) > 10*time.Minute:
		t.fail(ctx, v1alpha1.ReasonBalancerBusy, fmt.Sprintf("the work request %s has run for over 10 minutes: look at it in the provider's console", write.WorkID), write.Set)
	default:
		t.occupied = true
		t.againBy(t.nextPoll())
	}
}

func (t *turn) progress(ctx context.Context, workID string) (provider.Progress, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := t.open(ctx); err != nil {
		return provider.Progress{}, err
	}
	return t.opened.Progress(ctx, workID)
}

// maxPoll is the longest between two looks at a write.
const maxPoll = 5 * time.Second

// firstPoll expects a write to take as long as the last did: users are throttled on calls.
func (t *turn) firstPoll() time.Time {
	expected := 20 * time.Millisecond
	if last := t.record.LastWrite; last != nil {
		expected += last.Took.Duration + last.Took.Duration/50
	}
	return t.record.Write.Started.Add(min(expected, 3*maxPoll))
}

// nextPoll backs off once a write is late. It also waits at least as long as
// this pass has taken, so that under load polls yield to writes yet to be sent.
func (t *turn) nextPoll() time.Time {
	now, first := t.Now(), t.firstPoll()
	pause := now.Sub(t.started)
	if !now.Before(first) {
		pause = max(pause, 50*time.Millisecond+now.Sub(first)*2/3)
	}
	return now.Add(max(first.Sub(now), min(pause, maxPoll)))
}

// finish ends the write in flight, in the log and in the record.
func (t *turn) finish(ctx context.Context, failure *provider.Error, took time.Duration) {
	write, now := t.record.Write, t.now()
	outcome := event.Outcome{
		Target: t.target(write.Set), Decision: write.Token, Cause: write.Cause, Summary: write.Summary,
		WorkID: write.WorkID, RequestID: write.RequestID, Failure: failure,
	}
	eventType := event.WriteConfirmed
	if failure == nil {
		ledger.Succeed(&t.record, took, now)
		t.Log.InfoContext(ctx, "write confirmed", "registrar", t.registrar.Name, "set", write.Set, "changes", write.Summary, "request", write.RequestID)
	} else {
		eventType = event.WriteFailed
		t.writeFailed(ctx, write, failure, ledger.Fail(&t.record, failure, now))
	}

	e := event.New(event.NewID(), source, eventType, t.registrar.Name, now, outcome)
	event.SetCause(&e, cmp.Or(write.Cause, write.Token))
	if err := t.Bus.Log(ctx, e); err != nil {
		// History is worth less than the ledger, which is saved regardless.
		t.Log.WarnContext(ctx, "cannot log the outcome of a write", "registrar", t.registrar.Name, "error", err)
	}
}
