package bridge

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

const (
	// maxUnsent limits the events that are kept while the log cannot be written.
	maxUnsent = 50_000
	// checkpointDelay keeps the checkpoint out of the way of the write that a change leads to.
	checkpointDelay = 250 * time.Millisecond
	// heartbeat is how often a snapshot that has not changed is stored again, for its time.
	heartbeat = 10 * time.Second
)

// The reasons for gaps.
const (
	gapUnwritable  = "the log could not be written"
	gapDropped     = "events were dropped while the log could not be written"
	gapLogLost     = "NATS lost the event log"
	gapNoHistory   = "lbreg has run here before, but NATS holds nothing of it"
	gapNotRunning  = "lbreg was not running"
	gapOtherLeader = "another lbreg process was the leader"
	gapClock       = "the clock of the previous leader was ahead"
)

// journal writes the log. It has goroutines of its own, so that a failing disk cannot stop the bridge.
//
// After the events it stores a checkpoint: the snapshot that they lead to. The next bridge starts from
// that, and so logs whatever this one did not.
type journal struct {
	bus        *bus.Bus
	log        *slog.Logger
	keeper     *bus.Keeper
	checkpoint *bus.SnapshotWriter
	// report is told whether the history can be written.
	report func(writable bool)
	// queued has a value when there are events to log, and advanced when some were logged.
	queued, advanced chan struct{}

	mu     sync.Mutex
	gaps   []gap
	events []projection.Unsent
	// deferred is how many of the last events can lead to no decision. They may wait for the next upkeep.
	deferred int
	// latest is the snapshot after all the events. Its time is when it was recorded.
	latest *snapshot.Snapshot
	// flushed is closed when a flush that takes the queued events has ended.
	flushed chan struct{}
	// behind means that the last flush failed or is overdue, so nothing waits for the next.
	behind bool
	// lastGapEnd is when the last gap for a failed write ended.
	lastGapEnd time.Time
	// logged is the snapshot after the events that are in the log. It is the next checkpoint.
	logged *snapshot.Snapshot
	// checkpointLost means that NATS may lack parts of the last checkpoint.
	checkpointLost bool
	// These are the results of the last try of each kind. Failing is what was last reported.
	setupErr, logErr, checkpointErr error
	failing                         bool
}

// gap is an [event.Gap] that has not been logged. It keeps its id, so that a retry does not log it twice.
type gap struct {
	id, reason string
	from       time.Time
}

func (b *Bridge) newJournal() *journal {
	j := &journal{
		bus: b.Bus, log: b.Log, keeper: b.Bus.NewKeeper(b.Storage), checkpoint: b.Bus.NewCheckpointWriter(),
		report: b.HistoryWritable, flushed: make(chan struct{}),
		queued: make(chan struct{}, 1), advanced: make(chan struct{}, 1),
	}
	j.checkpoint.Leadership = b.Leadership
	if j.report == nil {
		j.report = func(bool) {}
	}
	return j
}

// record queues the events that led to a snapshot. While the log works, it waits until
// [projection.Delta.Causes] are logged, so that a cause precedes its decision.
func (j *journal) record(ctx context.Context, delta projection.Delta, after *snapshot.Snapshot) {
	latest := *after
	if now := time.Now(); latest.Fresh(now) == nil {
		latest.CurrentAt = now
	}
	j.mu.Lock()
	if len(j.events) > maxUnsent {
		j.addGap(gapDropped, j.events[0]().Time())
		j.events, j.deferred = nil, 0
	}
	if delta.Causes > 0 {
		j.deferred = 0
	}
	j.events, j.latest = append(j.events, delta.Events...), &latest
	j.deferred += len(delta.Events) - delta.Causes
	flushed, wait := j.flushed, !j.behind && delta.Causes+len(j.gaps) > 0
	j.mu.Unlock()
	if !wait {
		return
	}
	parallel.Signal(j.queued)
	select {
	case <-flushed:
	case <-ctx.Done():
	case <-time.After(bus.HistoryWait):
		j.mu.Lock()
		j.behind = true
		j.mu.Unlock()
	}
}

// openGap notes a gap that ends when it is logged. From is zero if its start is unknown.
func (j *journal) openGap(reason string, from time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.addGap(reason, from)
}

func (j *journal) addGap(reason string, from time.Time) {
	if i := slices.IndexFunc(j.gaps, func(g gap) bool { return g.reason == reason }); i < 0 {
		j.gaps = append(j.gaps, gap{id: event.NewID(), reason: reason, from: from})
	} else if from.Before(j.gaps[i].from) {
		j.gaps[i].from = from
	}
}

// unlogged notes a failed write. Its report can arrive after the gap that covers it was logged.
func (j *journal) unlogged(since time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if since.After(j.lastGapEnd) {
		j.addGap(gapUnwritable, since)
	}
}

