package bus

import (
	"context"
	"time"
)

// copyWriter is the writer of every checkpoint that is a copy.
const copyWriter = "copy"

type checkpointCopier struct {
	theirs, ours *SnapshotReader
	writer       *SnapshotWriter
	// seen is the time of the last checkpoint that was compared with ours.
	seen time.Time
}

func newCheckpointCopier(from, to *Bus) checkpointCopier {
	return checkpointCopier{
		theirs: &SnapshotReader{bus: from, store: &from.checkpoint},
		ours:   &SnapshotReader{bus: to, store: &to.checkpoint},
		writer: &SnapshotWriter{bus: to, store: &to.checkpoint, id: copyWriter},
	}
}

// TheirCheckpoint returns the other replica's checkpoint.
// Call it before [Copier.Copy], because a checkpoint must not be ahead of the log.
func (c *Copier) TheirCheckpoint(ctx context.Context) (*Checkpoint, error) {
	return c.checkpoint.theirs.readCheckpoint(ctx)
}

// AdoptCheckpoint stores the checkpoint if it is newer than ours. No bridge may be running here.
func (c *Copier) AdoptCheckpoint(ctx context.Context, theirs *Checkpoint) error {
	copier := &c.checkpoint
	if theirs.CurrentAt.Equal(copier.seen) {
		return nil
	}
	copier.seen = theirs.CurrentAt
	ours, err := copier.ours.readCheckpoint(ctx)
	if err == nil && !ours.InFuture(time.Now()) && !theirs.CurrentAt.After(ours.CurrentAt) {
		return nil
	}
	if err != nil || !ours.Copied {
		copier.writer.Forget() // a bridge has written since
	}
	copier.writer.Leadership.Term = theirs.Term
	return copier.writer.Write(ctx, theirs.Snapshot)
}
