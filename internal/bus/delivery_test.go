package bus_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var queue = bus.Queue{Function: bus.Status, Lane: bus.Urgent}

// rig is a bus on a server of its own, with the streams made.
type rig struct {
	*testing.T
	bus    *bus.Bus
	keeper *bus.Keeper
	js     jetstream.JetStream
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	url := natstest.New(t, "").ClientURL()
	r := &rig{T: t, bus: natstest.Bus(t, url)}
	_, r.js = natstest.Connect(t, url)
	r.keeper = r.bus.NewKeeper(bus.Storage{Replicas: 1})
	r.ensure(bus.Loss{})
	return r
}

func (r *rig) ensure(want bus.Loss) {
	r.Helper()
	if loss, err := natstest.Ensure(r, r.keeper); err != nil || loss != want {
		r.Fatalf("got %+v, %v; want %+v", loss, err, want)
	}
}

func (r *rig) wake(subject string) event.Event {
	r.Helper()
	e := event.New(event.NewID(), "test", bus.WakeRegistrar, subject, time.Now(), struct{}{})
	check.NoError(r, r.bus.Wake(r.Context(), bus.Wake{Queue: queue, Event: e}))
	return e
}

// script is a handler that hands each event to the test, and returns what the test says.
type script struct {
	*rig
	events  chan event.Event
	results chan func() error
}

// stuck is the subject of events whose handler does not return.
const stuck = "stuck"

func (r *rig) consume() script { return r.consumeWith(1) }

func (r *rig) consumeWith(workers int) script {
	s := script{r, make(chan event.Event), make(chan func() error)}
	var running sync.WaitGroup
	running.Go(func() { r.bus.Consume(r.Context(), queue, workers, s) })
	r.Cleanup(running.Wait)
	return s
}

func (s script) Handle(_ context.Context, e event.Event) error {
	select {
	case s.events <- e:
	case <-s.Context().Done():
		return nil
	}
	if e.Subject() == stuck {
		<-s.Context().Done()
	}
	select {
	case result := <-s.results:
		return result()
	case <-s.Context().Done():
		return nil
	}
}

// expect waits for the next delivery, and leaves it in the handler.
func (s script) expect(want event.Event) {
	s.Helper()
	select {
	case got := <-s.events:
		if got.ID() != want.ID() {
			s.Fatalf("got %s about %q, want %s about %q", got.ID(), got.Subject(), want.ID(), want.Subject())
		}
	case <-time.After(time.Minute):
		s.Fatalf("nothing came about %q", want.Subject())
	}
}

func (s script) answer(err error) { s.results <- func() error { return err } }

func (r *rig) awaitEmpty() {
	r.Helper()
	check.Eventually(r, "the queue to empty", func() error {
		stream, err := r.js.Stream(r.Context(), bus.WorkStream)
		if err == nil && stream.CachedInfo().State.Msgs > 0 {
			return fmt.Errorf("it has %d", stream.CachedInfo().State.Msgs)
		}
		return err
	})
}

func TestWakeUpsForOnePlaceCoalesce(t *testing.T) {
	r := newRig(t)
	r.wake("a")
	other, last := r.wake("b"), r.wake("a")
	s := r.consume()
	s.expect(other)
	s.answer(nil)
	s.expect(last)
	s.answer(nil)
	r.awaitEmpty()
}

func TestWakeUpDuringItsHandlingIsNotLost(t *testing.T) {
	r := newRig(t)
	s := r.consume()
	for _, result := range []error{nil, event.Again(time.Hour)} {
		s.expect(r.wake("a"))
		next := r.wake("a")
		s.answer(result)
		s.expect(next)
		s.answer(nil)
	}
	r.awaitEmpty()
}

func TestUnfinishedEventComesAgainAfterItsWait(t *testing.T) {
	r := newRig(t)
	s, e := r.consume(), r.wake("a")
	s.expect(e)
	for _, step := range []struct {
		result func() error
		least  time.Duration
	}{
		{func() error { return errors.New("failed") }, 250 * time.Millisecond},
		{func() error { panic("oops") }, 500 * time.Millisecond},
		{func() error { return event.Again(100 * time.Millisecond) }, 100 * time.Millisecond},
	} {
		start := time.Now()
		s.results <- step.result
		if s.expect(e); time.Since(start) < step.least {
			t.Errorf("it came again after %s, want %s or more", time.Since(start), step.least)
		}
	}
	s.answer(nil)
	r.awaitEmpty()
}

func TestOnlyErrorsInARowBackOff(t *testing.T) {
	r := newRig(t)
	s, e := r.consume(), r.wake("a")
	// JetStream reports no delay, but the request for it passes through the server.
	naks := must(r.js.Conn().SubscribeSync("$JS.ACK.>"))
	check.NoError(t, r.js.Conn().Flush())
	delayAfter := func(result error) time.Duration {
		s.expect(e)
		s.answer(result)
		var nak struct{ Delay time.Duration }
		check.NoError(t, json.Unmarshal(bytes.TrimPrefix(must(naks.NextMsg(time.Minute)).Data, []byte("-NAK")), &nak))
		return nak.Delay
	}
	const firstBackoff = 500 * time.Millisecond
	for range 2 {
		for range 10 {
			delayAfter(event.Again(0))
		}
		if delay := delayAfter(errors.New("failed")); delay > firstBackoff {
			t.Fatalf("one error after ten polls waits %s, want at most %s", delay, firstBackoff)
		}
	}
	if delay := delayAfter(errors.New("failed")); delay < firstBackoff {
		t.Errorf("a second error in a row waits %s, want at least %s", delay, firstBackoff)
	}
}

