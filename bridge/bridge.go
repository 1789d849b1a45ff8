// Package bridge carries changes from the API server to JetStream.
//
// It holds lbreg's only informers. For each batch of changes it logs the
// events, stores the snapshot and wakes the functions that may have work to do.
// It decides nothing else.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/wake"
)

const (
	// quietTime is how long changes coalesce after a batch has gone out.
	quietTime = 50 * time.Millisecond
	// upkeepInterval is how often the streams are checked.
	upkeepInterval = 2 * time.Second
	// retryInterval is how soon a failed batch is tried again.
	retryInterval = 250 * time.Millisecond
)

// Bridge is the configuration of a bridge. Only one may run for a cluster at a time.
type Bridge struct {
	Kube    *kube.Client
	Bus     *bus.Bus
	Storage bus.Storage
	// Leadership keeps a former leader from replacing the snapshot.
	Leadership bus.Leadership
	// Resync is how often every function is woken for everything.
	Resync time.Duration
	Log    *slog.Logger
	// Watching, if set, is given the caches of lbreg's own kinds, once they are filled.
	Watching func(*kube.Stores)
	// Observed, if set, is given the cluster after each batch, whether or not NATS takes it. It must not wait.
	Observed func(projection.View)
	// Published, if set, is told of each snapshot that has been stored.
	Published func(*snapshot.Snapshot, []*v1alpha1.LBRegistrar)
	// HistoryWritable, if set, is told whether the history can be written.
	HistoryWritable func(bool)
}

// Run carries changes until ctx ends. Outages of NATS and the API server do not end it.
func (b *Bridge) Run(ctx context.Context) error {
	cluster, err := b.Kube.ClusterID(ctx)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	r := &run{
		Bridge:  b,
		watches: startWatches(ctx, b.Kube, &running, b.Log),
		keeper:  b.Bus.NewKeeper(b.Storage),
		writer:  b.Bus.NewSnapshotWriter(),
		journal: b.newJournal(),
		wakes:   wake.Ups{},
		bursts:  wake.Bursts{},
		sweep:   bus.Urgent,
	}
	r.writer.Leadership = b.Leadership
	ready := wait.PollUntilContextCancel(ctx, retryInterval, true, r.setUp) == nil
	// A snapshot from caches that are still filling would show a smaller cluster.
	if !ready || !r.watches.awaitSync(ctx) {
		return nil
	}
	if err := b.Bus.WatchUnlogged(ctx, r.journal.unlogged); err != nil {
		return err
	}
	if w := r.watches; b.Watching != nil {
		b.Watching(&kube.Stores{Registrars: w.registrars, Ledgers: w.ledgers, NodeCleans: w.nodeCleans})
	}
	running.Go(func() { r.journal.run(ctx) })
	r.projector = projection.New(cluster, r.previous.snapshot)
	b.Log.InfoContext(ctx, "watching the cluster",
		"nodes", len(r.watches.nodes.ListKeys()), "registrars", len(r.watches.registrars.ListKeys()))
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
	journal   *journal
	// previous is nil after the first batch.
	previous *previous
	// wakes have yet to be published.
	wakes  wake.Ups
	bursts wake.Bursts
	// registrars are as the last batch saw them.
	registrars []*v1alpha1.LBRegistrar
	// stored is the head of the last snapshot in NATS; unstored means that it is behind.
	stored   snapshot.Head
	unstored bool
	stale    bool
	// sweep, if set, is the lane in which the next batch wakes every balancer.
	sweep bus.Lane
	// bookkeeping, if set, fires when the remaining wake-ups are due.
	bookkeeping <-chan time.Time
	// failing means that the last batch could not be published.
	failing bool
}

// setUp reads what the last bridge left, and creates the streams. It reports whether it could.
func (r *run) setUp(ctx context.Context) (bool, error) {
	// Reading comes first, because the keeper may replace the stream that holds the snapshot.
	if r.previous == nil || r.previous.snapshot == nil {
		r.previous = new(r.readPrevious(ctx))
	}
	ready := r.upkeep(ctx) == nil
	if ready {
		r.journal.setUp(ctx)
	}
	return ready, nil
}

