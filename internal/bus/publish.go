package bus

import (
	"context"
	"errors"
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

// Wake queues wake-ups, and returns once all are stored. They have no message id,
// because JetStream would drop a second one even after the first was handled.
func (b *Bus) Wake(ctx context.Context, wakes ...Wake) error {
	messages := make([]*nats.Msg, 0, len(wakes))
	for _, w := range wakes {
		msg, err := message(w.Queue.Subject(w.Event), w.Event)
		switch {
		case err != nil:
			return err
		case len(msg.Data) > b.maxData():
			b.log.ErrorContext(ctx, "skipping a wake-up that is too large for NATS: raise max_payload on its servers",
				"function", w.Queue.Function, "subject", w.Event.Subject(), "bytes", len(msg.Data))
		default:
			messages = append(messages, msg)
		}
	}
	return publish(ctx, b, messages, func(msg *nats.Msg) (*nats.Msg, error) { return msg, nil })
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
			// A retry by the client could arrive after later messages.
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

// isWrongLastSequence reports whether one server, or a replicated stream, has refused a compare-and-set.
func isWrongLastSequence(err error) bool {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	return refused && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}
