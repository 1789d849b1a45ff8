package e2e

import (
	"encoding/json"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
)

func TestCommandsExplainAMistake(t *testing.T) {
	w := suite.World(t)
	w.AddNode(1)
	w.Contains(w.Lbreg("version"), "lbreg ", runtime.GOOS+"/"+runtime.GOARCH)
	w.Contains(w.Lbreg("status"), "There are no registrars")
	w.Contains(w.Lbreg("status", "-o", "json"), "[]")
	for want, args := range map[string][]string{
		`no registrar "nope"`:      {"status", "nope"},
		"give json or yaml":        {"status", "-o", "xml"},
		`no node "nope"`:           {"drain", "nope"},
		`no node "\x1b[2J"`:        {"resume", "\x1b[2J"},
		`no NodeClean "nope"`:      {"phases", "nope"},
		"give Selected, Ready":     {"retry", Name(1), "--phase=Draining"},
		"names of registrars":      {"suspend"},
		"or --all":                 {"release"},
		"see lbreg drain --help":   {"drain", "--quickly"},
		`unknown command "stauts"`: {"stauts"},
	} {
		w.Contains(fails(w, 1, args...), want)
	}
}

func TestStatusAndPhasesShowEachBackend(t *testing.T) {
	w := suite.World(t)
	w.LB.Add(Web, ocisim.Backend{Address: IP(100), Port: 80})
	w.LB.SetAddressHealth(IP(2), ocisim.Critical)
	w.Serve(3, DrainFor(time.Hour))
	w.EditNode(3, ScaleDown)
	w.AwaitPhase(3, v1alpha1.PhaseDraining)
	w.AwaitNodeCondition(2, "Ready=False Unhealthy")
	w.AwaitCondition(Web, "Synced=False Draining")

	w.Contains(w.Lbreg("status"), "web READY 1/2 1 1 Draining: draining n3",
		"10.0.0.1:30080 n1 Healthy", "10.0.0.2:30080 n2 Unhealthy", "10.0.0.3:30080 n3 Draining Tainted",
		"10.0.0.100:80 - NotOurs")
	var reports []struct{ Counts v1alpha1.BackendCounts }
	w.Must(json.Unmarshal([]byte(w.Lbreg("status", Web, "-o", "json")), &reports))
	if want := (v1alpha1.BackendCounts{
		Wanted: 2, Registered: 3, Healthy: 1, Draining: 1, NotOurs: 1,
	}); len(reports) != 1 || reports[0].Counts != want {
		t.Errorf("got %+v, want %+v", reports, want)
	}

	w.Contains(w.Lbreg("phases"), "Selected joining", "Clean leaving")
	w.Contains(w.Lbreg("phases", Name(2)), "n2 is Registered", "web Registered Done",
		"web Healthy Waiting", "fails the health check")
	w.Contains(w.Lbreg("phases", Name(3), "-o", "yaml"), "node: n3", "phase: Draining")
}

func TestDrainAndResume(t *testing.T) {
	w := suite.World(t)
	w.Serve(2)
	w.Lbreg("drain", Name(2), "--keep-registered")
	w.AwaitNodeCondition(2, "Drained=True DrainRequested")
	w.Barrier(Web, w.LB)
	w.AwaitSet(w.LB, Web, At(Port, 1), Draining(At(Port, 2)))
	w.Lbreg("resume", Name(2))
	w.AwaitNodes(1, 2)

	w.Lbreg("drain", Name(2))
	w.AwaitNodes(1)
	w.NoWrite(Web, func() {
		w.Edit(Web, DrainFor(time.Hour))
		w.Lbreg("drain", Name(1))
		w.AwaitNodeCondition(1, "Drained=False DrainRequested", "a safeguard keeps it in")
	})
	w.Contains(w.Lbreg("drain", Name(1), "--force"), "connections may be cut")
	w.AwaitNodes()
	w.Lbreg("resume", Name(2))
	w.AwaitNodes(2)
}

func TestDrainBeforeLbregHasSeenTheNode(t *testing.T) {
	w := suite.World(t)
	w.AddNode(2)
	w.Lbreg("drain", Name(2))
	w.Serve(1)
	w.AwaitNodeCondition(2, "Ready=False DrainRequested")
	w.AwaitNodes(1)
}

func TestRetryCutsABackoffShort(t *testing.T) {
	w := suite.World(t)
	f := serveByHand(w)
	w.AddNode(2)
	f.awaitSnapshot(1, 2)
	w.LB.Throttle(1)
	// The worker's clock stands still, so the backoff does not end by itself.
	stopped := time.Now()
	f.now = func() time.Time { return stopped }
	w.Must(f.sync(0))
	calls := w.LB.Count(ocisim.AnyCall)
	if w.Must(f.sync(0)); w.LB.Count(ocisim.AnyCall) > calls {
		t.Fatal("it did not back off")
	}
	w.Lbreg("retry", Name(2))
	w.Eventually("a write", func() error {
		if w.Must(f.sync(0)); len(w.LB.Writes()) < 2 {
			return errors.New("it still backs off")
		}
		return nil
	})
	f.now = time.Now
	f.settle(0, 1, 2)
}

func TestSuspendSurvivesAnApply(t *testing.T) {
	w := suite.World(t)
	file := draft(w)
	w.Kubectl("apply", "--server-side", "--filename="+file)
	w.AddNode(1)
	w.Start()
	w.AwaitSynced(Web)

	w.Contains(w.Lbreg("suspend", "--all"), "web is suspended", "lbreg unsuspend web")
	w.Kubectl("apply", "--server-side", "--force-conflicts", "--filename="+file)
	w.AddNode(2)
	w.AwaitNodeCondition(2, "Ready=False Suspended")
	w.AwaitCondition(Web, "Ready=True Suspended")
	w.AwaitNodes(1)
	w.Contains(w.Lbreg("unsuspend", Web), "web is syncing again")
	w.AwaitNodes(1, 2)
}

func TestReleaseClearsRecordsAndLeavesTheBalancer(t *testing.T) {
	w := suite.World(t)
	w.Serve(2, Deregister, DrainFor(time.Hour))
	w.EditNode(2, ScaleDown)
	w.AwaitPhase(1, v1alpha1.PhaseHealthy)
	w.AwaitPhase(2, v1alpha1.PhaseDraining)
	w.Stop()

	calls := w.LB.Count(ocisim.AnyCall)
	w.Contains(w.Lbreg("release", "--all"), "its 2 backends stay", "web/10.0.0.2:30080 is left draining",
		"deleted 2 NodeCleans")
	if r := w.Registrar(Web); r.Ledger != nil || len(r.Finalizers) > 0 {
		t.Errorf("it still has the finalizers %q and the ledger %+v", r.Finalizers, r.Ledger)
	}
	w.AwaitNoRecord(1)
	w.AwaitNoRecord(2)
	if w.LB.Count(ocisim.AnyCall) > calls {
		t.Error("it called the balancer")
	}
}