// run writes until ctx ends, and then once more.
func (j *journal) run(ctx context.Context) {
	// A checkpoint that hangs must not delay the log.
	var checkpoints sync.WaitGroup
	checkpoints.Go(func() { j.runCheckpoints(ctx) })
	upkeep := time.NewTicker(upkeepInterval)
	defer upkeep.Stop()
	for {
		select {
		case <-ctx.Done():
			checkpoints.Wait()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bus.HistoryWait)
			defer cancel()
			j.flush(ctx, true)
			j.storeCheckpoint(ctx)
			return
		case <-j.queued:
			j.flush(ctx, false)
		case <-upkeep.C:
			j.setUp(ctx)
			j.flush(ctx, true)
		}
	}
}

func (j *journal) runCheckpoints(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
		case <-j.advanced:
		case <-time.After(heartbeat):
		}
		if !backoff.Pause(ctx, checkpointDelay) {
			return
		}
		j.storeCheckpoint(ctx)
	}
}

// setUp creates the history's streams if they are missing.
func (j *journal) setUp(ctx context.Context) {
	loss, err := j.keeper.EnsureHistory(ctx)
	j.mu.Lock()
	defer j.mu.Unlock()
	if loss.History {
		j.log.WarnContext(ctx, "NATS has lost the event log; starting a new one")
		j.addGap(gapLogLost, time.Time{})
	}
	if loss.Work {
		j.checkpointLost = true
		parallel.Signal(j.advanced)
	}
	j.setResult(ctx, &j.setupErr, err)
}

// flush logs the gaps and then the events. What it cannot log stays queued.
func (j *journal) flush(ctx context.Context, all bool) {
	began := time.Now()
	j.mu.Lock()
	gaps, events, latest, flushed := slices.Clone(j.gaps), j.events, j.latest, j.flushed
	j.events, j.flushed = nil, make(chan struct{})
	if all || j.deferred == 0 {
		j.deferred = 0
	} else {
		// No snapshot goes with a part of a batch, so the checkpoint stays as it is.
		causes := len(events) - j.deferred
		events, j.events, latest = events[:causes:causes], events[causes:], j.logged
	}
	j.mu.Unlock()
	defer close(flushed)

	hasWork := len(gaps)+len(events) > 0
	err := j.logGaps(ctx, gaps)
	if err == nil {
		events, err = j.logEvents(ctx, events)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events, j.behind = append(events, j.events...), err != nil
	switch {
	case err == nil:
		if j.logged = latest; hasWork {
			parallel.Signal(j.advanced)
		}
	case ctx.Err() == nil:
		j.addGap(gapUnwritable, began)
	}
	j.setResult(ctx, &j.logErr, err)
}

func (j *journal) logGaps(ctx context.Context, gaps []gap) error {
	for _, g := range gaps {
		now := time.Now().UTC()
		data := event.Gap{Reason: g.reason, From: g.from.UTC(), To: now}
		if err := j.bus.Append(ctx, event.New(g.id, projection.Source, event.LogGap, "log", now, data)); err != nil {
			return err
		}
		j.mu.Lock()
		j.gaps = slices.DeleteFunc(j.gaps, func(other gap) bool { return other.id == g.id })
		if g.reason == gapUnwritable {
			j.lastGapEnd = now
		}
		j.mu.Unlock()
	}
	return nil
}

// logEvents returns those that are left.
func (j *journal) logEvents(ctx context.Context, events []projection.Unsent) ([]projection.Unsent, error) {
	for len(events) > 0 {
		batch := make([]event.Event, min(len(events), batchSize))
		for i := range batch {
			batch[i] = events[i]()
		}
		if err := j.bus.Append(ctx, batch...); err != nil {
			return events, err
		}
		events = events[len(batch):]
	}
	return nil, nil
}

// storeCheckpoint also tests the disk while there is nothing to log.
func (j *journal) storeCheckpoint(ctx context.Context) {
	j.mu.Lock()
	logged := j.logged
	if j.checkpointLost {
		j.checkpoint.Forget()
		j.checkpointLost = false
	}
	j.mu.Unlock()
	if logged == nil {
		return
	}
	err := j.checkpoint.Write(ctx, logged)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.setResult(ctx, &j.checkpointErr, err)
}

// setResult stores one of the results, and reports what they add up to. The caller holds the mutex.
func (j *journal) setResult(ctx context.Context, result *error, err error) {
	if ctx.Err() != nil {
		return
	}
	*result = err
	err = cmp.Or(j.setupErr, j.logErr, j.checkpointErr)
	switch {
	case err != nil && !j.failing:
		j.log.ErrorContext(ctx, "cannot write the history; this alone stops no change to a balancer", "error", err)
	case err == nil && j.failing:
		j.log.InfoContext(ctx, "writing the history again")
	}
	j.failing = err != nil
	j.report(!j.failing)
}
