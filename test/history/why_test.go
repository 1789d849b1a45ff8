package history_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestWhySaysWhatHoldsABackendIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 1)
	w.sync()
	w.taint("worker-0")
	w.sync()
	w.expect(t, 0, "why worker-0", "is in set web", "BelowMinBackends: the Node has the taint", "inferred",
		"No write has followed", "taint .* added")
}

func TestWhyKeepsTheFirstGapsAndTheLast(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	for i := range 9 {
		gap := event.Gap{Reason: fmt.Sprint("outage ", i)}
		w.unsent = append(w.unsent, event.New(event.NewID(), "bridge", event.LogGap, "log", w.now, gap))
	}
	w.flush()
	check.NoError(t, w.stream(t, bus.EventStream).Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	w.expect(t, 0, "why worker-1", "aged out", "outage 8", "and 4 more")
}

func TestWhyTellsARegistrarsBalancersApart(t *testing.T) {
	t.Parallel()
	a := newWorld(t, bus.Storage{}, 2)
	a.registrar.Spec = v1alpha1.LBRegistrarSpec{BackendSetName: "web", Port: 30080, HAProxy: &v1alpha1.HAProxy{
		Instances: []v1alpha1.HAProxyInstance{{Name: "a", Address: "unix:///a"}, {Name: "b", Address: "unix:///b"}},
	}}
	a.edit("worker-1", func(n *event.Node) { n.Ready = false })
	a.flush()
	b := *a
	b.instance, b.registrar = 1, a.registrar.DeepCopy()

	// The write to a is confirmed after the one to b is decided, and that one never ends.
	end := a.decide()
	b.decide()
	end(nil)
	a.expect(t, 0, "why worker-1", "is out of set web of registrar web at unix:///a\n +NodeNotReady",
		"at unix:///b\n +NodeNotReady")
	a.taint("worker-0")
	a.flush()
	a.expect(t, 0, "why worker-0", "is in set web of registrar web at unix:///a\n +BelowMinBackends",
		"is out of set web of registrar web at unix:///b\n +Tainted")
}

func (w *world) respecify(edit func(*v1alpha1.LBRegistrarSpec)) {
	edit(&w.registrar.Spec)
	w.registrar.Generation++
	w.pass(time.Millisecond)
	after := &event.Registrar{Name: "web", Generation: w.registrar.Generation, Suspended: w.registrar.Suspended()}
	change := event.RegistrarChange{After: after, Spec: &w.registrar.Spec}
	w.unsent = append(w.unsent, event.New(event.NewID(), "bridge", event.RegistrarChanged, "web", w.now, change))
	w.flush()
}

func TestWhySaysWhatKeepsAWriteFromBeingMade(t *testing.T) {
	t.Parallel()
	recorded := source("--file=" + firstExport)
	recorded.expect(t, 0, "why worker-2 --at 2026-12-25T10:10:14.5Z",
		"Suspended: the Node has the taint .*, so a write to drain it is due, but the registrar is suspended")
	recorded.expect(t, 0, "why worker-2 --at 2026-12-25T10:10:14.6Z", "Tainted: .* a write to drain it is due\n")
	lacks(t, recorded.expect(t, 0, "why worker-2 --at 2026-12-25T10:10:14.9Z", "decided +drain"), "is due")

	w := newWorld(t, bus.Storage{}, 3)
	w.sync()
	w.taint("worker-0")
	w.sync()
	w.respecify(func(s *v1alpha1.LBRegistrarSpec) { s.DryRun = true })
	w.expect(t, 0, "why worker-0 --at 2026-03-01T03:05Z",
		"is draining in set web of registrar web\n +DryRun: .* a write to remove it is due, but spec.dryRun is set")
}

func TestWhyNamesAHookThatItCannotAsk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	w.taint("worker-0")
	w.add()
	w.respecify(func(s *v1alpha1.LBRegistrarSpec) {
		s.Hooks = []v1alpha1.Hook{{Name: "freeze", Type: v1alpha1.WriteHook}}
	})
	const held = " set web of registrar web\n +HeldByHook: the hook freeze decides, and its answer is not in the log"
	w.expect(t, 0, "why worker-0", "is in"+held)
	w.expect(t, 0, "why worker-2", "is out of"+held)
}
