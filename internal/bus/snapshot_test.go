package bus_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// cluster returns a snapshot that was current at the given second.
func cluster(second int64, nodes int) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Head: snapshot.Head{Cluster: "test", CurrentAt: time.Unix(second, 0)}}
	for i := range nodes {
		s.Nodes = append(s.Nodes, &event.Node{Name: fmt.Sprintf("n%04d", i)})
	}
	return s
}

func (r *rig) reads(reader *bus.SnapshotReader, want *snapshot.Snapshot) {
	r.Helper()
	got, err := reader.Read(r.Context())
	check.NoError(r, err)
	same := func(a, b *event.Node) bool { return a.Name == b.Name && a.Ready == b.Ready }
	if !got.CurrentAt.Equal(want.CurrentAt) || !slices.EqualFunc(got.Nodes, want.Nodes, same) {
		r.Fatalf("read %d nodes as of %s, not the %d as of %s", len(got.Nodes), got.CurrentAt, len(want.Nodes), want.CurrentAt)
	}
}

// elsewhere is another process, which has to fetch what this one writes.
func (r *rig) elsewhere() *bus.Bus { return natstest.Bus(r.T, r.js.Conn().ConnectedUrl()) }

func (r *rig) state() jetstream.Stream {
	stream, err := r.js.Stream(r.Context(), bus.StateStream)
	check.NoError(r, err)
	return stream
}

func TestSnapshotReadsBackAsItGrowsAndShrinks(t *testing.T) {
	r := newRig(t)
	writer, warm := r.bus.NewSnapshotWriter(), r.elsewhere().NewSnapshotReader()
	for i, nodes := range []int{0, 1, 500, 500, 130, 0} {
		s := cluster(int64(i), nodes)
		check.NoError(r, writer.Write(t.Context(), s))
		r.reads(warm, s)
		r.reads(r.elsewhere().NewSnapshotReader(), s)
	}
}

func TestAReaderSharesTheNodesOfAWriterInItsProcess(t *testing.T) {
	r, s := newRig(t), cluster(1, 500)
	check.NoError(t, r.bus.NewSnapshotWriter().Write(t.Context(), s))
	got, err := r.bus.NewSnapshotReader().Read(t.Context())
	check.NoError(t, err)
	if !slices.Equal(got.Nodes, s.Nodes) {
		t.Error("it holds copies")
	}
}

func TestChangeOfOneNodeRewritesOneShard(t *testing.T) {
	r := newRig(t)
	writer, s := r.bus.NewSnapshotWriter(), cluster(1, 1000)
	check.NoError(r, writer.Write(t.Context(), s))
	before := r.state().CachedInfo().State.LastSeq
	s.Nodes[7] = &event.Node{Name: s.Nodes[7].Name, Ready: true}
	check.NoError(r, writer.Write(t.Context(), s))
	if n := r.state().CachedInfo().State.LastSeq - before; n != 2 {
		t.Errorf("%d messages, want a shard and the manifest", n)
	}
	r.reads(r.elsewhere().NewSnapshotReader(), s)
}

func TestSnapshotIsWholeOrUnknown(t *testing.T) {
	r := newRig(t)
	unknown := func(when string) {
		t.Helper()
		if _, err := r.elsewhere().NewSnapshotReader().Read(t.Context()); !errors.Is(err, snapshot.ErrUnknown) {
			t.Errorf("%s: got %v", when, err)
		}
	}
	unknown("before the first write")
	writer, s := r.bus.NewSnapshotWriter(), cluster(1, 500)
	check.NoError(r, writer.Write(t.Context(), s))
	check.NoError(r, r.state().DeleteMsg(t.Context(), 2))
	unknown("with a shard lost")
	writer.Forget()
	check.NoError(r, writer.Write(t.Context(), s))
	r.reads(r.elsewhere().NewSnapshotReader(), s)

	check.NoError(r, r.js.DeleteStream(t.Context(), bus.StateStream))
	unknown("with the stream lost")
}

func TestDeposedWriterCannotReplaceANewerSnapshot(t *testing.T) {
	r := newRig(t)
	deposed, newer := r.bus.NewSnapshotWriter(), cluster(3, 5)
	check.NoError(r, deposed.Write(t.Context(), cluster(1, 1)))
	check.NoError(r, r.bus.NewSnapshotWriter().Write(t.Context(), newer))
	for attempt := range 10 {
		if deposed.Write(t.Context(), cluster(2, 2)) == nil {
			t.Fatalf("attempt %d succeeded", attempt+1)
		}
		r.reads(r.elsewhere().NewSnapshotReader(), newer)
	}
}
