package bus

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/snapshot"
)

const snapshotFormat = 1

// snapshotStore is a stream that holds a snapshot.
type snapshotStore struct {
	name, prefix string
	stream       lazy[jetstream.Stream]
}

func (s *snapshotStore) manifestSubject() string { return s.prefix + "head" }

// manifest is written after the shards that it names, so a snapshot is readable whole or not at all.
type manifest struct {
	Format    int           `json:"format"`
	Head      snapshot.Head `json:"head"`
	Shards    []blob        `json:"shards"`
	PodShards []blob        `json:"podShards,omitempty"`
	// Writer identifies the [SnapshotWriter], and Term is its [Leadership.Term].
	Writer string `json:"writer,omitempty"`
	Term   int    `json:"term,omitempty"`
	// Body holds the real manifest if that is too large for one message.
	Body *blob `json:"body,omitempty"`
}

// blob names the messages that hold some bytes. Most need one message.
type blob struct {
	Sequence uint64   `json:"sequence"`
	More     []uint64 `json:"more,omitempty"`
	Hash     string   `json:"hash"`
}

// Leadership is a writer's hold on the Kubernetes Lease. The zero value is for a writer that has no election.
type Leadership struct {
	// Term is the Lease's count of leader changes.
	Term int
	// Confirm asks the API server whether the Lease is still held.
	Confirm func(context.Context) error
	// CaughtUp means that the other replica's log was copied to its end as the term began.
	CaughtUp bool
}

// SnapshotWriter stores snapshots, and rewrites only the shards that changed.
type SnapshotWriter struct {
	Leadership Leadership

	bus   *Bus
	store *snapshotStore
	id    string
	// sequence is that of our last manifest. It is 0 if nothing stored is known to be ours.
	sequence uint64
	shards   []snapshot.Shard
	blobs    []blob
}

// NewSnapshotWriter returns a writer of the snapshot that functions read.
func (b *Bus) NewSnapshotWriter() *SnapshotWriter {
	return &SnapshotWriter{bus: b, store: &b.state, id: rand.Text()}
}

// NewCheckpointWriter returns a writer of the snapshot that [Bus.ReadCheckpoint] returns.
func (b *Bus) NewCheckpointWriter() *SnapshotWriter {
	return &SnapshotWriter{bus: b, store: &b.checkpoint, id: rand.Text()}
}

// Forget makes the next write store every shard.
func (w *SnapshotWriter) Forget() { w.sequence, w.shards, w.blobs = 0, nil, nil }

// Write stores the snapshot by compare-and-set. It recognises changed nodes and pods by their pointers.
func (w *SnapshotWriter) Write(ctx context.Context, s *snapshot.Snapshot) (err error) {
	defer func() {
		if err != nil {
			w.Forget()
		}
	}()
	if w.sequence == 0 {
		if err := w.takeOver(ctx); err != nil {
			return err
		}
	}
	if err := w.putShards(ctx, s); err != nil {
		return err
	}
	if w.store == &w.bus.state {
		w.bus.written.Store(new(w.shards))
	}
	data, err := w.encodeManifest(ctx, s.Head)
	if err != nil {
		return err
	}
	unchanged := jetstream.WithExpectLastSequencePerSubject(w.sequence)
	w.sequence, err = w.put(ctx, w.store.manifestSubject(), data, unchanged)
	return err
}

// takeOver finds the sequence to follow. Only the holder of the Lease may replace another writer's
// snapshot. The Lease is checked after the read, so the compare-and-set catches any later leader.
func (w *SnapshotWriter) takeOver(ctx context.Context) error {
	msg, err := w.bus.lastManifest(ctx, w.store)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	var stored manifest
	ours := json.Unmarshal(msg.Data, &stored) == nil && stored.Writer == w.id
	if !ours && w.Leadership.Confirm != nil {
		if err := w.Leadership.Confirm(ctx); err != nil {
			return fmt.Errorf("not replacing the snapshot of another bridge: %w", err)
		}
	}
	w.sequence = msg.Sequence
	return nil
}

func (w *SnapshotWriter) putShards(ctx context.Context, s *snapshot.Snapshot) error {
	shards := s.Split()
	blobs := make([]blob, len(shards))
	for i, shard := range shards {
		if i < len(w.shards) && slices.Equal(shard.Nodes, w.shards[i].Nodes) && slices.Equal(shard.Pods, w.shards[i].Pods) {
			shards[i], blobs[i] = w.shards[i], w.blobs[i]
			continue
		}
		data, err := shard.Encode()
		if err != nil {
			return err
		}
		if blobs[i], err = w.putBlob(ctx, "shard."+strconv.Itoa(i), data); err != nil {
			return err
		}
		shards[i].Hash = blobs[i].Hash
	}
	w.shards, w.blobs = shards, blobs
	return nil
}

func (w *SnapshotWriter) encodeManifest(ctx context.Context, head snapshot.Head) ([]byte, error) {
	m := manifest{Format: snapshotFormat, Head: head, Writer: w.id, Term: w.Leadership.Term}
	for i, stored := range w.blobs {
		if len(w.shards[i].Pods) > 0 {
			m.PodShards = append(m.PodShards, stored)
		} else {
			m.Shards = append(m.Shards, stored)
		}
	}
	data, err := json.Marshal(m)
	if err != nil || len(data) <= w.bus.maxData() {
		return data, err
	}
	body, err := w.putBlob(ctx, "body", data)
	if err != nil {
		return nil, err
	}
	return json.Marshal(manifest{Format: snapshotFormat, Writer: w.id, Body: &body})
}

// putBlob uses as many messages as the data needs, so that no object in the cluster is too large to publish.
func (w *SnapshotWriter) putBlob(ctx context.Context, name string, data []byte) (blob, error) {
	var sequences []uint64
	for piece := range slices.Chunk(data, w.bus.maxData()) {
		subject := w.store.prefix + name
		if len(sequences) > 0 {
			subject += "." + strconv.Itoa(len(sequences))
		}
		sequence, err := w.put(ctx, subject, piece)
		if err != nil {
			return blob{}, err
		}
		sequences = append(sequences, sequence)
	}
	return blob{Sequence: sequences[0], More: sequences[1:], Hash: snapshot.Hash(data)}, nil
}

func (w *SnapshotWriter) put(
	ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt,
) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := w.bus.js.Publish(ctx, subject, data, options...)
	if err != nil {
		return 0, fmt.Errorf("store the snapshot in %s: %w", w.store.name, err)
	}
	return ack.Sequence, nil
}
