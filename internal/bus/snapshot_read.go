package bus

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/lbreg/lbreg/internal/snapshot"
)

// SnapshotReader reads the latest snapshot. It asks NATS every time, but fetches only the shards that it lacks.
type SnapshotReader struct {
	bus   *Bus
	store *snapshotStore

	mu       sync.Mutex
	manifest []byte
	last     *snapshot.Snapshot
	term     int
	writer   string
}

// NewSnapshotReader returns a reader that is safe for concurrent use.
func (b *Bus) NewSnapshotReader() *SnapshotReader { return &SnapshotReader{bus: b, store: &b.state} }

// Read returns the whole snapshot, however old, or a [snapshot.ErrUnknown].
func (r *SnapshotReader) Read(ctx context.Context) (*snapshot.Snapshot, error) {
	s, err := r.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", snapshot.ErrUnknown, err)
	}
	return s, nil
}

// Checkpoint is the cluster as the log last described it. The log is complete until its CurrentAt.
type Checkpoint struct {
	*snapshot.Snapshot
	// Term is the [Leadership.Term] of the bridge that made it.
	Term int
	// Copied means that the bridge was another replica's.
	Copied bool
}

// ReadCheckpoint returns the latest checkpoint.
func (b *Bus) ReadCheckpoint(ctx context.Context) (*Checkpoint, error) {
	return (&SnapshotReader{bus: b, store: &b.checkpoint}).readCheckpoint(ctx)
}

func (r *SnapshotReader) readCheckpoint(ctx context.Context) (*Checkpoint, error) {
	s, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{Snapshot: s, Term: r.term, Copied: r.writer == copyWriter}, nil
}

func (r *SnapshotReader) read(ctx context.Context) (*snapshot.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := r.bus.lastManifest(ctx, r.store)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if bytes.Equal(msg.Data, r.manifest) && r.last != nil {
		return r.last, nil
	}
	m, err := r.decodeManifest(ctx, msg.Data)
	if err != nil {
		return nil, err
	}
	shards, err := r.shards(ctx, m)
	if err != nil {
		return nil, err
	}
	sameHash := func(a, b snapshot.Shard) bool { return a.Hash == b.Hash }
	if r.last != nil && slices.EqualFunc(shards, r.last.Shards, sameHash) {
		r.last = &snapshot.Snapshot{Head: m.Head, Nodes: r.last.Nodes, Pods: r.last.Pods, Shards: shards}
	} else {
		r.last = snapshot.Join(m.Head, shards)
	}
	r.manifest, r.term, r.writer = msg.Data, m.Term, m.Writer
	return r.last, nil
}

func (r *SnapshotReader) decodeManifest(ctx context.Context, data []byte) (m manifest, err error) {
	if err = json.Unmarshal(data, &m); err == nil && m.Body != nil {
		if data, err = r.blob(ctx, *m.Body); err != nil {
			return m, err
		}
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, fmt.Errorf("decode the snapshot: %w", err)
	}
	if m.Format != snapshotFormat || len(m.Shards) == 0 {
		return m, fmt.Errorf("the snapshot has format %d, and this build reads %d: run one version of lbreg",
			m.Format, snapshotFormat)
	}
	return m, nil
}

func (r *SnapshotReader) shards(ctx context.Context, m manifest) ([]snapshot.Shard, error) {
	blobs := slices.Concat(m.Shards, m.PodShards)
	shards := make([]snapshot.Shard, len(blobs))
	var fetches errgroup.Group
	fetches.SetLimit(4)
	for i, stored := range blobs {
		var known bool
		if shards[i], known = r.known(i, stored.Hash); known {
			continue
		}
		fetches.Go(func() error {
			data, err := r.blob(ctx, stored)
			if err != nil {
				return err
			}
			shards[i].Hash = stored.Hash
			if i >= len(m.Shards) {
				return json.Unmarshal(data, &shards[i].Pods)
			}
			return json.Unmarshal(data, &shards[i].Nodes)
		})
	}
	return shards, fetches.Wait()
}

// known returns the i-th shard if this process has already written or read it.
func (r *SnapshotReader) known(i int, hash string) (snapshot.Shard, bool) {
	has := func(shards []snapshot.Shard) bool { return i < len(shards) && shards[i].Hash == hash }
	if written := r.bus.written.Load(); written != nil && has(*written) {
		return (*written)[i], true
	}
	if r.last != nil && has(r.last.Shards) {
		return r.last.Shards[i], true
	}
	return snapshot.Shard{}, false
}

func (r *SnapshotReader) blob(ctx context.Context, stored blob) (data []byte, err error) {
	stream, err := r.store.stream.get(ctx, r.store.name, r.bus.js.Stream)
	if err != nil {
		return nil, err
	}
	for _, sequence := range append([]uint64{stored.Sequence}, stored.More...) {
		msg, err := stream.GetMsg(ctx, sequence)
		if err != nil {
			return nil, fmt.Errorf("read part of the snapshot: %w", err)
		}
		data = append(data, msg.Data...)
	}
	if snapshot.Hash(data) != stored.Hash {
		return nil, fmt.Errorf("message %d of %s does not match the snapshot's hash", stored.Sequence, r.store.name)
	}
	return data, nil
}

func (b *Bus) lastManifest(ctx context.Context, store *snapshotStore) (*jetstream.RawStreamMsg, error) {
	stream, err := store.stream.get(ctx, store.name, b.js.Stream)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", store.name, err)
	}
	msg, err := stream.GetLastMsgForSubject(ctx, store.manifestSubject())
	if err != nil {
		return nil, fmt.Errorf("read the snapshot: %w", err)
	}
	return msg, nil
}
