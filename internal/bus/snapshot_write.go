package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/snapshot"
)

const (
	snapshotFormat  = 1
	manifestSubject = statePrefix + "head"
)

// manifest is written after the shards that it names, so a snapshot is readable whole or not at all.
type manifest struct {
	Format int           `json:"format"`
	Head   snapshot.Head `json:"head"`
	Shards []shardRef    `json:"shards"`
}

type shardRef struct {
	Sequence uint64 `json:"sequence"`
	Hash     string `json:"hash"`
}

// SnapshotWriter stores snapshots, rewriting only the shards that changed.
type SnapshotWriter struct {
	bus *Bus
	// sequence is that of our last manifest; 0 means that nothing stored is known to be ours.
	sequence uint64
	shards   []snapshot.Shard
	refs     []shardRef
}

// NewSnapshotWriter returns a writer whose first write is whole.
func (b *Bus) NewSnapshotWriter() *SnapshotWriter { return &SnapshotWriter{bus: b} }

// Forget makes the next write whole.
func (w *SnapshotWriter) Forget() { *w = SnapshotWriter{bus: w.bus} }

// Write stores the snapshot by compare-and-set. It tells changed nodes by their pointers.
func (w *SnapshotWriter) Write(ctx context.Context, s *snapshot.Snapshot) (err error) {
	defer func() {
		if err != nil {
			w.Forget()
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			err = fmt.Errorf("%w: raise max_payload on the NATS servers, or have registrars ask about fewer labels and Services", err)
		}
	}()
	if w.sequence == 0 {
		if err := w.takeOver(ctx, s); err != nil {
			return err
		}
	}
	parts := snapshot.Split(s.Nodes)
	shards, refs := make([]snapshot.Shard, len(parts)), make([]shardRef, len(parts))
	for i, part := range parts {
		if len(parts) == len(w.shards) && slices.Equal(part, w.shards[i].Nodes) {
			shards[i], refs[i] = w.shards[i], w.refs[i]
			continue
		}
		data, err := snapshot.EncodeNodes(part)
		if err != nil {
			return err
		}
		shards[i] = snapshot.Shard{Hash: snapshot.Hash(data), Nodes: part}
		refs[i].Hash = shards[i].Hash
		if refs[i].Sequence, err = w.put(ctx, statePrefix+"shard."+strconv.Itoa(i), data); err != nil {
			return err
		}
	}
	data, err := json.Marshal(manifest{Format: snapshotFormat, Head: s.Head, Shards: refs})
	if err != nil {
		return err
	}
	w.shards, w.refs = shards, refs
	w.bus.written.Store(&shards)
	w.sequence, err = w.put(ctx, manifestSubject, data, jetstream.WithExpectLastSequencePerSubject(w.sequence))
	return err
}

// takeOver finds the sequence to follow. It refuses to replace a more current
// snapshot, as a bridge that was paused past its leadership would.
func (w *SnapshotWriter) takeOver(ctx context.Context, s *snapshot.Snapshot) error {
	msg, err := w.bus.lastManifest(ctx)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	var stored manifest
	if json.Unmarshal(msg.Data, &stored) == nil && stored.Head.CurrentAt.After(s.CurrentAt) {
		return errors.New("another bridge has stored a more current snapshot: is a second lbreg using this NATS?")
	}
	w.sequence = msg.Sequence
	return nil
}

func (w *SnapshotWriter) put(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := w.bus.js.Publish(ctx, subject, data, options...)
	if err != nil {
		return 0, fmt.Errorf("store the snapshot: %w", err)
	}
	return ack.Sequence, nil
}
