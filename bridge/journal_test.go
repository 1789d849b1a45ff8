package bridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func newBridge(t *testing.T, url string) *Bridge {
	b := &Bridge{Bus: natstest.Bus(t, url), Storage: bus.Storage{Replicas: 1}, Log: slog.New(slog.DiscardHandler)}
	_, err := natstest.Ensure(t, b.Bus.NewKeeper(b.Storage))
	check.NoError(t, err)
	return b
}

func cluster(at time.Time, nodes ...string) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Head: snapshot.Head{CurrentAt: at}}
	for _, name := range nodes {
		s.Nodes = append(s.Nodes, &event.Node{Name: name})
	}
	return s
}

func TestEventsWaitOutAFailureOfTheLogAndFollowItsGap(t *testing.T) {
	t.Parallel()
	url := natstest.New(t, "").ClientURL()
	b := newBridge(t, url)
	var full, writable atomic.Bool
	b.HistoryWritable, b.Storage.MaxBytes = writable.Store, 16<<20
	b.Storage.Room = func() (int64, error) {
		if full.Load() {
			return 0, errors.New("the volume is full")
		}
		return 1 << 30, nil
	}
	full.Store(true)
	writable.Store(true)
	_, js := natstest.Connect(t, url)
	check.NoError(t, js.DeleteStream(t.Context(), bus.EventStream))
	j := b.newJournal()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { j.run(ctx) })

	began := time.Now()
	added := event.New(event.NewID(), "test", event.NodeAdded, "a", began, struct{}{})
	j.record(ctx, projection.Delta{Events: []projection.Unsent{func() event.Event { return added }}, Causes: 1}, cluster(began, "a"))
	await := func(want bool) {
		check.Eventually(t, "the report", func() error {
			if writable.Load() != want {
				return errors.New("it has not changed")
			}
			return nil
		})
	}
	await(false)
	if _, err := b.Bus.ReadCheckpoint(ctx); err == nil {
		t.Error("the checkpoint is ahead of the log")
	}
	recovered := time.Now()
	full.Store(false)
	await(true)
	stop()
	running.Wait()

	var log []event.Event
	check.NoError(t, b.Bus.ReadLog(t.Context(), time.Time{}, false, func(stored bus.Stored) error {
		e, err := bus.Decode(stored.Data)
		log = append(log, e)
		return err
	}))
	want := []string{event.LogGap, event.NodeAdded}
	if !slices.EqualFunc(log, want, func(e event.Event, want string) bool { return e.Type() == want }) {
		t.Fatalf("the log has %v", log)
	}
	gap, err := event.DataOf[event.Gap](log[0])
	if err != nil || gap.From.Before(began) || gap.From.After(recovered) || gap.To.Before(recovered) {
		t.Errorf("got %+v and %v for a failure from %s to %s", gap, err, began, recovered)
	}
	if s, err := b.Bus.ReadCheckpoint(t.Context()); err != nil || s.Node("a") == nil {
		t.Errorf("the checkpoint is %+v: %v", s, err)
	}
}

