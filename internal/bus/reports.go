package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
)

// reportSubject belongs to no stream: a report with no subscriber is lost.
const reportSubject = "lbreg.reports"

// Report sends the leading bridge data for its metrics. It neither waits nor fails.
func (b *Bus) Report(data []byte) { _ = b.conn.Publish(reportSubject, data) }

// HearReports passes each report to hear, until ctx ends.
func (b *Bus) HearReports(ctx context.Context, hear func(data []byte)) error {
	return b.subscribe(ctx, reportSubject, hear)
}

func (b *Bus) subscribe(ctx context.Context, subject string, receive func(data []byte)) error {
	subscription, err := b.conn.Subscribe(subject, func(msg *nats.Msg) { receive(msg.Data) })
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	return nil
}

// Backlog counts a queue's wake-ups: those that no worker has taken, and those
// that are being handled or have asked to come again.
func (b *Bus) Backlog(ctx context.Context, queue Queue) (waiting uint64, taken int, err error) {
	consumer, err := b.js.Consumer(ctx, WorkStream, queue.Consumer())
	if err != nil {
		return 0, 0, fmt.Errorf("look up the queue %s: %w", queue.Consumer(), err)
	}
	return consumer.CachedInfo().NumPending, consumer.CachedInfo().NumAckPending, nil
}

// CountDead counts the dead letters.
func (b *Bus) CountDead(ctx context.Context) (uint64, error) {
	stream, err := b.js.Stream(ctx, DeadStream)
	if err != nil {
		return 0, fmt.Errorf("look up the dead letters: %w", err)
	}
	return stream.CachedInfo().State.Msgs, nil
}
