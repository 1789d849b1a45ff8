package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
)

func awaitMetric(w *World, line string) {
	w.Helper()
	w.Eventually("the metric "+line, func() error {
		response, err := http.Get(w.Rig.OpsURL() + "/metrics")
		w.Must(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(page), line+"\n") {
			return fmt.Errorf("the page has %d bytes without it", len(page))
		}
		return err
	})
}

// timesOut runs a command that must give up waiting, and returns what it printed.
func timesOut(w *World, args ...string) string {
	w.Helper()
	result := w.Exec(w.Rig.Command(w.Context(), append(args, "--timeout=2s")...))
	if result.Code != 4 {
		w.Fatalf("lbreg %s: %+v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

func TestStatusAndWaitSayThatLbregIsNotRunning(t *testing.T) {
	w := suite.World(t)
	w.Serve(2)
	w.AwaitPhase(1, v1alpha1.PhaseHealthy)
	w.Lbreg("wait", "lbr/"+Web)
	w.Crash()

	w.Eventually("status to notice", func() error {
		if status := w.Lbreg("status"); !strings.Contains(status, "NotRunning") {
			return fmt.Errorf("it prints:\n%s", status)
		}
		return nil
	})
	status := w.Lbreg("status")
	w.Contains(status, "web UNKNOWN 0/2", "lbreg is not running", "s old", "n1 Unknown NotRunning")
	if strings.Contains(status, "READY") || strings.Contains(status, "Synced") {
		t.Errorf("it still claims success:\n%s", status)
	}
	w.Contains(timesOut(w, "wait", "lbr/"+Web), "lbreg is not running", "s old")
	w.Contains(timesOut(w, "drain", Name(1), "--wait"), "lbreg is not running")

	w.Start()
	w.Lbreg("wait", "lbr/"+Web, "--timeout=1m")
}

func TestSuspendedRegistrarsHealthIsUnknown(t *testing.T) {
	w := suite.World(t)
	w.Serve(2)
	w.AwaitPhase(1, v1alpha1.PhaseHealthy)
	w.Lbreg("suspend", Web)
	awaitCounts(w, v1alpha1.BackendCounts{Wanted: 2, Registered: 2, Unknown: 2})
	awaitMetric(w, `lbreg_backends{registrar="web",state="healthy"} 0`)
	awaitMetric(w, `lbreg_backends{registrar="web",state="unknown"} 2`)
	w.AwaitNodeCondition(1, "Ready=False Suspended")
	w.Contains(w.Lbreg("status"), "0/2", "n1 Unknown Suspended")

	w.Lbreg("drain", Name(2))
	w.AwaitNodeCondition(2, "Clean=False Suspended")
	w.Contains(timesOut(w, "drain", Name(2), "--wait"), "in web/web stays while the registrar is suspended")
	w.Lbreg("unsuspend", Web)
	w.AwaitNodeCondition(1, "Ready=True Serving")
}

func TestDeadInstanceIsUnknownAndIsNamedByADrain(t *testing.T) {
	w := suite.World(t)
	addLoopbackNodes(w, 2)
	instances := haproxyRegistrar(w, 2)
	w.Start()
	awaitCounts(w, v1alpha1.BackendCounts{Wanted: 4, Registered: 4, Healthy: 4})
	instances[1].Stop()
	awaitCounts(w, v1alpha1.BackendCounts{Wanted: 4, Registered: 4, Healthy: 2, Unknown: 2})
	w.AwaitNodeCondition(1, "Ready=False BalancerUnavailable", "edge-1")

	w.Lbreg("drain", Name(2))
	awaitCounts(w, v1alpha1.BackendCounts{Wanted: 3, Registered: 3, Healthy: 1, Unknown: 2})
	const cause = "in web/edge-1/web stays while the sync fails (BalancerUnavailable"
	w.Contains(timesOut(w, "drain", Name(2), "--wait"), cause)
	w.Contains(timesOut(w, "wait", "node/"+Name(2), "--for=clean"), cause)
}

func TestNoHealthyBackendIsDegraded(t *testing.T) {
	w := suite.World(t)
	w.LB.SetPortHealth(Port, ocisim.Critical)
	w.Serve(2)
	w.AwaitCondition(Web, "Degraded=True NoHealthyBackend")
	awaitMetric(w, `lbreg_registrar_degraded{reason="NoHealthyBackend",registrar="web"} 1`)

	w.LB.SetPortHealth(Port, ocisim.OK)
	w.LB.Fail(ocisim.GetHealth, ocisim.Always, http.StatusTooManyRequests)
	w.RequestSync(Web)
	w.AwaitCondition(Web, "Degraded=True HealthUnavailable")
	awaitMetric(w, `lbreg_registrar_degraded{reason="HealthUnavailable",registrar="web"} 1`)
}

func TestSlowAPIServerDelaysRemovalsAndIsBlamed(t *testing.T) {
	w := suite.World(t)
	var slow atomic.Bool
	for n := 1; n <= 13; n++ {
		w.AddNode(n)
	}
	w.Register(Web)
	proxied := proxyAPIServer(w, func(rw http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if slow.Load() {
			<-time.After(time.Second)
		}
		apiServer.ServeHTTP(rw, r)
	})
	w.Start(proxied)
	w.AwaitSynced(Web)
	slow.Store(true)
	defer slow.Store(false)
	for n := 2; n <= 13; n++ {
		w.DeleteNode(n)
	}
	w.AwaitNodes(1)
	awaitLog(w, "the API server is slow")
}

func TestDeletedNodeInTheSnapshotHoldsUpNoOtherChange(t *testing.T) {
	w := suite.World(t)
	f := serveByHand(w)
	w.AddNode(2)
	w.AddNode(3)
	f.awaitSnapshot(1, 2, 3)
	f.stopBridge()
	w.DeleteNode(2)
	w.Must(f.sync(0))
	w.AwaitNodes(1, 3)
}
