package reconcile

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/providers/watch"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// fakeWatch is a balancer and all its watches.
type fakeWatch struct {
	version atomic.Uint64
	running atomic.Int32
}

func (f *fakeWatch) Watch(watch.Request) watch.Watch { f.running.Add(1); return f }
func (f *fakeWatch) Version() uint64                 { return f.version.Load() }
func (f *fakeWatch) Stop()                           { f.running.Add(-1) }

// fixedSnapshot has the registrars, or cannot be read if that is nil.
type fixedSnapshot []event.Registrar

func (f fixedSnapshot) Read(context.Context) (*snapshot.Snapshot, error) {
	if f == nil {
		return nil, snapshot.ErrUnknown
	}
	return &snapshot.Snapshot{Head: snapshot.Head{Registrars: f}}, nil
}

// syncOnce does to the watches what a sync of one registrar does.
func syncOnce(f *Function, balancer *fakeWatch, wakeUp string, result error) error {
	f.watches.replace("lb", []registrarWatch{{name: "web", uid: "1", generation: 1, balancer: balancer}}, f.Snapshots)
	f.watches.begin("lb")
	return f.watches.end("lb", wakeUp, result, time.Now())
}

func TestWakeUpOfAWatchedBalancerWaitsUntilThereIsWork(t *testing.T) {
	for _, c := range []struct {
		name, wakeUp string
		result       error
		changes      bool
		after        time.Duration
		wantIdle     bool
	}{
		{name: "nothing happened", wakeUp: "urgent", after: time.Hour, wantIdle: true},
		{name: "the other lane has had its sync too", wakeUp: "bulk", wantIdle: true},
		{name: "a new wake-up", wakeUp: "new"},
		{name: "the balancer changed", wakeUp: "urgent", changes: true},
		{name: "the last sync failed", wakeUp: "bulk", result: errors.New("no API server")},
		{name: "a drain runs", wakeUp: "urgent", result: event.Again(time.Minute), after: time.Second, wantIdle: true},
		{name: "a drain has ended", wakeUp: "urgent", result: event.Again(time.Minute), after: time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, balancer := &Function{Snapshots: fixedSnapshot(nil)}, &fakeWatch{}
			defer f.StopWatching()
			if err := syncOnce(f, balancer, "bulk", nil); !errors.Is(err, event.Again(idlePoll)) {
				t.Errorf("a sync with nothing left to do answered %v", err)
			}
			_ = syncOnce(f, balancer, "urgent", c.result)
			if c.changes {
				balancer.version.Add(1)
			}
			if _, idle := f.watches.idle("lb", c.wakeUp, time.Now().Add(c.after)); idle != c.wantIdle {
				t.Errorf("idle is %t", idle)
			}
		})
	}
}

func TestWatchEndsWhenAnotherProcessHasTheRegistrar(t *testing.T) {
	edited := fixedSnapshot{{Name: "web", UID: "1", Generation: 2}}
	for _, c := range []struct {
		name        string
		snapshot    fixedSnapshot
		result      error
		wantRunning int32
	}{
		{name: "unchanged", snapshot: fixedSnapshot{{Name: "web", UID: "1", Generation: 1}}, wantRunning: 1},
		{name: "NATS is away", wantRunning: 1},
		{name: "deleted", snapshot: fixedSnapshot{}},
		{name: "replaced", snapshot: fixedSnapshot{{Name: "web", UID: "2", Generation: 1}}},
		{name: "edited", snapshot: edited},
		{
			name: "edited, and the sync here fails", snapshot: edited, result: errors.New("no API server"),
			wantRunning: 1,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, balancer := &Function{Snapshots: c.snapshot}, &fakeWatch{}
				defer f.StopWatching()
				_ = syncOnce(f, balancer, "urgent", c.result)
				<-time.After(time.Minute)
				if got := balancer.running.Load(); got != c.wantRunning {
					t.Errorf("%d watches run", got)
				}
			})
		})
	}
}
