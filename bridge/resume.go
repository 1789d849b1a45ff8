package bridge

import (
	"context"
	"time"

	"github.com/lbreg/lbreg/internal/snapshot"
)

// shortRestart is the longest downtime that is logged as no gap, if nothing changed during it.
const shortRestart = 30 * time.Second

// previous is what the last bridge left in NATS.
type previous struct {
	// snapshot is nil if it left nothing usable.
	snapshot *snapshot.Snapshot
	// otherLeader means that some process led in between, and this log may lack what it did.
	otherLeader bool
	// mayDiffer means that the snapshot may be behind the log or ahead of it, as after a crash before a checkpoint.
	mayDiffer bool
	// inFuture means that the snapshot was discarded, because all its times are wrong.
	inFuture bool
}

// readPrevious prefers the checkpoint, which matches the log. The live snapshot may be ahead of the log.
func (b *Bridge) readPrevious(ctx context.Context) previous {
	var p previous
	checkpoint, err := b.Bus.ReadCheckpoint(ctx)
	if err == nil {
		p.snapshot, p.mayDiffer = checkpoint.Snapshot, b.Bus.LoggedChangeAfter(ctx, checkpoint.CurrentAt)
		// A restart keeps the Lease's count after a crash, and adds one after a clean stop.
		p.otherLeader = b.Leadership.Term > checkpoint.Term+1 || checkpoint.Copied && !b.Leadership.CaughtUp
	} else {
		p.snapshot, err = b.Bus.NewSnapshotReader().Read(ctx)
		p.mayDiffer = true
	}
	switch {
	case err != nil:
		b.Log.DebugContext(ctx, "starting with no earlier snapshot", "error", err)
		return previous{}
	case p.snapshot.InFuture(time.Now()):
		return previous{inFuture: true}
	}
	return p
}

// gap returns why the log is incomplete before this bridge's first batch, and since when. The reason may be empty.
func (p previous) gap(changed, ranBefore bool) (reason string, from time.Time) {
	switch {
	case p.inFuture:
		return gapClock, time.Time{}
	case p.snapshot == nil && ranBefore:
		return gapNoHistory, time.Time{}
	case p.snapshot == nil:
		return "", time.Time{}
	case p.otherLeader:
		return gapOtherLeader, p.snapshot.CurrentAt
	case changed || p.mayDiffer || time.Since(p.snapshot.CurrentAt) > shortRestart:
		return gapNotRunning, p.snapshot.CurrentAt
	}
	return "", time.Time{}
}
