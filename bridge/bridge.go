// Package bridge carries changes from the API server to JetStream.
//
// It holds lbreg's only informers. For each batch of changes it stores the
// snapshot, logs the events and wakes the functions that may have work to do.
// It decides nothing else.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/wake"
)

const (
	// quietTime is how long changes coalesce after a batch has gone out.
	quietTime = 50 * time.Millisecond
	// upkeepInterval is how often the streams are checked, and a failed batch is tried again.
	upkeepInterval = 2 * time.Second
)

// Bridge is the configuration of a bridge. Only one may run for a cluster at a time.
type Bridge struct {
	Kube    *kube.Client
	Bus     *bus.Bus
	Storage bus.Storage
	// Resync is how often every function is woken for everything.
	Resync time.Duration
	Log    *slog.Logger
	// Published, if set, is told of each snapshot that has been stored.
	Published func(*snapshot.Snapshot, []*v1alpha1.LBRegistrar)
}

// Run carries changes until ctx ends. Outages of NATS and the API server do not end it.
func (b *Bridge) Run(ctx context.Context) error {
	cluster, err := b.Kube.ClusterID(ctx)
	if err != nil {
		return err
	}
	var informers sync.WaitGroup
	defer informers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	r := &run{
		Bridge:  b,
		watches: startWatches(ctx, b.Kube, &informers, b.Log),
		keeper:  b.Bus.NewKeeper(b.Storage),
		writer:  b.Bus.NewSnapshotWriter(),
		outbox:  newOutbox(),
		sweep:   bus.Urgent,
	}
	earlier := r.resume(ctx)
	// A snapshot from caches that are still filling would show a smaller cluster.
	if !r.watches.awaitSync(ctx) {
		return nil
	}
	r.projector = projection.New(cluster, earlier)
	if earlier == nil && r.watches.anyLedger() {
		r.outbox.logGap("lbreg has run here before, but NATS holds nothing of it")
	}
	b.Log.InfoContext(ctx, "watching the cluster", "nodes", len(r.watches.nodes.ListKeys()), "registrars", len(r.watches.registrars.ListKeys()))
	r.loop(ctx)
	return nil
}

// run is the state of a running bridge. It is all in one goroutine.
type run struct {
	*Bridge
	watches   *watches
	projector *projection.Projector
	keeper    *bus.Keeper
	writer    *bus.SnapshotWriter
	outbox    *outbox
	// registrars are as the last batch saw them.
	registrars []*v1alpha1.LBRegistrar
	// stored is the head of the last snapshot in NATS; unstored means that it is behind.
	stored   snapshot.Head
	unstored bool
	stale    bool
	// sweep, if set, is the lane in which the next batch wakes every balancer.
	sweep bus.Lane
	// bookkeeping, if set, fires when the wake-ups left in the outbox are due.
	bookkeeping <-chan time.Time
	// failing means that the last batch did not get through.
	failing bool
}

// resume sets the streams up, and returns the snapshot that the last bridge left, if any.
func (r *run) resume(ctx context.Context) *snapshot.Snapshot {
	for r.upkeep(ctx) != nil {
		if !pause(ctx, upkeepInterval/4) {
			return nil
		}
	}
	earlier, err := r.Bus.NewSnapshotReader().Read(ctx)
	if err != nil {
		r.Log.DebugContext(ctx, "starting with no earlier snapshot", "error", err)
	}
	return earlier
}

func (r *run) loop(ctx context.Context) {
	upkeep, resync := time.NewTicker(upkeepInterval), time.NewTicker(r.Resync)
	defer upkeep.Stop()
	defer resync.Stop()
	for {
		// The first change after a quiet spell goes out at once; later ones wait their turn.
		// Batches that change nothing, as a stream of ledgers makes, get a tenth of the time at most.
		began, rest := time.Now(), quietTime
		if !r.batch(ctx) {
			rest = min(9*time.Since(began), quietTime)
		}
		if !pause(ctx, rest) {
			return
		}
		changed := r.watches.changed
		if r.failing {
			changed = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-r.bookkeeping:
			r.sendBookkeeping(ctx)
		case <-upkeep.C:
			_ = r.upkeep(ctx)
		case <-resync.C:
			r.writer.Forget() // mends any part that NATS has silently lost
			if r.sweep == "" {
				r.sweep = bus.Bulk
			}
		}
	}
}

