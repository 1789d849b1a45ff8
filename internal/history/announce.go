package history

import (
	"cmp"
	"encoding/json"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

// maxListSize bounds the JSON of the changes in one event. CloudEvents guarantees that an event of up to
// 64 KiB is forwarded, and the rest is left for its attributes and other fields.
const maxListSize = 60 << 10

// Announce returns the events that log a decision. The first has the write's token as its id.
func Announce(write *v1alpha1.Write, decision event.Decision) (events []event.Event) {
	id, lists := write.Token, splitBySize(decision.Changes)
	for i, changes := range lists {
		decision.Changes, decision.More = changes, i+1 < len(lists)
		e := event.New(id, string(bus.Reconcile), event.WriteDecided, decision.Registrar, write.Started.Time, decision)
		event.SetCause(&e, cmp.Or(write.Cause, write.Token))
		events = append(events, e)
		id, decision.Continues = event.NewID(), write.Token
	}
	return events
}

// splitBySize cuts changes into lists of at most [maxListSize]. A change that is larger gets a list of its own.
func splitBySize[T event.Change | event.HealthChange | event.BackendName](changes []T) (lists [][]T) {
	size := 0
	for _, change := range changes {
		encoded, _ := json.Marshal(change) // these types always marshal
		if len(lists) == 0 || size+len(encoded) > maxListSize {
			lists, size = append(lists, nil), 0
		}
		lists[len(lists)-1] = append(lists[len(lists)-1], change)
		size += len(encoded) + len(",")
	}
	return lists
}
