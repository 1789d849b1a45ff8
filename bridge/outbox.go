package bridge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/wake"
)

// maxUnsent bounds the events that are kept through an outage of NATS.
const maxUnsent = 50_000

// outbox holds what has yet to reach NATS.
type outbox struct {
	events []projection.Unsent
	wakes  wake.Ups
}

func newOutbox() *outbox { return &outbox{wakes: wake.Ups{}} }

func (o *outbox) log(events ...projection.Unsent) {
	if len(o.events) > maxUnsent {
		dropped := len(o.events)
		o.events = nil
		o.logGap(fmt.Sprintf("%d events were dropped while NATS was away", dropped))
	}
	o.events = append(o.events, events...)
}

func (o *outbox) logGap(reason string) {
	gap := event.New(event.NewID(), projection.Source, event.LogGap, "log", time.Now(), event.Gap{Reason: reason})
	o.events = append(o.events, func() event.Event { return gap })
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
	var due []wake.Key
	for key := range o.wakes {
		if slices.Contains(functions, key.Queue.Function) {
			due = append(due, key)
		}
	}
	for keys := range slices.Chunk(due, batchSize) {
		wakes := make([]bus.Wake, len(keys))
		for i, key := range keys {
			wakes[i] = bus.Wake{Queue: key.Queue, Event: o.wakes[key]()}
		}
		if err := b.Wake(ctx, wakes...); err != nil {
			return err
		}
		for _, key := range keys {
			delete(o.wakes, key)
		}
	}
	if len(o.wakes) == 0 {
		o.wakes = wake.Ups{} // an emptied map keeps its memory
	}
	return nil
}
