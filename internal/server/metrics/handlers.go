package metrics

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

// stuckAfter is far past any handler's deadline, so only one that ignores it gets there.
const stuckAfter = 5 * time.Minute

// Handlers watches the calls that this process makes of functions, locally or over HTTP.
type Handlers struct {
	handled *prometheus.CounterVec

	mu               sync.Mutex
	running          map[*time.Time]bus.Function
	finished, failed map[bus.Function]uint64
}

func newHandlers() *Handlers {
	return &Handlers{
		running: map[*time.Time]bus.Function{}, finished: map[bus.Function]uint64{}, failed: map[bus.Function]uint64{},
		handled: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "lbreg_events_handled_total",
			Help: "Calls of a function, by result: done, again, malformed or error.",
		}, []string{"function", "result"}),
	}
}

// Watch returns a handler that counts its calls.
func (h *Handlers) Watch(function bus.Function, handler event.Handler) event.Handler {
	for _, result := range []string{"done", "again", "malformed", "error"} {
		h.handled.WithLabelValues(string(function), result)
	}
	return counted{h, function, handler}
}

// Calls counts the calls of a function that have ended, without and with an error.
func (h *Handlers) Calls(function bus.Function) (finished, failed uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.finished[function], h.failed[function]
}

// Check fails while a call is stuck.
func (h *Handlers) Check(context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for start, function := range h.running {
		if time.Since(*start) > stuckAfter {
			return fmt.Errorf("a call of %s has run for over %s", function, stuckAfter)
		}
	}
	return nil
}

type counted struct {
	*Handlers
	function bus.Function
	handler  event.Handler
}

func (c counted) Timeout() time.Duration { return bus.TimeoutOf(c.handler) }

func (c counted) Handle(ctx context.Context, e event.Event) error {
	start, result := new(time.Now()), "error"
	c.mu.Lock()
	c.running[start] = c.function
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.running, start)
		if result == "error" {
			c.failed[c.function]++
		} else {
			c.finished[c.function]++
		}
		c.mu.Unlock()
		c.handled.WithLabelValues(string(c.function), result).Inc()
	}()

	err := c.handler.Handle(ctx, e)
	switch {
	case err == nil:
		result = "done"
	case errors.Is(err, event.ErrMalformed):
		result = "malformed"
	case errors.As(err, new(event.AgainError)):
		result = "again"
	}
	return err
}
