package bus_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// cluster returns a snapshot that was current at the given second. It has half as many pods as nodes.
func cluster(second int64, nodes int) *snapshot.Snapshot {
	s := &snapshot.Snapshot{Head: snapshot.Head{Cluster: "test", CurrentAt: time.Unix(second, 0)}}
	for i := range nodes {
		s.Nodes = append(s.Nodes, &event.Node{Name: fmt.Sprintf("n%04d", i)})
	}
	for i := range nodes / 2 {
		s.Pods = append(s.Pods, &event.Pod{Name: fmt.Sprintf("shop/p%04d", i)})
	}
	return s
}

func (r *rig) reads(reader *bus.SnapshotReader, want *snapshot.Snapshot) {
	r.Helper()
	got, err := reader.Read(r.Context())
	check.NoError(r, err)
	same := func(a, b *event.Node) bool { return a.Name == b.Name && a.Ready == b.Ready }
	if !got.CurrentAt.Equal(want.CurrentAt) || !slices.EqualFunc(got.Nodes, want.Nodes, same) {
		r.Fatalf("read %d nodes as of %s, not the %d as of %s",
			len(got.Nodes), got.CurrentAt, len(want.Nodes), want.CurrentAt)
	}
	if !reflect.DeepEqual(got.Pods, want.Pods) {
		r.Fatalf("read %d pods, not the %d that were written", len(got.Pods), len(want.Pods))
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

// leading returns a writer that holds the Lease while holder has its name.
func (r *rig) leading(name string, holder *string) *bus.SnapshotWriter {
	writer := r.bus.NewSnapshotWriter()
	writer.Leadership.Confirm = func(context.Context) error {
		if *holder != name {
			return errors.New("the Lease is held by " + *holder)
		}
		return nil
	}
	return writer
}

func TestTheLeaseAndNotTheClockDecidesWhoWrites(t *testing.T) {
	r, holder := newRig(t), "fast clock"
	former, next := r.leading("fast clock", &holder), r.leading("next", &holder)
	tomorrow, now := cluster(time.Now().Add(24*time.Hour).Unix(), 1), cluster(time.Now().Unix(), 5)
	check.NoError(r, former.Write(t.Context(), tomorrow))
	if err := tomorrow.Fresh(time.Now()); !errors.Is(err, snapshot.ErrUnknown) {
		t.Errorf("a snapshot dated tomorrow: got %v, want it not to be fresh", err)
	}

	holder = "next"
	check.NoError(r, next.Write(t.Context(), now))
	for attempt := range 10 {
		if former.Write(t.Context(), tomorrow) == nil {
			t.Fatalf("attempt %d of the former leader succeeded", attempt+1)
		}
		r.reads(r.elsewhere().NewSnapshotReader(), now)
	}
}

func TestNothingIsTooLargeForTheSnapshot(t *testing.T) {
	r, s := newRig(t), cluster(1, 3)
	huge := strings.Repeat("x", 1500<<10)
	s.Nodes[1].Labels, s.Scope.Labels = map[string]string{"a": huge}, []string{huge}
	check.NoError(t, r.bus.NewSnapshotWriter().Write(t.Context(), s))
	got := must(r.elsewhere().NewSnapshotReader().Read(t.Context()))
	if len(got.Nodes) != 3 || got.Nodes[1].Labels["a"] != huge || !slices.Equal(got.Scope.Labels, s.Scope.Labels) {
		t.Error("it did not read back whole")
	}
}