func (r *run) loop(ctx context.Context) {
	upkeep, resync := time.NewTicker(upkeepInterval), time.NewTicker(r.Resync)
	defer upkeep.Stop()
	defer resync.Stop()
	for {
		// The first change after a quiet period is published at once. Later ones are batched.
		// Batches that change nothing, such as updates of ledgers, get a tenth of the time at most.
		began, rest := time.Now(), quietTime
		if !r.batch(ctx) {
			rest = min(9*time.Since(began), quietTime)
		}
		if !backoff.Pause(ctx, rest) {
			return
		}
		changed, retry := r.watches.changed, (<-chan time.Time)(nil)
		var burstEnds <-chan time.Time
		if r.failing {
			changed, retry = nil, time.After(retryInterval)
		} else if due := r.bursts.Due(); !due.IsZero() {
			burstEnds = time.After(time.Until(due))
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-burstEnds:
		case <-r.bookkeeping:
			r.sendBookkeeping(ctx)
		case <-retry:
			_ = r.upkeep(ctx)
		case <-upkeep.C:
			_ = r.upkeep(ctx)
		case <-resync.C:
			r.writer.Forget() // restores any part that NATS has silently lost
			if r.sweep == "" {
				r.sweep = bus.Bulk
			}
		}
	}
}

// upkeep rebuilds what NATS has lost.
func (r *run) upkeep(ctx context.Context) error {
	loss, err := r.keeper.EnsureControl(ctx)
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
	r.watches.followBackends(ctx, projection.PodWatches(seen.caches, &current.Head, seen.registrars))
	if r.Observed != nil {
		r.Observed(projection.View{Cluster: current, Registrars: seen.registrars, Caches: seen.caches})
	}

	// Functions do nothing with a stale snapshot, so they are woken when that changes.
	if stale := current.Fresh(now) != nil; stale != r.stale {
		r.stale, r.sweep = stale, bus.Urgent
	}
	r.logOversized(ctx, delta)
	r.wakes.Add(wake.Batch{
		Delta: delta, Cluster: current, Caches: seen.caches, Records: seen.records, Sweep: r.sweep,
		Registrars: seen.registrars, Earlier: r.registrars, Orphans: seen.orphans, Watched: seen.watched,
		Bursts: r.bursts, Now: now,
	})
	aged := current.CurrentAt.Sub(r.stored.CurrentAt) > heartbeat
	r.unstored = r.unstored || delta.Changed() || r.sweep != "" || aged
	r.registrars, r.sweep = seen.registrars, ""

	if r.previous != nil {
		if reason, from := r.previous.gap(len(delta.Events) > 0, r.watches.anyLedger()); reason != "" {
			r.journal.openGap(reason, from)
		}
		r.previous = nil
	}
	r.journal.record(ctx, delta, current)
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

// logOversized says what the snapshot leaves out of objects that are too large.
func (r *run) logOversized(ctx context.Context, delta projection.Delta) {
	for _, change := range delta.Nodes {
		if node := change.After; node != nil && projection.AtAddressLimit(node.Addresses) {
			r.Log.WarnContext(ctx, "a Node has many addresses; only the first of each type and family are used",
				"node", node.Name, "limit", projection.MaxAddresses)
		}
	}
}

// send stores the snapshot first: a function that is woken must find the change in it.
func (r *run) send(ctx context.Context, current *snapshot.Snapshot) error {
	if r.unstored {
		if err := r.writer.Write(ctx, current); err != nil {
			return err
		}
		r.stored, r.unstored = current.Head, false
	}
	if err := r.sendWakes(ctx, func() bool { return false }, bus.Reconcile); err != nil {
		return err
	}
	if r.bookkeeping == nil && len(r.wakes) > 0 {
		r.bookkeeping = time.After(bookkeepingDelay(len(r.registrars)))
	}
	return nil
}

// bookkeepingDelay is how long nodeevents and status wait. Neither changes a
// balancer, and both compete with reconcile for the API server. Waiting lets the
// writes go first, and merges the steps of each write into one status update.
func bookkeepingDelay(registrars int) time.Duration {
	return min(100*time.Millisecond+time.Duration(registrars)*15*time.Millisecond, 3*time.Second)
}

func (r *run) sendBookkeeping(ctx context.Context) {
	r.bookkeeping = nil
	if r.unstored {
		return // the next batch that is published starts the wait again
	}
	// Thousands of them take long to send, so a change that may need a drain goes first.
	changed := func() bool { return len(r.watches.changed) > 0 }
	if err := r.sendWakes(ctx, changed, bus.NodeEvents, bus.Status); err != nil {
		r.fail(ctx, err)
	} else if len(r.wakes) > 0 {
		r.bookkeeping = time.After(0)
	}
}

func (r *run) fail(ctx context.Context, err error) {
	if !r.failing && !errors.Is(err, context.Canceled) {
		r.Log.ErrorContext(ctx, "cannot publish to NATS, so balancers stay as they are; retrying", "error", err)
	}
	r.failing = true
}
