package bridge

import (
	"context"
	"slices"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/wake"
)

// batchSize is how many messages are built at a time.
const batchSize = 256

// sendWakes publishes the wake-ups of some functions, until interrupted says to stop. The rest stays for the next try.
func (r *run) sendWakes(ctx context.Context, interrupted func() bool, functions ...bus.Function) error {
	var due []wake.Key
	for key := range r.wakes {
		if slices.Contains(functions, key.Queue.Function) {
			due = append(due, key)
		}
	}
	// A backlog must not keep an urgent status from its turn.
	slices.SortFunc(due, func(a, b wake.Key) int { return rank(a) - rank(b) })
	for keys := range slices.Chunk(due, batchSize) {
		wakes := make([]bus.Wake, len(keys))
		for i, key := range keys {
			wakes[i] = bus.Wake{Queue: key.Queue, Event: r.wakes[key]()}
		}
		if err := r.Bus.Wake(ctx, wakes...); err != nil {
			return err
		}
		for _, key := range keys {
			delete(r.wakes, key)
		}
		if interrupted() {
			break
		}
	}
	if len(r.wakes) == 0 {
		r.wakes = wake.Ups{} // an emptied map keeps its memory
	}
	return nil
}

func rank(key wake.Key) int {
	if key.Queue.Lane == bus.Urgent {
		return 0
	}
	return 1
}
