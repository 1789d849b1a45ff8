package bus

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
)

// NATS does not answer a publish that its disk refuses, so a caller has to stop waiting.
const (
	// HistoryWait is how long a change waits for the history to be written.
	HistoryWait = 2 * time.Second
	// failingWait replaces it after a failure, until a write succeeds.
	failingWait = 50 * time.Millisecond
)

// unloggedSubject belongs to no stream. Its data is the time of an event that could not be logged.
const unloggedSubject = "lbreg.unlogged"

var errHistorySlow = errors.New("NATS has not confirmed the write in time: check the free space on its volume")

// Log appends events to the log. It returns once all are stored, or fails fast. If they
// are not stored it tells the bridge, which logs a gap, so the caller can go ahead.
func (b *Bus) Log(ctx context.Context, events ...event.Event) error {
	began := time.Now()
	return b.logWrites.run(ctx, len(events), func(ctx context.Context) error {
		err := b.Append(ctx, events...)
		if err != nil {
			b.unlogged.CompareAndSwap(nil, &began)
		}
		b.reportUnlogged()
		return err
	})
}

// Append is [Bus.Log] for a caller that can wait, and that tries again after a failure.
// An event that is sent again within two minutes is logged once.
func (b *Bus) Append(ctx context.Context, events ...event.Event) error {
	return publish(ctx, b, events, func(e event.Event) (*nats.Msg, error) {
		msg, err := message(logSubject(e), e)
		if err == nil && len(msg.Data) > b.maxData() {
			gap := tooLarge(e, len(msg.Data))
			msg, err = message(logSubject(gap), gap)
		}
		if err == nil {
			msg.Header.Set(jetstream.MsgIDHeader, e.ID())
		}
		return msg, err
	})
}

// tooLarge returns the gap that is logged in place of an event that NATS would refuse.
func tooLarge(e event.Event, size int) event.Event {
	reason := fmt.Sprintf("an event %s about %.300q has %d bytes, which exceeds NATS's max_payload",
		e.Type(), e.Subject(), size)
	gap := event.Gap{Reason: reason, From: e.Time(), To: e.Time()}
	return event.New(e.ID(), "bus", event.LogGap, "log", e.Time(), gap)
}

// reportUnlogged keeps the time for the next try if NATS is away.
func (b *Bus) reportUnlogged() {
	since := b.unlogged.Load()
	if since != nil && b.conn.Publish(unloggedSubject, []byte(since.Format(time.RFC3339Nano))) == nil {
		b.unlogged.CompareAndSwap(since, nil)
	}
}

// WatchUnlogged calls missed whenever [Bus.Log] fails in any process, until ctx ends.
func (b *Bus) WatchUnlogged(ctx context.Context, missed func(since time.Time)) error {
	return b.subscribe(ctx, unloggedSubject, func(data []byte) {
		if since, err := time.Parse(time.RFC3339Nano, string(data)); err == nil {
			missed(since)
		}
	})
}

// failFast limits how long callers wait for writes to one stream of the history.
type failFast struct{ failing atomic.Bool }

// run lets a write finish after its caller has stopped waiting. A slow write is then
// still stored, and its success restores the full wait for later callers.
func (f *failFast) run(ctx context.Context, messages int, write func(context.Context) error) error {
	wait := HistoryWait * time.Duration(1+messages/64)
	if f.failing.Load() {
		wait = failingWait
	}
	done := make(chan error, 1)
	go func() {
		err := write(context.WithoutCancel(ctx)) // each request has its own timeout
		f.failing.Store(err != nil && !errors.Is(err, nats.ErrMaxPayload))
		done <- err
	}()
	waiting, cancel := context.WithTimeoutCause(ctx, wait, errHistorySlow)
	defer cancel()
	select {
	case err := <-done:
		return err
	case <-waiting.Done():
		f.failing.Store(true)
		return context.Cause(waiting)
	}
}