// upkeep rebuilds what NATS has lost.
func (r *run) upkeep(ctx context.Context) error {
	loss, err := r.keeper.Ensure(ctx)
	if loss.History {
		r.Log.WarnContext(ctx, "NATS has lost the event log; rebuilding everything else")
		r.outbox.logGap("NATS lost the event log")
	}
	if loss.Work {
		r.writer.Forget()
		r.sweep = bus.Urgent
	}
	if err != nil {
		r.fail(ctx, err)
	}
	return err
}

// batch takes in what the informers have seen and sends what follows from it.
// It reports whether the snapshot changed.
func (r *run) batch(ctx context.Context) bool {
	now := time.Now()
	seen := r.watches.take(ctx)
	delta := r.projector.Advance(now, seen.caches, seen.registrars, seen.dirty)
	current := r.projector.Snapshot(seen.currentAt)
	r.watches.setScope(current.Scope)

	// Functions put off what they cannot decide, and need telling when they can again.
	if stale := current.Fresh(now) != nil; stale != r.stale {
		r.stale, r.sweep = stale, bus.Urgent
	}
	r.outbox.log(delta.Events...)
	r.outbox.wakes.Add(wake.Batch{
		Delta: delta, Cluster: current, Caches: seen.caches, Records: seen.records, Sweep: r.sweep,
		Registrars: seen.registrars, Earlier: r.registrars, Orphans: seen.orphans, Watched: seen.watched,
	})
	r.unstored = r.unstored || delta.Changed() || r.sweep != "" || current.CurrentAt.Sub(r.stored.CurrentAt) > 10*time.Second
	r.registrars, r.sweep = seen.registrars, ""

	if err := r.send(ctx, current); err != nil {
		r.fail(ctx, err)
		return false
	}
	if r.failing {
		r.Log.InfoContext(ctx, "publishing again")
		r.failing = false
	}
	if r.Published != nil {
		r.Published(r.projector.Snapshot(r.stored.CurrentAt), r.registrars)
	}
	return delta.Changed()
}

// send stores the snapshot first: a function that is woken must find the change in it.
func (r *run) send(ctx context.Context, current *snapshot.Snapshot) error {
	if r.unstored {
		if err := r.writer.Write(ctx, current); err != nil {
			return err
		}
		r.stored, r.unstored = current.Head, false
	}
	if err := r.outbox.sendEvents(ctx, r.Bus); err != nil {
		return err
	}
	if err := r.outbox.sendWakes(ctx, r.Bus, bus.Reconcile); err != nil {
		return err
	}
	if r.bookkeeping == nil && len(r.outbox.wakes) > 0 {
		r.bookkeeping = time.After(bookkeepingDelay(len(r.registrars)))
	}
	return nil
}

// bookkeepingDelay is how long nodeevents and status wait. Neither is on the way
// to a balancer, and both compete with what is for the API server: waiting lets
// the writes go first, and folds the steps of each into one update.
func bookkeepingDelay(registrars int) time.Duration {
	return min(100*time.Millisecond+time.Duration(registrars)*15*time.Millisecond, 3*time.Second)
}

func (r *run) sendBookkeeping(ctx context.Context) {
	r.bookkeeping = nil
	if r.unstored {
		return // the next batch that gets through starts the wait again
	}
	if err := r.outbox.sendWakes(ctx, r.Bus, bus.NodeEvents, bus.Status); err != nil {
		r.fail(ctx, err)
	}
}

func (r *run) fail(ctx context.Context, err error) {
	if !r.failing && !errors.Is(err, context.Canceled) {
		r.Log.ErrorContext(ctx, "cannot publish to NATS, so balancers stay as they are; retrying", "error", err)
	}
	r.failing = true
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
