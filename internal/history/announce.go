package history

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

// changesPerEvent keeps a decision far below NATS's default limit on a message.
const changesPerEvent = 256

// Announce returns the events that log a decision. The first has the write's token as its id.
func Announce(write *v1alpha1.Write, decision event.Decision) (events []event.Event) {
	id, left := write.Token, len(decision.Changes)
	for some := range slices.Chunk(decision.Changes, changesPerEvent) {
		left -= len(some)
		decision.Changes, decision.More = some, left > 0
		e := event.New(id, string(bus.Reconcile), event.WriteDecided, decision.Registrar, write.Started.Time, decision)
		event.SetCause(&e, cmp.Or(write.Cause, write.Token))
		events = append(events, e)
		id, decision.Continues = event.NewID(), write.Token
	}
	return events
}
