package history_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

func TestWhatSizeLeavesOfTheLogIsReplayed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nodes int
		// noise is how many events come with each round, and no write.
		noise int
	}{"the inputs fill first": {60, 0}, "the log fills first": {10, 60}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const limit = 1 << 20
			w := newWorld(t, bus.Storage{MaxBytes: limit}, c.nodes)
			for round := range 30 {
				w.churn(1)
				for range c.noise {
					w.edit(nodeName(w.oldest), func(n *event.Node) { n.Cordoned = !n.Cordoned })
				}
				w.upkeep(t)
				if round%3 == 2 {
					w.expect(t, 0, "replay", " 0 different, 0 unknown")
				}
			}
			w.expect(t, 0, "replay", "gap +the log starts here: \\d+ earlier events have aged out",
				"Gaps in the log: 1")
			w.expect(t, 0, "why "+nodeName(w.oldest), "is in set web", "has gaps", "aged out")
			if size := w.state(t, bus.EventStream).Bytes + w.state(t, bus.InputStream).Bytes; size > limit {
				t.Errorf("the history takes %d bytes, over the limit of %d", size, limit)
			}
		})
	}
}

func TestInputsOutliveTheirAgeWhileADecisionNeedsThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{MaxAge: 2 * time.Second}, 300)
	w.sync()
	first := w.state(t, bus.InputStream).LastSeq
	check.Eventually(t, "the first generation of inputs to go", func() error {
		// Most shards and pages never change, so later decisions share them with the first.
		w.set.Backends = w.set.Backends[1:]
		w.sync()
		w.upkeep(t)
		if state := w.state(t, bus.InputStream); state.FirstSeq <= first {
			return fmt.Errorf("the stream starts at %d", state.FirstSeq)
		}
		return nil
	})
	// The keeper alone trims inputs, so with the log held still the rest takes what time it needs.
	config := w.stream(t, bus.EventStream).CachedInfo().Config
	config.MaxAge = 0
	_, err := w.js.UpdateStream(t.Context(), config)
	check.NoError(t, err)
	w.set.Backends = w.set.Backends[1:]
	w.sync()
	w.expect(t, 0, "replay", "aged out", " 0 different, 0 unknown")
}

func TestALargeClusterNeedsNoLargeMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 15_000)
	w.unsent = nil
	w.registrar.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "edge"}}
	for i := range 2000 {
		w.nodes[nodeName(i)].Labels = map[string]string{"pool": "edge"}
	}
	w.sync()
	w.taint("worker-7")
	w.sync()
	before := w.state(t, bus.InputStream)
	w.taint("worker-8")
	w.decide()(nil)
	if sent := w.state(t, bus.InputStream).LastSeq - before.LastSeq; sent > 6 {
		t.Errorf("one more drain stored %d messages of the %d that its input has", sent, before.Msgs)
	}

	export := w.expect(t, 0, "events -o json")
	for line := range strings.Lines(export) {
		if len(line) > 256<<10 {
			t.Errorf("an event has %d bytes: %.200s", len(line), line)
		}
	}
	file := exportOf(t, export)
	file.expect(t, 0, "replay", "and 1995 more", "Decisions: 3 the same, 0 different, 0 unknown. Gaps in the log: 0")
	file.expect(t, 0, "why worker-1999", "is in set web", "confirmed +request req-1\n")

	check.NoError(t, w.stream(t, bus.EventStream).Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	w.expect(t, 2, "replay", "some of its changes are not in this log", "2 the same, 0 different, 1 unknown")
}

func TestADecisionThatLostItsEndIsUnknown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 300)
	w.decide()
	check.NoError(t, w.stream(t, bus.EventStream).DeleteMsg(t.Context(), w.state(t, bus.EventStream).LastSeq))
	w.expect(t, 2, "replay", "0 the same, 0 different, 1 unknown")
	w.sync()
	w.expect(t, 2, "replay", "some of its changes are not in this log", "1 the same, 0 different, 1 unknown")
}

func TestGapsAreReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 3)
	w.sync()
	w.taint("worker-0")
	w.decide() // its worker dies
	w.add()
	w.sync()
	w.taint("worker-1")
	w.decide()
	check.NoError(t, w.stream(t, bus.EventStream).DeleteMsg(t.Context(), 2))
	_, err := w.js.Publish(t.Context(), "lbreg.events.stray", []byte("hello"))
	check.NoError(t, err)

	export := w.expect(t, 0, "events -o json")
	again := exportOf(t, export).expect(t, 0, "events -o json")
	for _, s := range []source{w.source, exportOf(t, export), exportOf(t, again)} {
		s.expect(t, 0, "events", "no longer has messages 2 to 2", "has no outcome in the log\n", "cannot be read",
			"has no outcome in the log yet")
		s.expect(t, 0, "events --node worker-2 --type node", "no longer has messages 2 to 2")
		s.expect(t, 0, "replay", "Gaps in the log: 4")
		s.expect(t, 0, "why worker-1", "unknown state: it was in set web", "drain, rule Tainted",
			"the log has no outcome", "has gaps", "messages 2 to 2")
	}
	exportOf(t, w.expect(t, 0, "events -o json --node worker-2")).expect(t, 0, "replay",
		"holds only what matched --node worker-2", "1 the same")

	check.NoError(t, w.stream(t, bus.InputStream).Purge(t.Context()))
	w.expect(t, 2, "replay", "cannot be replayed: its input is no longer stored", "0 the same, 0 different, 4 unknown")
}

