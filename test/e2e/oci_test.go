package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/ocisim"
)

func TestRefusedDrainBlocksNoOtherChange(t *testing.T) {
	w := suite.World(t)
	w.Serve(4)
	lift := w.LB.RefuseDrain(scenario.IP(1))
	w.EditNode(1, scenario.ScaleDown)
	w.AwaitWrites(w.LB, 2)

	w.EditNode(2, scenario.ScaleDown)
	w.DeleteNode(3)
	w.AddNode(5)
	w.AwaitNodes(1, 4, 5)
	awaitStatusText(w, scenario.IP(1)+" is not allowed")

	lift()
	w.Lbreg("retry", scenario.Name(1))
	w.AwaitNodes(4, 5)
}

func TestThrottledHealthCallsAreShownAndBackedOff(t *testing.T) {
	w := suite.World(t)
	w.Serve(1)
	lift := w.LB.Fail(ocisim.GetHealth, ocisim.Always, http.StatusTooManyRequests)
	w.AddNode(2)
	w.AwaitNodes(1, 2)
	awaitStatusText(w, string(v1alpha1.ReasonHealthUnavailable), "429")
	w.AwaitPhase(2, v1alpha1.PhaseRegistered)

	// A new backend's health is otherwise polled twice a second.
	calls, start := w.LB.Count(ocisim.GetHealth), time.Now()
	w.Eventually("three seconds to pass", func() error {
		if time.Since(start) < 3*time.Second {
			return errors.New("not yet")
		}
		return nil
	})
	// The read that confirms the write may still have been under way.
	if n := w.LB.Count(ocisim.GetHealth) - calls; n > 1 {
		t.Errorf("%d health calls in three seconds", n)
	}

	lift()
	w.RequestSync(scenario.Web)
	w.AwaitPhase(2, v1alpha1.PhaseHealthy)
}

func TestStaleHealthDoesNotEndAJoinOrStartADrain(t *testing.T) {
	w := suite.World(t)
	w.Serve(2)
	w.AwaitPhase(2, v1alpha1.PhaseHealthy)
	refresh := w.LB.FreezeHealth()
	w.Rig.Sim.AdvanceClock(time.Minute)

	// After a swap, the stale report has the right total and names no backend.
	w.DeleteNode(2)
	w.AddNode(3)
	w.AwaitNodes(1, 3)
	w.NoWrite(scenario.Web, func() {
		w.EditNode(1, scenario.ScaleDown)
		w.AwaitCondition(scenario.Web, "Synced=False HealthUnknown")
	})
	w.AwaitPhase(3, v1alpha1.PhaseRegistered)

	refresh()
	w.AwaitNodes(3)
}

// awaitStatusText waits until the registrar's status has every part.
func awaitStatusText(w *scenario.World, parts ...string) {
	w.Helper()
	w.Eventually("the status to say why", func() error {
		status := fmt.Sprintf("%+v", w.Registrar(scenario.Web).Status.Conditions)
		for _, part := range parts {
			if !strings.Contains(status, part) {
				return fmt.Errorf("no %q in %s", part, status)
			}
		}
		return nil
	})
}
