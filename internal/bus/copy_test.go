package bus_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// replica is a server with a history of its own.
type replica struct {
	t  *testing.T
	js jetstream.JetStream
	// reader reads through the relay, as another replica does.
	bus, reader *bus.Bus
}

func newReplica(t *testing.T) *replica {
	t.Helper()
	url := natstest.New(t, `authorization { users: [
		{user: admin, password: secret}
		{user: reader, password: secret, permissions: {publish: "`+bus.ReaderPublish+`"}}
	] }`).ClientURL()
	r := &replica{t: t, bus: natstest.Bus(t, url, as("admin").NatsOptions(url)...)}
	_, r.js = natstest.Connect(t, url, as("admin").NatsOptions(url)...)
	check.NoError(t, r.bus.RelayReads(t.Context()))
	must(natstest.Ensure(t, r.bus.NewKeeper(bus.Storage{Replicas: 1})))
	r.reader = natstest.Bus(t, url, as(bus.ReaderUser).NatsOptions(url)...)
	return r
}

// copier takes the data of an input's first part to be the list of its other parts.
func (r *replica) copier(from *replica) *bus.Copier {
	return r.bus.NewCopier(from.reader, time.Hour, func(part []byte) ([]string, error) {
		var root struct{ Data []string }
		err := json.Unmarshal(part, &root)
		return root.Data, err
	})
}

func (r *replica) copyFrom(from *replica) {
	r.t.Helper()
	check.NoError(r.t, r.copier(from).Copy(r.t.Context()))
}

func (r *replica) log(nodes string) {
	r.t.Helper()
	for node := range strings.FieldsSeq(nodes) {
		check.NoError(r.t, r.bus.Append(r.t.Context(), about(event.NodeAdded, node, "")))
	}
}

// shows checks the subjects of the log's events. A range that the reader finds missing is "...".
func (r *replica) shows(want string) {
	r.t.Helper()
	var got []string
	check.NoError(r.t, r.reader.ReadLog(r.t.Context(), time.Time{}, false, func(stored bus.Stored) error {
		if stored.Missing != "" {
			got = append(got, "...")
		} else {
			got = append(got, must(bus.Decode(stored.Data)).Subject())
		}
		return nil
	}))
	if !slices.Equal(got, strings.Fields(want)) {
		r.t.Errorf("the log has %v, want %s", got, want)
	}
}

func (r *replica) stream(name string) jetstream.Stream { return must(r.js.Stream(r.t.Context(), name)) }

func TestALogThatFillsDuringACopyKeepsTheNewestEvents(t *testing.T) {
	t.Parallel()
	full, small := newReplica(t), newReplica(t)
	config := small.stream(bus.EventStream).CachedInfo().Config
	config.MaxMsgs = 2
	must(small.js.UpdateStream(t.Context(), config))
	full.log(strings.Repeat("old ", 600) + "1 2")
	small.copyFrom(full)
	small.shows("... 1 2")
}

func TestReplicasEndWithOneLogWhoeverLedWhen(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	toA, toB := a.copier(b), b.copier(a)
	exchange := func(want string) {
		t.Helper()
		for range 2 {
			check.NoError(t, toA.Copy(t.Context()))
			check.NoError(t, toB.Copy(t.Context()))
		}
		a.shows(want)
		b.shows(want)
	}
	exchange("")
	a.log("1 2")
	exchange("1 2")
	b.log("3")
	exchange("1 2 3")

	t.Log("each leads in turn while the other is away")
	a.log("4 5")
	b.log("6")
	a.log("7")
	b.log("8 9")
	b.shows("1 2 3 6 8 9")
	toA, toB = a.copier(b), b.copier(a)
	exchange("1 2 3 4 5 6 7 8 9")

	t.Log("one loses its volume, and leads before it has copied")
	a = newReplica(t)
	a.log("10")
	toA, toB = a.copier(b), b.copier(a)
	exchange("1 2 3 4 5 6 7 8 9 10")
}

func TestCopyingKeepsUpWithALogThatGrows(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	var want strings.Builder
	for n := range 600 {
		fmt.Fprintf(&want, "%d ", n)
	}
	done := make(chan struct{})
	go func() { defer close(done); a.log(want.String()) }()
	toA, toB := a.copier(b), b.copier(a)
	for logging := true; logging; {
		select {
		case <-done:
			logging = false
		default:
		}
		check.NoError(t, toB.Copy(t.Context()))
		check.NoError(t, toA.Copy(t.Context()))
	}
	a.shows(want.String())
	b.shows(want.String())
	fresh := newReplica(t)
	fresh.copyFrom(b)
	fresh.shows(want.String())
}

