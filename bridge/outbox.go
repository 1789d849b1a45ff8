package bridge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

const (
	source = "bridge"
	// maxUnsent bounds the events that are kept through an outage of NATS.
	maxUnsent = 50_000
)

// outbox holds what has yet to reach NATS.
type outbox struct {
	events []event.Event
	// wakes has the latest for each subject, as the stream would.
	wakes map[wakeKey]wake
}

type wakeKey struct {
	queue              bus.Queue
	eventType, subject string
}

// wake becomes an event only when it is sent, since a sweep makes thousands.
type wake func() event.Event

func newOutbox() *outbox { return &outbox{wakes: map[wakeKey]wake{}} }

func (o *outbox) log(events ...event.Event) {
	if len(o.events) > maxUnsent {
		dropped := len(o.events)
		o.events = nil
		o.logGap(fmt.Sprintf("%d events were dropped while NATS was away", dropped))
	}
	o.events = append(o.events, events...)
}

func (o *outbox) logGap(reason string) {
	o.events = append(o.events, event.New(event.NewID(), source, event.LogGap, "log", time.Now(), event.Gap{Reason: reason}))
}

func addWake[T event.Data](o *outbox, queue bus.Queue, eventType, subject, cause string, data T) {
	o.wakes[wakeKey{queue, eventType, subject}] = func() event.Event {
		e := event.New(event.NewID(), source, eventType, subject, time.Now(), data)
		event.SetCause(&e, cause)
		return e
	}
}

const batchSize = 256

// sendEvents logs the events. What does not get through stays for the next try.
func (o *outbox) sendEvents(ctx context.Context, b *bus.Bus) error {
	for len(o.events) > 0 {
		batch := o.events[:min(len(o.events), batchSize)]
		if err := b.Log(ctx, batch...); err != nil {
			return err
		}
		o.events = o.events[len(batch):]
	}
	o.events = nil
	return nil
}

// sendWakes does the same for the wake-ups of some functions.
func (o *outbox) sendWakes(ctx context.Context, b *bus.Bus, functions ...bus.Function) error {
	var due []wakeKey
	for key := range o.wakes {
		if slices.Contains(functions, key.queue.Function) {
			due = append(due, key)
		}
	}
	for keys := range slices.Chunk(due, batchSize) {
		wakes := make([]bus.Wake, len(keys))
		for i, key := range keys {
			wakes[i] = bus.Wake{Queue: key.queue, Event: o.wakes[key]()}
		}
		if err := b.Wake(ctx, wakes...); err != nil {
			return err
		}
		for _, key := range keys {
			delete(o.wakes, key)
		}
	}
	if len(o.wakes) == 0 {
		o.wakes = map[wakeKey]wake{} // an emptied map keeps its memory
	}
	return nil
}
