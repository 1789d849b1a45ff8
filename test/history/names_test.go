package history_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/provider"
)

func TestWhyFollowsASlotFromOneAddressToTheNext(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.slots, w.started = true, w.now.Add(-time.Hour)
	w.set.Backends = []provider.Backend{{Name: "legacy", Address: netip.MustParseAddr("192.0.2.1"), Port: 80, Weight: 1}}
	w.sync()
	leave := func(node string) {
		w.pass(time.Hour)
		w.taint(node)
		w.sync()
		w.pass(2 * time.Minute)
		w.sync()
	}
	leave("worker-0")
	w.pass(time.Hour)
	w.add()
	w.sync()
	// The former holder comes back, in another slot.
	w.edit("worker-0", func(n *event.Node) { n.Taints = nil })
	w.sync()
	for _, s := range w.liveAndExported() {
		s.expect(t, 0, "why web/lbreg1 --at 2026-03-01T03:30Z", `worker-0 \(10.0.0.1:30080\) is in set web`)
		s.expect(t, 0, "why web/lbreg1 --at 2026-03-01T04:30Z", `worker-0 \(.*\) is out of set web`, "cause .*taint")
		lacks(t, s.expect(t, 0, "why web/lbreg1", `worker-2 \(10.0.0.3:30080\) is in set web`,
			"03:00.* web/lbreg1 is worker-0", "05:02.* web/lbreg1 is worker-2"), "lbreg3")
		s.expect(t, 0, "why lbreg3", `worker-0 \(.*\) is in set web`)
		s.expect(t, 0, "why worker-1", "is in set web", "web/lbreg2 is worker-1")
		s.expect(t, 0, "why web/legacy", "192.0.2.1:80 is in set web", "NotOurs")
		s.expect(t, 1, "why api/lbreg1", "nothing on")
		s.expect(t, 1, "why web/<NOSRV>", "chose no server")
	}
	var piped strings.Builder
	export := strings.NewReader(w.expect(t, 0, "events -o json"))
	if cli.Main(t.Context(), []string{"why", "web/lbreg1", "--file=-"}, export, &piped, &piped) != 0 {
		t.Errorf("from a pipe: %s", &piped)
	}

	// A reload moves a backend, and its old slot stays free.
	w.pass(time.Hour)
	w.started, w.set.Backends[1].Name = w.now, "lbreg9"
	w.sync()
	w.expect(t, 0, "why web/lbreg9", `worker-1 \(.*\) is in set web`)
	lacks(t, w.expect(t, 0, "why web/lbreg2", `worker-1 \(.*\) is out of set web`, "web/lbreg9 is worker-1"), "is in set")
}

func TestWhyPutsLiveRegistrarsFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	old := *w
	old.registrar, old.set = w.registrar.DeepCopy(), provider.Set{Name: "web"}
	old.registrar.Name, old.registrar.Ledger = "old", nil
	old.pass(time.Minute)
	old.sync()
	w.expect(t, 0, "why worker-0", "registrar old", "registrar web")

	gone := event.RegistrarChange{Before: &event.Registrar{Name: "old"}}
	w.pass(time.Hour)
	w.unsent = append(w.unsent, event.New(event.NewID(), "bridge", event.RegistrarDeleted, "old", w.now, gone))
	w.flush()
	w.expect(t, 0, "why worker-0", "registrar web", "registrar old", "deleted +registrar old")
	w.expect(t, 0, "why worker-0 -o json", `"registrar": "web"`, `"registrar": "old"`, "deletedRegistrars")
	lacks(t, w.expect(t, 0, "why worker-0 --at 2026-03-01T03:30Z"), "deleted")
	lacks(t, w.expect(t, 0, "why worker-0 --registrar web", "registrar web"), "old")
	lacks(t, w.expect(t, 0, "why worker-0 --registrar old", "registrar old"), "registrar web")
	w.expect(t, 1, "why worker-0 --registrar wbe", `no registrar "wbe" \(it has old, web\)`)

	w.edit("worker-0", func(n *event.Node) { n.Drain = &v1alpha1.DrainRequest{RequestedBy: "jo@example.com"} })
	w.sync()
	w.expect(t, 0, "why worker-0", "cause .*jo@example.com asked for a drain", "decided .*jo@example.com asked")
}
