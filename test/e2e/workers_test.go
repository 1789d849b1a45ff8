package e2e

import (
	"errors"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
)

func awaitPuts(w *World, n int) {
	w.Helper()
	w.Eventually("a write to be sent", func() error {
		if w.LB.Count(ocisim.PutSet) < n {
			return errors.New("none has been")
		}
		return nil
	})
}

func TestDeathJustAfterAWriteIsAcceptedLeaksNothing(t *testing.T) {
	w := suite.World(t)
	w.Serve(1)
	w.LB.Before(ocisim.PutSet, 1, w.Child().Kill)
	w.AddNode(2)
	w.AwaitNodes(1, 2)
	w.Crash()

	w.DeleteNode(2)
	w.Start()
	w.AwaitNodes(1)
}

func TestLateWriteOfAPausedProcessIsRefused(t *testing.T) {
	w := suite.World(t)
	n := startNATS(w)
	w.AddNode(1)
	w.Register(Web)
	w.Start(n.setting())
	w.AwaitSynced(Web)
	second := Process{}.Start(t, w.Rig, n.setting(), "LBREG_OPS_ADDR=127.0.0.1:0")
	defer func() { w.Must(second.Stop()) }()
	w.Must(second.(Child).Signal(syscall.SIGSTOP)) // so that the write is the first one's

	land := w.LB.DelayWrite()
	w.AddNode(2)
	awaitPuts(w, 2)
	w.Must(w.Child().Signal(syscall.SIGSTOP))
	w.Must(second.(Child).Signal(syscall.SIGCONT))
	w.DeleteNode(2)
	w.AddNode(3)
	w.AwaitNodes(1, 3)

	land()
	if late := w.AwaitWrites(w.LB, 3)[2]; late.Status != http.StatusPreconditionFailed {
		t.Errorf("the late write was answered with %d", late.Status)
	}
	w.Must(w.Child().Signal(syscall.SIGCONT))
	w.AddNode(4)
	w.AwaitNodes(1, 3, 4)
	w.NeverDisturbed(w.LB, Web, At(Port, 1, 3))
}

func TestLateWriteThatLandsIsRepaired(t *testing.T) {
	w := suite.World(t)
	f := serveByHand(w)
	land := w.LB.DelayWrite()
	w.AddNode(2)
	f.awaitSnapshot(1, 2)
	paused := make(chan error)
	go func() { paused <- f.sync(0) }()
	awaitPuts(w, 2)

	// Its lease runs out. The next worker has nothing to write, so the ETag stays good.
	leases, err := f.js.KeyValue(w.Context(), bus.LeaseBucket)
	w.Must(err)
	w.Must(leases.Purge(w.Context(), bus.Token(w.LB.ID)))
	w.DeleteNode(2)
	f.awaitSnapshot(1)
	const later = 26 * time.Second
	f.settle(later, 1)
	w.Must(f.sync(later))

	land()
	w.Must(<-paused)
	w.AwaitNodes(1, 2)
	f.settle(later, 1)
	if nodes := ledgerNodes(w); !slices.Contains(nodes, Name(2)) {
		t.Errorf("the ledger has %q, though the write's outcome is still unknown", nodes)
	}
	w.Must(f.sync(later + 65*time.Second))
	if nodes := ledgerNodes(w); !slices.Equal(nodes, []string{Name(1)}) {
		t.Errorf("the ledger still has %q", nodes)
	}
}

func TestChangeOfLeaderCausesNoWrite(t *testing.T) {
	w := suite.World(t)
	n := startNATS(w)
	w.AddNode(1)
	w.Register(Web)
	first := Process{}.Start(t, w.Rig, n.setting(), "LBREG_OPS_ADDR=127.0.0.1:0")
	defer first.(Child).Kill()
	w.AwaitSynced(Web)
	w.NoWrite(Web, func() {
		w.Start(n.setting())
		w.Must(first.Stop())
	})
	w.AddNode(2)
	w.AwaitNodes(1, 2)
}

// One call of reconcile has less time than three calls that hang.
func TestHungBalancerShowsInEveryRegistrar(t *testing.T) {
	w := suite.World(t)
	sets := []string{"a", "b", "c", "d"}
	hung := w.AddBalancer(ocisim.LoadBalancerID("hung"), sets...)
	defer hung.Hang(ocisim.AnyCall)()
	for _, set := range sets {
		w.Register(set, On(hung, set))
	}
	w.Start()
	for _, set := range sets {
		w.AwaitCondition(set, "Synced=False BalancerUnavailable", "no clear answer")
	}
}