func TestWaitHoldsNoWorkerAndEndsWithANewWakeUp(t *testing.T) {
	r := newRig(t)
	s := r.consume()
	s.expect(r.wake("a"))
	s.answer(event.Again(time.Hour))
	for _, subject := range []string{"b", "a"} {
		s.expect(r.wake(subject))
		s.answer(nil)
	}
	r.awaitEmpty()
}

func TestStuckHandlerHoldsOnlyItsOwnWorker(t *testing.T) {
	r := newRig(t)
	s := r.consumeWith(2)
	s.expect(r.wake(stuck))
	for _, subject := range []string{"a", "b", "c"} {
		s.expect(r.wake(subject))
		s.answer(nil)
	}
}

func TestMalformedMessageIsParkedWithItsError(t *testing.T) {
	r := newRig(t)
	s, e := r.consume(), r.wake("a")
	s.expect(e)
	s.answer(fmt.Errorf("%w: no use", event.ErrMalformed))
	r.awaitEmpty()
	// As base64 this would not fit in a message.
	_, err := r.js.Publish(t.Context(), queue.Subject(e), make([]byte, 1000<<10))
	check.NoError(r, err)
	r.awaitEmpty()

	letters, err := r.bus.DeadLetters(t.Context())
	if check.NoError(r, err); len(letters) != 2 {
		t.Fatalf("%d letters, want 2", len(letters))
	}
	l := letters[0]
	hasMessage := strings.Contains(string(l.Message), e.ID())
	if !strings.Contains(l.Error, "no use") || !hasMessage || l.Subject != queue.Subject(e) || l.Truncated {
		t.Errorf("the first is %+v", l)
	}
	if !letters[1].Truncated {
		t.Error("the second is not marked as truncated")
	}
}

func TestAnyNameIsOneTokenOfItsOwn(t *testing.T) {
	r := newRig(t)
	var sent []event.Event
	for _, name := range []string{
		"a.b", "a_b", "a=5Fb", "a b", "*", ">", ".", "", "=", "unix:///run/x.sock", "[::1]:9", "a\r\nPUB x 0", "für",
		strings.Repeat("/", 5000) + "a", strings.Repeat("/", 5000) + "b",
	} {
		sent = append(sent, r.wake(name))
		check.NoError(r, r.bus.Log(t.Context(), sent[len(sent)-1]))
		if _, err := r.bus.Lease(t.Context(), name); err != nil {
			t.Errorf("the lease of %q: %v", name, err)
		}
	}
	s := r.consume()
	for _, e := range sent {
		s.expect(e)
		s.answer(nil)
	}
}

func TestEventSentTwiceIsLoggedOnce(t *testing.T) {
	r := newRig(t)
	a, b := r.wake("a"), r.wake("b")
	check.NoError(r, r.bus.Log(t.Context(), a))
	check.NoError(r, r.bus.Log(t.Context(), a, b))
	var logged []string
	check.NoError(r, r.bus.ReadLog(t.Context(), time.Time{}, false, func(stored bus.Stored) error {
		e, err := bus.Decode(stored.Data)
		logged = append(logged, e.Subject())
		return err
	}))
	if !slices.Equal(logged, []string{"a", "b"}) {
		t.Errorf("the log has %q", logged)
	}
}

func TestLeaseHasOneHolder(t *testing.T) {
	r := newRig(t)
	take := func(want error) func() {
		t.Helper()
		release, err := r.bus.Lease(t.Context(), "a")
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		return release
	}
	release := take(nil)
	take(bus.ErrLeaseHeld)
	release()
	overrun := take(nil)

	leases, err := r.js.KeyValue(t.Context(), bus.LeaseBucket)
	check.NoError(r, err)
	check.NoError(r, leases.Purge(t.Context(), "a"))
	take(nil)
	overrun()
	take(bus.ErrLeaseHeld)
}

func TestConsumerCarriesOnAfterItsStreamIsLost(t *testing.T) {
	r := newRig(t)
	s := r.consume()
	s.expect(r.wake("a"))
	s.answer(nil)
	r.ensure(bus.Loss{})

	check.NoError(r, r.js.DeleteStream(t.Context(), bus.WorkStream))
	r.ensure(bus.Loss{Work: true})
	s.expect(r.wake("b"))
	s.answer(nil)

	check.NoError(r, r.js.DeleteStream(t.Context(), bus.EventStream))
	r.ensure(bus.Loss{Work: true, History: true})
	r.ensure(bus.Loss{})
}
