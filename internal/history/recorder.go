package history

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lbreg/lbreg/event"
)

// recordTimeout bounds the goroutines that wait for NATS while it is away.
const recordTimeout = 5 * time.Second

// Recorder logs what [Observe] finds. It is safe for concurrent use.
type Recorder struct {
	// Append returns once the events are in the log.
	Append func(context.Context, ...event.Event) error
	Log    *slog.Logger

	mu    sync.Mutex
	flaps map[Writer]Flaps
}

// Record returns without waiting for NATS, so the log never delays or fails a sync.
func (r *Recorder) Record(ctx context.Context, s Sync) {
	events := r.observe(s)
	if len(events) == 0 {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
		defer cancel()
		if err := r.Append(ctx, events...); err != nil {
			r.Log.WarnContext(ctx, "cannot log a change of health or a reload", "registrar", s.Registrar, "error", err)
		}
	}()
}

func (r *Recorder) observe(s Sync) []event.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flaps == nil {
		r.flaps = map[Writer]Flaps{}
	}
	key := Writer{Registrar: s.Registrar, Balancer: s.After.ID}
	events, flaps := Observe(s, r.flaps[key])
	if r.flaps[key] = flaps; len(flaps.backends) == 0 {
		delete(r.flaps, key)
	}
	return events
}