func TestWhatABridgeStartsFrom(t *testing.T) {
	t.Parallel()
	// It is a little ahead, so that a slow machine does not turn a quick restart into a long one.
	now := time.Now().Add(30 * time.Second).Truncate(time.Second)
	earlier, tomorrow := now.Add(-6*time.Minute), now.Add(24*time.Hour)
	// The checkpoint is of term 3.
	for name, c := range map[string]struct {
		checkpoint, live *snapshot.Snapshot
		term             int
		changed          bool
		wantNodes        int
		wantGap          string
		wantFrom         time.Time
	}{
		"a quick restart":      {checkpoint: cluster(now, "a"), term: 4, wantNodes: 1},
		"six minutes down":     {cluster(earlier, "a"), nil, 4, false, 1, gapNotRunning, earlier},
		"another leader":       {cluster(now, "a"), nil, 5, false, 1, gapOtherLeader, now},
		"a crash before a log": {cluster(now, "a"), cluster(now, "a", "b"), 3, true, 1, gapNotRunning, now},
		"no checkpoint yet":    {nil, cluster(now, "a", "b"), 9, false, 2, gapNotRunning, now},
		"a fast clock":         {checkpoint: cluster(tomorrow, "a"), term: 4, wantGap: gapClock},
		"a new NATS":           {wantGap: gapNoHistory},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBridge(t, natstest.New(t, "").ClientURL())
			if writer := b.Bus.NewCheckpointWriter(); c.checkpoint != nil {
				writer.Leadership.Term = 3
				check.NoError(t, writer.Write(t.Context(), c.checkpoint))
			}
			if c.live != nil {
				check.NoError(t, b.Bus.NewSnapshotWriter().Write(t.Context(), c.live))
			}
			b.Leadership.Term = c.term
			p, nodes := b.readPrevious(t.Context()), 0
			if p.snapshot != nil {
				nodes = len(p.snapshot.Nodes)
			}
			reason, from := p.gap(c.changed, true)
			if nodes != c.wantNodes || reason != c.wantGap || !from.Equal(c.wantFrom) {
				t.Errorf("got %d nodes and the gap %q from %s", nodes, reason, from)
			}
		})
	}
}

// If the node is deleted before the next start, the cluster equals the checkpoint, and the log ends with the node in.
func TestACrashBetweenAnEventAndItsCheckpointIsAGap(t *testing.T) {
	t.Parallel()
	b, now := newBridge(t, natstest.New(t, "").ClientURL()), time.Now().Add(30*time.Second)
	check.NoError(t, b.Bus.NewCheckpointWriter().Write(t.Context(), cluster(now)))
	for _, c := range []struct {
		eventType string
		after     time.Duration
		wantGap   string
	}{
		{event.NodeAdded, -time.Millisecond, ""},
		{event.WriteConfirmed, time.Millisecond, ""},
		{event.NodeAdded, time.Millisecond, gapNotRunning},
	} {
		e := event.New(event.NewID(), projection.Source, c.eventType, "a", now.Add(c.after), struct{}{})
		check.NoError(t, b.Bus.Append(t.Context(), e))
		if reason, _ := b.readPrevious(t.Context()).gap(false, true); reason != c.wantGap {
			t.Errorf("with %s at %s from the checkpoint, the gap is %q", c.eventType, c.after, reason)
		}
	}
}

func TestOnlyCausesAreLoggedAtOnceAndTheCheckpointWaitsForTheRest(t *testing.T) {
	t.Parallel()
	b, ctx := newBridge(t, natstest.New(t, "").ClientURL()), t.Context()
	j := b.newJournal()
	record := func(causes int, after *snapshot.Snapshot, nodes ...string) {
		delta := projection.Delta{Causes: causes}
		for _, node := range nodes {
			added := event.New(event.NewID(), "test", event.NodeAdded, node, time.Now(), struct{}{})
			delta.Events = append(delta.Events, func() event.Event { return added })
		}
		j.behind = true // Nothing else flushes, so record must not wait.
		j.record(ctx, delta, after)
	}
	flush := func(all bool, wantCheckpoint int, wantLog ...string) {
		t.Helper()
		j.flush(ctx, all)
		var log []string
		check.NoError(t, b.Bus.ReadLog(ctx, time.Time{}, false, func(stored bus.Stored) error {
			e, err := bus.Decode(stored.Data)
			log = append(log, e.Subject())
			return err
		}))
		if nodes := len(cmp.Or(j.logged, cluster(time.Time{})).Nodes); !slices.Equal(log, wantLog) || nodes != wantCheckpoint {
			t.Fatalf("the log has %q, and the checkpoint %d nodes", log, nodes)
		}
	}
	record(1, cluster(time.Now(), "a", "b"), "a", "b")
	flush(false, 0, "a")
	record(1, cluster(time.Now(), "a", "b", "c"), "c")
	flush(false, 3, "a", "b", "c")
	record(0, cluster(time.Now(), "a", "b", "c", "d"), "d")
	flush(false, 3, "a", "b", "c")
	flush(true, 4, "a", "b", "c", "d")
}
