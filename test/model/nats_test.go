package model

import (
	"context"
	"errors"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// As package bus sets JetStream up.
const (
	ackWait  = 30 * time.Second
	leaseTTL = 25 * time.Second
)

var errDiskFull = errors.New("no space left on device")

// nats is the work queue, the leases and the stored snapshot.
type nats struct {
	*world
	// queued has the latest message of each subject.
	queued map[string]*message
	// leases has when each expires.
	leases   map[string]*time.Time
	snapshot *snapshot.Snapshot
	// snapshotAhead is how far the clock of the snapshot's writer was ahead.
	snapshotAhead time.Duration
	wiped         time.Time
}

type message struct {
	function   bus.Function
	subject    string
	event      event.Event
	deliveries int
	// failures counts the errors in a row.
	failures int
}

func newNATS(w *world) *nats {
	return &nats{world: w, queued: map[string]*message{}, leases: map[string]*time.Time{}}
}

func (n *nats) wipe() {
	clear(n.queued)
	clear(n.leases)
	n.snapshot, n.wiped = nil, n.now.Add(1)
}

// publish replaces any message of the same subject, even one that is being handled.
func (n *nats) publish(queue bus.Queue, e event.Event) {
	m := &message{function: queue.Function, subject: queue.Subject(e), event: e}
	n.queued[m.subject] = m
	n.delivered = append(n.delivered, m)
	n.deliverIn(time.Duration(1+n.random.IntN(40))*time.Millisecond, m) // so messages overtake each other
}

// repeat delivers an old message once more, as a stalled dispatcher would. It replaces nothing.
func (n *nats) repeat(old *message) {
	m := &message{function: old.function, subject: event.NewID(), event: old.event}
	n.queued[m.subject] = m
	n.deliverIn(0, m)
}

func (n *nats) deliverIn(d time.Duration, m *message) {
	deliveries := m.deliveries
	n.after(d, func() {
		if n.queued[m.subject] == m && m.deliveries == deliveries {
			n.deliver(m)
		}
	})
}

func (n *nats) deliver(m *message) {
	m.deliveries++
	answered, began := false, n.now
	n.start(m.function, m.event, func(err error) {
		answered = true
		n.needsResync = n.needsResync || n.now.Sub(began) > leaseTTL || n.wiped.After(began)
		n.expect(!errors.Is(err, event.ErrMalformed), "%s took a good event for malformed: %v", m.function, err)
		if again, ok := errors.AsType[event.AgainError](err); ok {
			m.failures = 0
			n.deliverIn(max(again.After, time.Millisecond), m)
		} else if err != nil {
			m.failures++
			n.deliverIn(backoff.After(m.failures), m)
		} else if n.queued[m.subject] == m {
			delete(n.queued, m.subject)
		}
	})
	if !answered {
		n.deliverIn(ackWait, m)
	}
}

func (n *nats) Read(context.Context) (*snapshot.Snapshot, error) {
	return call(n.world, "read the snapshot", func() (*snapshot.Snapshot, error) {
		if n.snapshot == nil {
			return nil, snapshot.ErrUnknown
		}
		s, seen := *n.snapshot, n.bridge.published
		seen.currentAt = n.bridge.currentAt()
		s.CurrentAt, n.worker.cluster = seen.currentAt.Add(n.snapshotAhead), &seen
		return &s, nil
	})
}

func (n *nats) Lease(_ context.Context, name string) (release func(), err error) {
	return call(n.world, "take the lease", func() (func(), error) {
		if held := n.leases[name]; held != nil && n.now.Before(*held) {
			return nil, bus.ErrLeaseHeld
		}
		ours := new(n.now.Add(leaseTTL))
		n.leases[name] = ours
		return func() {
			_, _ = call(n.world, "release the lease", func() (struct{}, error) {
				if n.leases[name] == ours {
					delete(n.leases, name)
				}
				return struct{}{}, nil
			})
		}, nil
	})
}

func (n *nats) Log(_ context.Context, events ...event.Event) error {
	// A write goes ahead if the log fails, so what counts is that its worker tried.
	for _, e := range events {
		if e.Type() == event.WriteDecided {
			n.worker.decisions[e.ID()] = dataOf[event.Decision](n.world, e)
		}
	}
	_, err := call(n.world, "log", func() (struct{}, error) {
		if n.logFails.Load() {
			return struct{}{}, errDiskFull
		}
		n.noteWrite("to the log")
		return struct{}{}, nil
	})
	return err
}

// StoreInput is called from a goroutine of its own, so it stays out of the world.
func (n *nats) StoreInput(context.Context, string, []bus.Part) error {
	if n.logFails.Load() {
		return errDiskFull
	}
	return nil
}