func TestWhatAgedOutIsAGapAndDoesNotComeBack(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	a.log("1")
	b.copyFrom(a)
	a.log("2 3")
	check.NoError(t, a.stream(bus.EventStream).Purge(t.Context(), jetstream.WithPurgeKeep(1)))
	b.copyFrom(a)
	b.copyFrom(a)
	b.shows("1 log 3")
	a.copyFrom(b)
	a.shows("... 3")
}

func TestADecisionIsCopiedWithItsInput(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	part := func(hash, data string) bus.Part {
		return bus.Part{Hash: hash, Encode: func() ([]byte, error) { return []byte(data), nil }}
	}
	parts := []bus.Part{part("nodes", `{"name":"<a>"}`), part("root", `["nodes"]`)}
	check.NoError(t, a.bus.StoreInput(t.Context(), "web", parts))
	for _, input := range []string{"gone", "root"} {
		decided := event.New(event.NewID(), "test", event.WriteDecided, input, time.Now(), event.Decision{Input: input})
		check.NoError(t, a.bus.Append(t.Context(), decided))
	}
	b.copyFrom(a)
	b.shows("gone root")
	for _, p := range parts {
		data := func(r *replica) string {
			return string(must(bus.Decode(must(r.reader.InputPart(t.Context(), p.Hash)))).Data())
		}
		if got, want := data(b), data(a); got != want {
			t.Errorf("the copy of %s is %s, want %s", p.Hash, got, want)
		}
	}
}

func TestAPluginGetsNoCopies(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	a.log("1")
	b.log("2")
	a.log("3")
	b.copyFrom(a)
	b.log("4")
	b.shows("1 2 3 4")
	got := make(subjects, 4)
	go b.bus.ConsumeLog(t.Context(), "mail", got, func(ctx context.Context) error {
		return b.bus.Subscribe(ctx, "mail", bus.Logged, time.Now().Add(-time.Hour))
	})
	if first, second := <-got, <-got; first != "2" || second != "4" {
		t.Errorf("the plugin got %s and %s, want its own replica's 2 and 4", first, second)
	}
}

// subjects is a handler that passes on the subject of each event.
type subjects chan string

func (s subjects) Handle(_ context.Context, e event.Event) error {
	s <- e.Subject()
	return nil
}

func TestDeadLettersAreCopiedUntilOneSideRedrivesThem(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	toA, toB := a.copier(b), b.copier(a)
	exchange := func(want ...string) {
		t.Helper()
		for range 2 {
			check.NoError(t, toA.Copy(t.Context()))
			check.NoError(t, toB.Copy(t.Context()))
		}
		for _, r := range []*replica{a, b} {
			var got []string
			for _, letter := range must(r.reader.DeadLetters(t.Context())) {
				got = append(got, string(letter.Message))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("got the letters %v, want %v", got, want)
			}
		}
	}
	must(a.js.Publish(t.Context(), "lbreg.dead.status", []byte("x")))
	must(b.js.Publish(t.Context(), "lbreg.dead.status", []byte("y")))
	exchange("x", "y")
	check.NoError(t, a.stream(bus.DeadStream).DeleteMsg(t.Context(), 1))
	exchange("y")
}

func TestOnlyANewerCheckpointIsAdopted(t *testing.T) {
	t.Parallel()
	a, b := newReplica(t), newReplica(t)
	toB := b.copier(a)
	for _, step := range []struct {
		writer *replica
		second int64
		want   int64
		copied bool
	}{{a, 10, 10, true}, {a, 20, 20, true}, {b, 40, 40, false}, {a, 30, 40, false}, {a, 50, 50, true}} {
		writer := step.writer.bus.NewCheckpointWriter()
		writer.Leadership.Term = int(step.second)
		check.NoError(t, writer.Write(t.Context(), cluster(step.second, int(step.second))))
		check.NoError(t, toB.AdoptCheckpoint(t.Context(), must(toB.TheirCheckpoint(t.Context()))))
		got := must(b.bus.ReadCheckpoint(t.Context()))
		if got.Term != int(step.want) || len(got.Nodes) != int(step.want) || got.Copied != step.copied {
			t.Errorf("after %d: got term %d with %d nodes, copied %v", step.second, got.Term, len(got.Nodes), got.Copied)
		}
	}
}
