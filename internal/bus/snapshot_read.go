package bus

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/lbreg/lbreg/internal/snapshot"
)

// SnapshotReader reads the latest snapshot. It asks NATS every time, and only
// spares itself the shards that it already has.
type SnapshotReader struct {
	bus *Bus

	mu       sync.Mutex
	manifest []byte
	last     *snapshot.Snapshot
}

// NewSnapshotReader returns a reader that is safe for concurrent use.
func (b *Bus) NewSnapshotReader() *SnapshotReader { return &SnapshotReader{bus: b} }

// Read returns the whole snapshot, however old, or a [snapshot.ErrUnknown].
func (r *SnapshotReader) Read(ctx context.Context) (*snapshot.Snapshot, error) {
	s, err := r.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", snapshot.ErrUnknown, err)
	}
	return s, nil
}

func (r *SnapshotReader) read(ctx context.Context) (*snapshot.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := r.bus.lastManifest(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if bytes.Equal(msg.Data, r.manifest) && r.last != nil {
		return r.last, nil
	}
	var m manifest
	if err := json.Unmarshal(msg.Data, &m); err != nil {
		return nil, fmt.Errorf("decode the snapshot: %w", err)
	}
	if m.Format != snapshotFormat || len(m.Shards) == 0 {
		return nil, fmt.Errorf("the snapshot has format %d, and this build reads %d: run one version of lbreg", m.Format, snapshotFormat)
	}

	shards := make([]snapshot.Shard, len(m.Shards))
	var fetches errgroup.Group
	fetches.SetLimit(4)
	for i, ref := range m.Shards {
		var known bool
		if shards[i], known = r.known(i, ref.Hash); known {
			continue
		}
		fetches.Go(func() (err error) {
			shards[i], err = r.bus.shard(ctx, ref)
			return err
		})
	}
	if err := fetches.Wait(); err != nil {
		return nil, err
	}
	if r.last != nil && slices.EqualFunc(shards, r.last.Shards, func(a, b snapshot.Shard) bool { return a.Hash == b.Hash }) {
		r.last = &snapshot.Snapshot{Head: m.Head, Nodes: r.last.Nodes, Shards: shards}
	} else {
		r.last = snapshot.Join(m.Head, shards)
	}
	r.manifest = msg.Data
	return r.last, nil
}

// known returns the i-th shard if this process has written or read it already.
func (r *SnapshotReader) known(i int, hash string) (snapshot.Shard, bool) {
	for _, shards := range [][]snapshot.Shard{*cmp.Or(r.bus.written.Load(), new([]snapshot.Shard)), cmp.Or(r.last, &snapshot.Snapshot{}).Shards} {
		if i < len(shards) && shards[i].Hash == hash {
			return shards[i], true
		}
	}
	return snapshot.Shard{}, false
}

func (b *Bus) lastManifest(ctx context.Context) (*jetstream.RawStreamMsg, error) {
	state, err := b.state.get(ctx, StateStream, b.js.Stream)
	if err != nil {
		return nil, fmt.Errorf("open the snapshot's stream: %w", err)
	}
	msg, err := state.GetLastMsgForSubject(ctx, manifestSubject)
	if err != nil {
		return nil, fmt.Errorf("read the snapshot: %w", err)
	}
	return msg, nil
}

func (b *Bus) shard(ctx context.Context, ref shardRef) (snapshot.Shard, error) {
	state, err := b.state.get(ctx, StateStream, b.js.Stream)
	if err != nil {
		return snapshot.Shard{}, err
	}
	msg, err := state.GetMsg(ctx, ref.Sequence)
	if err != nil {
		return snapshot.Shard{}, fmt.Errorf("read part of the snapshot: %w", err)
	}
	shard, err := snapshot.DecodeShard(msg.Data)
	if err != nil || shard.Hash != ref.Hash {
		return snapshot.Shard{}, fmt.Errorf("message %d is not the part of the snapshot that it should be", ref.Sequence)
	}
	return shard, nil
}
