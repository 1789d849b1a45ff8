package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/bus"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// externalNATS is a server outside lbreg, which keeps its address when it is restarted.
type externalNATS struct {
	w       *World
	address *port.Reservation
	dir     string
	server  *server.Server
}

func startNATS(w *World) *externalNATS {
	address, err := port.Reserve(port.Loopback)
	w.Must(err)
	n := &externalNATS{w: w, address: address, dir: w.TempDir()}
	w.Cleanup(address.Release)
	n.start()
	return n
}

func (n *externalNATS) url() string     { return "nats://" + n.address.String() }
func (n *externalNATS) setting() string { return "LBREG_NATS_URL=" + n.url() }

func (n *externalNATS) start() {
	n.server = natstest.Start(n.w.T, &server.Options{Port: int(n.address.Port()), StoreDir: n.dir})
}

func (n *externalNATS) stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

func connect(w *World, url string) (*bus.Bus, jetstream.JetStream) {
	_, js := natstest.Connect(w.T, url)
	return natstest.Bus(w.T, url), js
}

func awaitLog(w *World, part string) {
	w.Helper()
	w.Eventually("lbreg to log "+part, func() error {
		if !strings.Contains(w.Logs(), part) {
			return errors.New("it has not")
		}
		return nil
	})
}

// beginDrain has the nodes 1 to 3 serving and 4 draining, and returns a check that its deadline still stands.
func beginDrain(w *World, env ...string) (deadlineStands func()) {
	for n := 1; n <= 4; n++ {
		w.AddNode(n)
	}
	w.Register(Web, DrainFor(time.Hour))
	w.Start(env...)
	w.AwaitSynced(Web)
	w.EditNode(4, ScaleDown)
	start := w.AwaitDrainStart()
	return func() {
		w.Helper()
		if after := w.AwaitDrainStart(); !after.Equal(start) {
			w.Errorf("the drain's start moved from %s to %s", start, after)
		}
		w.NeverDisturbed(w.LB, Web, slices.Concat(At(Port, 1, 2), Draining(At(Port, 4))))
	}
}

func TestExternalNATSIsStoppedAndWiped(t *testing.T) {
	w := suite.World(t)
	n := startNATS(w)
	deadlineStands := beginDrain(w, n.setting())

	n.stop()
	w.DeleteNode(3)
	awaitLog(w, "cannot publish to NATS")
	n.start()
	w.AwaitSet(w.LB, Web, At(Port, 1, 2), Draining(At(Port, 4)))

	// This time it goes, with all it holds, in the middle of a write.
	finish := w.LB.HoldWork()
	writes := len(w.LB.Writes())
	w.AddNode(5)
	w.AwaitWrites(w.LB, writes+1)
	n.stop()
	w.Must(os.RemoveAll(n.dir))
	w.DeleteNode(5)
	w.AddNode(6)
	finish()
	n.start()
	w.AwaitSet(w.LB, Web, At(Port, 1, 2, 6), Draining(At(Port, 4)))
	w.AwaitNoRecord(5)
	deadlineStands()
}

func TestEachStreamIsRebuiltAutomatically(t *testing.T) {
	w := suite.World(t)
	deadlineStands := beginDrain(w)
	_, js := connect(w, w.Rig.NATSURL())
	in := []int{1, 2, 3}
	for i, stream := range []string{bus.WorkStream, bus.StateStream, bus.EventStream, "KV_" + bus.LeaseBucket} {
		w.Must(js.DeleteStream(w.Context(), stream))
		in = append(in, 10+i)
		w.AddNode(10 + i)
		w.AwaitSet(w.LB, Web, At(Port, in...), Draining(At(Port, 4)))
	}
	deadlineStands()
}

func TestWipedDataDirLosesOnlyHistory(t *testing.T) {
	w := suite.World(t)
	deadlineStands := beginDrain(w)
	w.Stop()
	w.Must(os.RemoveAll(w.Rig.DataDir()))
	w.DeleteNode(3)
	w.Start()
	w.AwaitSet(w.LB, Web, At(Port, 1, 2), Draining(At(Port, 4)))
	w.AwaitNoRecord(3)
	deadlineStands()
}
