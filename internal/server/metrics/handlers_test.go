package metrics

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// blocked is a handler that ignores its deadline, and returns once it is closed.
type blocked chan struct{}

func (b blocked) Handle(context.Context, event.Event) error { <-b; return nil }

func TestCheckFailsOnlyWhileACallIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, call := newHandlers(), make(blocked)
		go func() { _ = h.Watch(bus.Status, call).Handle(t.Context(), event.Event{}) }()

		<-time.After(bus.DispatchTimeout) // on synctest's clock
		if err := h.Check(t.Context()); err != nil {
			t.Errorf("a call that is merely slow: %v", err)
		}
		<-time.After(stuckAfter)
		if h.Check(t.Context()) == nil {
			t.Error("it passes with a call stuck")
		}
		close(call)
		synctest.Wait()
		check.NoError(t, h.Check(t.Context()))
	})
}
