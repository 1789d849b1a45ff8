package bridge

import (
	"context"
	"slices"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/wake"
)

// batchSize is how many messages are built at a time.
const batchSize = 256

// sendWakes publishes the wake-ups of some functions. What it cannot publish stays for the next try.
func (r *run) sendWakes(ctx context.Context, functions ...bus.Function) error {
	var due []wake.Key
	for key := range r.wakes {
		if slices.Contains(functions, key.Queue.Function) {
			due = append(due, key)
		}
	}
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
	}
	if len(r.wakes) == 0 {
		r.wakes = wake.Ups{} // an emptied map keeps its memory
	}
	return nil
}