func TestDamagedDataIsAGap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	for _, eventType := range bus.Logged {
		damaged := event.New(event.NewID(), "test", eventType, "worker-0", w.now, json.RawMessage(`"x"`))
		w.unsent = append(w.unsent, damaged)
	}
	w.taint("worker-0")
	w.sync()
	for _, s := range []source{w.source, exportOf(t, w.expect(t, 0, "events -o json"))} {
		s.expect(t, 0, "events",
			`message \d+ of the log cannot be read: the data of its write.decided event is damaged`, "drain worker-0")
		s.expect(t, 0, "replay", fmt.Sprint("2 the same, 0 different, 0 unknown. Gaps in the log: ", len(bus.Logged)))
		s.expect(t, 0, "why worker-0", "is draining", "is damaged")
		s.expect(t, 0, "timeline -o -", "is damaged")
	}
}

func TestFiltersAndTimes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 3)
	w.sync()
	w.pass(12 * time.Minute)
	w.taint("worker-1")
	w.sync()
	w.pass(2 * time.Minute)
	w.sync()
	w.pass(time.Hour)
	w.edit("worker-1", func(n *event.Node) { n.Taints = nil })
	w.sync()

	w.expect(t, 0, "why worker-1 --at 2026-03-01T03:05Z", "is in set web", "appeared", "later +drain")
	w.expect(t, 0, "why worker-1 --at 2026-03-01T04:12+01:00", "is draining in set web", "taint .* added",
		"later +remove")
	w.expect(t, 0, "why worker-1 --at 2026-03-01T03:14Z", "is out of set web", "taint .* added", "later +add")
	w.expect(t, 0, "why node/worker-1", "is in set web", "taint .* removed")
	w.expect(t, 1, "why worker-1 --at soon", `--at: "soon" is not a time`)

	for flags, want := range map[string]int{
		"": 13, "--node worker-1": 11, "--node worker-2": 3, "--type write": 8, "--type node.added,write.confirmed": 7,
		"--registrar web": 8,
		"--registrar api": 0, "--since 2026-03-01T03:12Z --until 03:14Z": 5, "--until 2026-03-01T03:00Z": 5,
		"--since 2026-03-01T03:12:01Z --until 03:12": 3, "--since 2026-02-28T03:13Z --until 03:12": 8,
	} {
		if got := w.expect(t, 0, "events "+flags); strings.Count(got, "\n") != want {
			t.Errorf("events %s: want %d lines, got:\n%s", flags, want, got)
		}
	}
	w.expect(t, 1, "events --type nodes", `no event has the type "nodes": give one of node.added`)
	w.expect(t, 1, "events --since 1h --until 2h", "swap them")
	w.expect(t, 2, "replay --since 1s", "no decision to replay")
}

func TestFollowSurvivesTheLossOfTheLog(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 3)
	w.sync()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var output check.Output
	code := make(chan int)
	go func() {
		code <- cli.Main(ctx, []string{"events", "--follow", "-o", "json", string(w.source)}, nil, &output, t.Output())
	}()
	output.Shows(t, event.WriteConfirmed)

	check.NoError(t, w.js.DeleteStream(ctx, bus.EventStream))
	w.upkeep(t)
	w.add()
	w.sync()
	output.Shows(t, "req-2")
	interrupt()
	if code := <-code; code != 0 {
		t.Errorf("got exit code %d after an interrupt", code)
	}
	exportOf(t, output.String()).expect(t, 0, "replay", "the log was lost", "2 the same")
}

func TestAServerThatCannotBeUsedIsExplained(t *testing.T) {
	t.Parallel()
	s := newStore(t, bus.Storage{})
	s.expect(t, 0, "events", "No events match")
	check.NoError(t, s.js.DeleteStream(t.Context(), bus.EventStream))
	s.expect(t, 1, "events --follow", "has no stream LBREG_EVENTS")

	closed, err := port.Reserve(port.Loopback)
	check.NoError(t, err)
	defer closed.Release()
	source("--nats=nats://"+closed.String()).expect(t, 1, "why worker-1", "give --context and no --nats")
	lacks(t, source("--nats=nats://me:hunter2%zz@"+closed.String()).run(t.Context(), "events").stderr, "hunter2")
}
