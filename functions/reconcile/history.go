package reconcile

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/inputs"
	"github.com/lbreg/lbreg/internal/plan"
)

const (
	// inputTimeout is the longest that a write waits to be replayable.
	inputTimeout = 2 * time.Second
	// changesPerEvent keeps a decision far below NATS's default limit on a message.
	changesPerEvent = 256
)

// storeInput works while the caller talks to the API server, and so seldom
// delays a write. The hash is empty if it failed, which holds no write up.
func (t *turn) storeInput(ctx context.Context, in *plan.Input) (await func() (hash string)) {
	await = sync.OnceValue(func() string {
		ctx, cancel := context.WithTimeout(ctx, inputTimeout)
		defer cancel()
		hash, parts, err := inputs.Split(in)
		if err == nil {
			err = t.Bus.StoreInput(ctx, in.Registrar.Name+" "+t.balancer, parts)
		}
		if err != nil {
			t.Log.WarnContext(ctx, "cannot store a decision's input, so it cannot be replayed", "registrar", in.Registrar.Name, "error", err)
			return ""
		}
		return hash
	})
	go await()
	return await
}

// decision returns the events that announce a write.
func (t *turn) decision(write *v1alpha1.Write, changes []event.Change, input string) (events []event.Event) {
	id, data, left := write.Token, event.Decision{Target: t.target(write.Set), Input: input}, len(changes)
	for some := range slices.Chunk(changes, changesPerEvent) {
		left -= len(some)
		data.Changes, data.More = some, left > 0
		e := event.New(id, source, event.WriteDecided, t.registrar.Name, write.Started.Time, data)
		event.SetCause(&e, cmp.Or(write.Cause, write.Token))
		events = append(events, e)
		id, data.Continues = event.NewID(), write.Token
	}
	return events
}
