package containers

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/activator"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/install"
)

func (t faultTest) usage() map[bus.Function]activator.Usage {
	all := map[bus.Function]activator.Usage{}
	for function, service := range t.services {
		all[function] = service.Usage()
	}
	return all
}

// awaitZero waits for a moment when no function runs, and any other conditions hold.
func (t faultTest) awaitZero(conditions ...func() error) (all map[bus.Function]activator.Usage) {
	t.Eventually("the functions to scale to zero", func() error {
		for _, condition := range conditions {
			if err := condition(); err != nil {
				return err
			}
		}
		all = t.usage()
		for function, usage := range all {
			if usage.Running {
				return fmt.Errorf("%s runs", function)
			}
		}
		return nil
	})
	return all
}

func coldStartsLoseNothing(t faultTest) {
	for _, change := range []func(){
		func() { t.AddNode(3); t.AddNode(4) },
		func() { t.churn.deleted[scenario.IP(3)] = time.Now(); t.DeleteNode(3) },
	} {
		before := t.awaitZero()
		change()
		t.Eventually("the change", t.converged)
		for function, after := range t.usage() {
			if after.ColdStarts == before[function].ColdStarts {
				t.Errorf("%s had no cold start", function)
			}
		}
	}
}

// drainNeedsNoContainer gives the drain its real deadline only once every function has stopped,
// however long that takes.
func drainNeedsNoContainer(t faultTest) {
	t.Edit(scenario.Web, scenario.DrainFor(time.Hour))
	t.churn.tainted[scenario.IP(4)] = time.Now()
	t.EditNode(4, scenario.ScaleDown)
	start := t.AwaitDrainStart()
	t.awaitZero()

	// The edit wakes reconcile, which has time to stop again before the deadline.
	drain := time.Since(start).Round(time.Second) + 8*time.Second
	t.Edit(scenario.Web, scenario.DrainFor(drain))
	t.Eventually("the drain to end", t.converged)
	writes := t.LB.Writes()
	if took := writes[len(writes)-1].Accepted.Sub(start); took < drain {
		t.Errorf("the drain lasted %s, want %s", took, drain)
	}
	t.Must(t.audit().badWrites())
	t.Edit(scenario.Web, scenario.DrainFor(200*time.Millisecond))
	t.AwaitSynced(scenario.Web)
}

// idleFunctionsStayStopped sends heartbeats for longer than the bridge takes to refresh its snapshot.
func idleFunctionsStayStopped(t faultTest) {
	before := t.awaitZero(func() error { return install.Idle(t.leader().url(":8081")) })
	beats := time.Tick(time.Second)
	for range 12 {
		now := metav1.NewTime(<-beats)
		t.EditNode(1, func(node *corev1.Node) { node.Status.Conditions[0].LastHeartbeatTime = now })
	}
	if after := t.usage(); !maps.Equal(after, before) {
		t.Errorf("the functions went from %+v to %+v", before, after)
	}
}
