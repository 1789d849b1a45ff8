package history_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// rejecting parks every event until it is fixed.
type rejecting struct {
	fixed   atomic.Bool
	handled chan string
}

func (c *rejecting) Handle(_ context.Context, e event.Event) error {
	if !c.fixed.Load() {
		return fmt.Errorf("%w: %s", event.ErrMalformed, hostile)
	}
	c.handled <- e.ID()
	return nil
}

func TestADeadLetterIsShownAndRedriven(t *testing.T) {
	t.Parallel()
	s := newStore(t, bus.Storage{})
	s.expect(t, 0, "deadletters list", "No dead letters")

	queue, handler := bus.Queue{Function: bus.Status, Lane: bus.Urgent}, &rejecting{handled: make(chan string, 1)}
	ctx, stop := context.WithCancel(t.Context())
	var consumer sync.WaitGroup
	consumer.Go(func() { s.Consume(ctx, queue, 1, handler) })
	defer consumer.Wait()
	defer stop()
	wake := event.New(event.NewID(), "test", bus.WakeRegistrar, "web", time.Now(), struct{}{})
	check.NoError(t, s.Wake(ctx, bus.Wake{Queue: queue, Event: wake}))
	check.Eventually(t, "the wake-up to be parked", func() error {
		if dead, work := s.state(t, bus.DeadStream).Msgs, s.state(t, bus.WorkStream).Msgs; dead != 1 || work != 0 {
			return fmt.Errorf("%d are parked and %d queued", dead, work)
		}
		return nil
	})

	lacks(t, s.expect(t, 0, "deadletters list", `\n1 .* status +lbreg.work.status.urgent.registrar.web +malformed`),
		controls...)
	lacks(t, s.expect(t, 0, "deadletters show 1", wake.ID()), controls...)
	s.expect(t, 1, "deadletters show 2", `no dead letter has the number "2"`)
	s.expect(t, 1, "deadletters redrive", "or --all")
	s.expect(t, 1, "deadletters redrvie 1", `unknown command "redrvie"`)

	handler.fixed.Store(true)
	s.expect(t, 0, "deadletters redrive 1", "is queued for status")
	if id := <-handler.handled; id != wake.ID() {
		t.Errorf("the function got %s, want %s", id, wake.ID())
	}
	s.expect(t, 0, "deadletters list -o json", `^\[\]`)
}

func TestARedriveHarmsNothing(t *testing.T) {
	t.Parallel()
	s := newStore(t, bus.Storage{})
	waiting := bus.Wake{
		Queue: bus.Queue{Function: bus.Status, Lane: bus.Bulk},
		Event: event.New(event.NewID(), "test", bus.WakeRegistrar, "web", time.Now(), struct{}{}),
	}
	check.NoError(t, s.Wake(t.Context(), waiting))
	subject := waiting.Queue.Subject(waiting.Event)
	for _, letter := range []bus.DeadLetter{
		{Subject: subject}, {Subject: "lbreg.events.node.added.x"}, {Subject: subject, Truncated: true},
	} {
		s.park(t, letter)
	}
	s.expect(t, 1, "deadletters redrive --all", "1: a newer wake-up", "2: .* is not the subject of a queue",
		"3: only its start was kept")
	if dead, work := s.state(t, bus.DeadStream).Msgs, s.state(t, bus.WorkStream).LastSeq; dead != 3 || work != 1 {
		t.Errorf("%d letters are left of 3, and %d wake-ups were ever queued where 1 was", dead, work)
	}
}

func TestRedrivingAllSkipsAPluginsLetter(t *testing.T) {
	t.Parallel()
	s := newStore(t, bus.Storage{})
	webhook := string(bus.PluginFunction("webhook"))
	s.park(t, bus.DeadLetter{Function: webhook, Subject: "lbreg.events.write.confirmed.web"})
	s.expect(t, 1, "deadletters redrive 1", "a plugin's event cannot be redriven")
	s.expect(t, 0, "deadletters redrive --all", "1 stays: a plugin's event")
}

func (s *store) park(t *testing.T, letter bus.DeadLetter) {
	data, err := event.New(event.NewID(), "test", bus.Parked, "x", time.Now(), letter).MarshalJSON()
	check.NoError(t, err)
	_, err = s.js.Publish(t.Context(), "lbreg.dead.status", data)
	check.NoError(t, err)
}
