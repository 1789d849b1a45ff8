package history_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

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
	w.expect(t, 0, "why worker-0", "is in set web", "BelowMinBackends: the Node has the taint", "inferred", "No write has followed", "taint .* added")
}

func TestWhyKeepsTheFirstGapsAndTheLast(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 2)
	w.sync()
	for i := range 9 {
		w.unsent = append(w.unsent, event.New(event.NewID(), "bridge", event.LogGap, "log", w.now, event.Gap{Reason: fmt.Sprint("outage ", i)}))
	}
	w.flush()
	check.NoError(t, w.stream(t, bus.EventStream).Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	w.expect(t, 0, "why worker-1", "aged out", "outage 8", "and 4 more")
}
