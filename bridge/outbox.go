package bridge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/projection"
)

const (
	source = "bridge"
	// maxUnsent bounds the events that are kept through an outage of NATS.
	maxUnsent = 50_000
)

// outbox holds what has yet to reach NATS.
type outbox struct {
	events []projection.Unsent
	// wakes has the latest for each subject, as the stream would.
	wakes map[wakeKey]projection.Unsent
}

type wakeKey struct {
	queue              bus.Queue
	eventType, subject string
}

func newOutbox() *outbox { return &outbox{wakes: map[wakeKey]projection.Unsent{}} }

func (o *outbox) log(events ...projection.Unsent) {
	if len(o.events) > maxUnsent {
		dropped := len(o.events)
		o.events = nil
		o.logGap(fmt.Sprintf("%d events were dropped while NATS was away", dropped))
	}
	o.events = append(o.events, events...)
}

func (o *outbox) logGap(reason string) {
	gap := event.New(event.NewID(), source, event.LogGap, "log", time.Now(), event.Gap{Reason: reason})
	o.events = append(o.events, func() event.Event { return gap })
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
		batch := make([]event.Event, min(len(o.events), batchSize))
		for i := range batch {
			batch[i] = o.events[i]()
		}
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
		o.wakes = map[wakeKey]projection.Unsent{} // an emptied map keeps its memory
	}
	return nil
}
