package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/timeline"
	"github.com/lbreg/lbreg/internal/text/when"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// outage runs act during six minutes in which this log gets nothing, and returns the gap that reports them.
func (w *world) outage(act func()) event.Gap {
	gap := event.Gap{Reason: "another process was the leader", From: w.now.Add(time.Minute)}
	w.pass(2 * time.Minute)
	own := w.store
	w.store = newStore(w.t, bus.Storage{})
	act()
	w.flush()
	w.store, w.now = own, gap.From.Add(6*time.Minute)
	gap.To = w.now
	w.unsent = append(w.unsent, event.New(event.NewID(), "bridge", event.LogGap, "log", w.now, gap))
	return gap
}

// liveAndExported returns the log and an export of it, which must give the same answers.
func (w *world) liveAndExported() []source {
	w.flush()
	return []source{w.source, exportOf(w.t, w.expect(w.t, 0, "events -o json"))}
}

func at(t time.Time) string { return " --at " + t.Format(time.RFC3339) }

func TestAGapIsShownWithItsTimes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	gap := w.outage(func() {})
	shown := fmt.Sprintf("from %s to %s (6m0s): another process", when.Format(gap.From), when.Format(gap.To))
	for _, s := range w.liveAndExported() {
		for _, command := range []string{"events", "events --node n", "replay", "why worker-0", "timeline -o -"} {
			if output := s.expect(t, 0, command); !strings.Contains(output, shown) {
				t.Errorf("lbreg %s does not show %q:\n%s", command, shown, output)
			}
		}
		s.expect(t, 0, "replay -o json", `"verdict":"gap".*"from":"2026-03-01T03:01.*"to":"2026-03-01T03:07`)
		s.expect(t, 0, "events --since 2026-03-01T03:03Z --until 2026-03-01T03:04Z", "log.gap")
		lacks(t, s.expect(t, 0, "events --until 2026-03-01T03:00Z"), "log.gap")
	}
}

func TestWhyClaimsNoStateAcrossAGap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 4)
	w.edit("worker-3", func(n *event.Node) { n.Ready = false })
	w.sync()
	gap := w.outage(func() {
		w.taint("worker-0")
		w.sync()
		w.pass(2 * time.Minute)
		w.sync()
	})
	const unknown = "has an unknown state: it was in set web of registrar web before a gap"
	for _, s := range w.liveAndExported() {
		s.expect(t, 0, "why worker-0"+at(gap.From.Add(-time.Second)), "is in set web of registrar web, since")
		for _, asked := range []string{"", at(gap.From.Add(time.Minute)), at(gap.To.Add(time.Hour))} {
			lacks(t, s.expect(t, 0, "why worker-0"+asked, unknown), "is in set", "is out of set", "since")
		}
		lacks(t, s.expect(t, 0, "why worker-3", "has an unknown state: it was out of"), "is out of set")
		s.expect(t, 0, "why worker-0 -o json", `"state": "unknown",\s+"lastKnown": "in"`)
	}

	// The next write's input shows the whole set again.
	w.edit("worker-0", func(n *event.Node) { n.Cordoned = true })
	w.add()
	w.sync()
	for _, s := range w.liveAndExported() {
		lacks(t, s.expect(t, 0, "why worker-0", "is out of set web", "read +the balancer showed", "Tainted"),
			"is in set")
		lacks(t, s.expect(t, 0, "why worker-1", "is in set web of registrar web\n"), "unknown state", "since")
		s.expect(t, 0, "why worker-4", "is in set web of registrar web, since")
		s.expect(t, 0, "why worker-0"+at(gap.From.Add(time.Minute)), unknown)
		// The later write shows that it was out after the gap, but not that it was during it.
		lacks(t, s.expect(t, 0, "why worker-4"+at(gap.From.Add(time.Minute)), "unknown state"), "is out of set")
	}
}

func TestWhyNeverSaysBothInAndOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 3)
	w.sync()
	// Someone removes the backend of a node that is excluded, so lbreg does not add it back.
	w.set.Backends = w.set.Backends[1:]
	w.edit("worker-0", func(n *event.Node) { n.Excluded = true })
	w.add()
	w.sync()
	lacks(t, w.expect(t, 0, "why worker-0", "is out of set web", "Excluded"), "is in set")

	// Another node takes the address of a deleted one.
	addresses := w.nodes["worker-1"].Addresses
	w.changed(event.NodeDeleted, "worker-1", nil)
	w.sync()
	w.add()
	w.edit("worker-4", func(n *event.Node) { n.Addresses = addresses })
	w.sync()
	w.add()
	w.sync()
	lacks(t, w.expect(t, 0, "why worker-1", "is out of set web"), "is in set")
}

func TestAnExportThatEndsEarlyProvesNothingLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	file := exportOf(t, w.expect(t, 0, "events -o json --until 2026-03-01T03:05Z"))
	file.expect(t, 0, "why worker-0 --at 2026-03-01T03:04Z", "is in set web")
	file.expect(t, 0, "why worker-0", "has an unknown state")
}

func TestATimelineDrawsNoStateAcrossAGap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 3)
	w.sync()
	gap := w.outage(func() {
		w.changed(event.NodeDeleted, "worker-0", nil)
		w.add()
		w.sync()
	})
	w.pass(time.Minute)
	w.add()
	w.sync()
	page, err := timeline.Draw(t.Context(), history.Live{Bus: w.Bus}, history.Filter{}, w.now)
	check.NoError(t, err)
	got := map[string][]history.State{}
	for _, lane := range page.Sets[0].Lanes {
		for _, bar := range lane.Bars {
			got[lane.Node] = append(got[lane.Node], bar.State)
		}
	}
	for node, want := range map[string][]history.State{
		"worker-0": {history.In, history.Unknown},
		"worker-1": {history.In, history.Unknown, history.In},
		"worker-3": {history.Unknown, history.In},
		"worker-4": {history.In},
	} {
		if !slices.Equal(got[node], want) {
			t.Errorf("%s is drawn as %v, want %v", node, got[node], want)
		}
	}
	if bars := page.Sets[0].Lanes[1].Bars; len(page.GapBars) != 1 || len(bars) < 2 || !bars[1].From.Equal(gap.From) {
		t.Errorf("got the gaps %+v and the bars %+v, want both to start at %s", page.GapBars, bars, gap.From)
	}
}

func TestARepeatedEventIsReadOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	before := w.expect(t, 0, "events")
	log := w.stream(t, bus.EventStream)
	for sequence := range log.CachedInfo().State.LastSeq {
		// Without its header, NATS takes it as it does a repeat that comes after two minutes.
		msg, err := log.GetMsg(t.Context(), sequence+1)
		check.NoError(t, err)
		_, err = w.js.Publish(t.Context(), msg.Subject, msg.Data)
		check.NoError(t, err)
	}
	for _, s := range w.liveAndExported() {
		if after := s.expect(t, 0, "events"); after != before {
			t.Errorf("got:\n%s\nwant:\n%s", after, before)
		}
		s.expect(t, 0, "replay", "1 the same, 0 different, 0 unknown. Gaps in the log: 0")
	}
}

func TestADecisionIsSplitBySize(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 200)
	for name, node := range w.nodes {
		node.Name = name + "." + strings.Repeat("a", 240)
	}
	w.sync()
	parts := 0
	for line := range strings.Lines(w.expect(t, 0, "events -o json")) {
		if strings.Contains(line, event.WriteDecided) {
			if parts++; len(line) > 64<<10 {
				t.Errorf("a decision's event has %d bytes", len(line))
			}
		}
	}
	if parts != 2 {
		t.Errorf("got %d events, want 2", parts)
	}
	w.expect(t, 0, "replay", "and 195 more", "1 the same, 0 different, 0 unknown")
}

func TestWhyNamesTheTaintThatStartedTheDrain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	w.taint("worker-0")
	w.edit("worker-0", func(n *event.Node) { n.Taints = []string{scaleDown, "taint"} })
	w.sync()
	w.expect(t, 0, "why worker-0", "cause +node worker-0: taint "+scaleDown+" added\n")
}
