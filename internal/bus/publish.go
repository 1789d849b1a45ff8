package bus

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
)

const contentType = "application/cloudevents+json"

// Wake is a wake-up, and the queue that it is for.
type Wake struct {
	Queue Queue
	Event event.Event
}

// Log appends events to the log, and returns once all are stored. Sending one
// again soon after a failure does not log it twice.
func (b *Bus) Log(ctx context.Context, events ...event.Event) error {
	return publish(ctx, b, events, func(e event.Event) (*nats.Msg, error) {
		msg, err := message(logSubject(e), e)
		if err == nil {
			msg.Header.Set(jetstream.MsgIDHeader, e.ID())
		}
		return msg, err
	})
}

// Wake queues wake-ups, and returns once all are stored. They carry no message
// id: JetStream would drop a second one even after the first was handled.
func (b *Bus) Wake(ctx context.Context, wakes ...Wake) error {
	return publish(ctx, b, wakes, func(w Wake) (*nats.Msg, error) { return message(w.Queue.Subject(w.Event), w.Event) })
}

func message(subject string, e event.Event) (*nats.Msg, error) {
	data, err := e.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type(), err)
	}
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{"Content-Type": {contentType}}}, nil
}

// publish sends items in order, a window at a time, and checks every acknowledgement.
func publish[T any](ctx context.Context, b *Bus, items []T, encode func(T) (*nats.Msg, error)) error {
	const window = 256
	for batch := range slices.Chunk(items, window) {
		futures := make([]jetstream.PubAckFuture, len(batch))
		for i, item := range batch {
			msg, err := encode(item)
			if err != nil {
				return err
			}
			// A retry by the client could land after later messages.
			if futures[i], err = b.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0)); err != nil {
				return fmt.Errorf("publish to %s: %w", msg.Subject, err)
			}
		}
		for _, future := range futures {
			select {
			case <-future.Ok():
			case err := <-future.Err():
				return fmt.Errorf("publish to %s: %w", future.Msg().Subject, err)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
