package hold_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/hold"
)

// newPodWorld registers pods, all of them healthy.
func newPodWorld(t *testing.T, pods ...string) *world {
	w := newWorld(t, local)
	w.service.Local, w.web.Spec.BackendSetName = false, "http"
	w.web.Spec.Service.TargetType, w.web.Spec.Service.Port = v1alpha1.TargetPod, intstr.FromInt32(80)
	for _, pod := range pods {
		w.start(pod)
		w.set().Backends = append(w.set().Backends, v1alpha1.BackendRecord{
			Address: fmt.Sprintf("10.2.%d.%d:80", pod[0], pod[1]), Node: pod[:1], NodeUID: types.UID(pod[:1]),
			Pod: "shop/" + pod, PodUID: types.UID(pod), Registered: true, Health: "Healthy", Since: w.stamp(),
		})
	}
	return w
}

// keepFirst does what reconcile would for minBackends, to the first backend on the node a.
func (w *world) keepFirst() {
	w.backend("a").Leaving, w.backend("a").Held = v1alpha1.ReasonPodLeaving, v1alpha1.ReasonBelowMinBackends
}

func TestAPodThatIsABackendPassesWhenItHasDrained(t *testing.T) {
	w := newPodWorld(t, "a1", "b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(5*second, "a1:Draining")
	w.flag("a", v1alpha1.ReasonPodLeaving)
	w.after(30*second, "a1:Draining+gate")
	w.set().Backends = w.set().Backends[1:]
	w.after(0, "a1:Drained!+gate")
}

func TestAPodWaitsForMinBackendsOnlyWhileThatCanHelp(t *testing.T) {
	expect := func(w *world, want bool) {
		t.Helper()
		if got := w.Holds[0].Status.NoReplacement; got != want {
			t.Fatalf("noReplacement is %t", got)
		}
	}
	w := newPodWorld(t, "a1", "b1")
	w.keepFirst()
	w.ask(v1alpha1.Deletion, "a1")
	w.after(0, "a1:AwaitingReplacement")
	expect(w, true)

	w = newPodWorld(t, "a1", "b1")
	w.keepFirst()
	w.start("c1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(29*second, "a1:AwaitingReplacement")
	expect(w, false)
	w.after(second, "a1:AwaitingReplacement")
	expect(w, true)

	w = newPodWorld(t, "a1", "b1")
	w.keepFirst()
	w.backend("a").Held, w.backend("b").Health = v1alpha1.ReasonHealthUnknown, "Unknown"
	w.ask(v1alpha1.Deletion, "a1")
	w.after(29*second, "a1:AwaitingReplacement")
	expect(w, false)
	w.after(second, "a1:AwaitingReplacement")
	expect(w, true)
}

func TestANodeWaitsForAPodThatNobodyEvicts(t *testing.T) {
	w := newPodWorld(t, "a1", "b1")
	w.start("a2")
	w.keepFirst()
	w.backend("a").Held = v1alpha1.ReasonHealthUnknown
	w.ask(v1alpha1.Eviction, "a", "a2")
	w.after(5*second, "a2:AwaitingReplacement+gate a:AwaitingReplacement")
}

func TestTheLastPodThatIsABackendWaitsForOneThatIsStarting(t *testing.T) {
	w := newPodWorld(t, "a1")
	w.keepFirst()
	w.start("b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(90*second, "a1:AwaitingReplacement")
	delete(w.service.Pods, "b1")
	w.after(0, "a1:LastPod!")
}

func TestANodeWithEveryPodDoesNotWaitForTheirReplacements(t *testing.T) {
	w := newPodWorld(t, "a1", "a2")
	w.flag("a", v1alpha1.ReasonPodLeaving)
	w.set().Backends[1].Leaving, w.set().Backends[1].Held = v1alpha1.ReasonPodLeaving, v1alpha1.ReasonBelowMinBackends
	w.ask(v1alpha1.Eviction, "a", "a1", "a2")
	w.after(60*second, "a1:Drained!+gate a2:AwaitingReplacement a:Drained!")
}

func TestANewPodsGate(t *testing.T) {
	absent := func(w *world) { w.set().Backends = nil }
	health := func(result string) func(*world) { return func(w *world) { w.backend("a").Health = result } }
	for _, tc := range []struct {
		name   string
		edit   func(*world)
		waited time.Duration
		// want is the reason, with "!" if the gate opens.
		want, says string
	}{
		{"opens when the pod is healthy", health("Healthy"), 0, "Serving!", ""},
		{"opens when nothing checks it", health(""), 0, "Serving!", ""},
		{"waits to be added", absent, 0, "Progressing", ""},
		{"waits for a result", health("Unknown"), 4 * time.Minute, "HealthUnknown", ""},
		{"waits while the check fails", health("Unhealthy"), 0, "Unhealthy", "can reach pod addresses"},
		{"does not go by an earlier pod of its name", func(w *world) { w.backend("a").PodUID = "earlier" }, 0, "Progressing", ""},
		{"does not go by a balancer that is not being read", func(w *world) {
			w.web.Ledger.Balancers[0].Failure = &v1alpha1.Failure{Reason: v1alpha1.ReasonBalancerUnavailable, Attempts: 3}
		}, 0, "BalancerUnavailable", ""},
		{"waits for every instance", func(w *world) {
			w.web.Spec.HAProxy = &v1alpha1.HAProxy{Instances: []v1alpha1.HAProxyInstance{{}, {Address: "other"}}}
		}, 0, "Progressing", ""},
		{"opens at its deadline", health("Unhealthy"), 5 * time.Minute, "DeadlineExceeded!", "fails the health check"},
		{"opens if the set is full", func(w *world) {
			w.set().Backends, w.set().Wanted, w.web.Spec.MaxBackends = nil, 2, new(int32(2))
		}, 0, "NotSelected!", "is full"},
		{"waits if only another set is full", func(w *world) {
			absent(w)
			w.web.Ledger.Balancers[0].Notices = []v1alpha1.Notice{{Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonOverCapacity}}
		}, 0, "Progressing", ""},
		{"opens if the set takes none of its addresses", func(w *world) { absent(w); w.set().PodFamily = "IPv6" }, 0, "NotSelected!", "no IPv6 address"},
		{"opens on a node that must drain", func(w *world) { absent(w); w.Cluster.Node("a").Deleting = true }, 0, "NotSelected!", "being deleted"},
		{"opens if the registrar is suspended", func(w *world) { absent(w); w.web.Spec.Suspend = true }, 0, "NotSelected!", "no registrar wants"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newPodWorld(t, "a1")
			w.Cluster.Node("a").Ready = true
			w.Cluster.Services = []event.Service{{Namespace: "shop", Name: "web", Selector: "app=web", Ports: []event.ServicePort{{Port: 80}}}}
			pod := &event.Pod{
				Name: "shop/a1", UID: "a1", Node: "a", Ready: true, Services: []string{"shop/web"},
				Addresses: []netip.Addr{w.backend("a").AddrPort().Addr()},
			}
			tc.edit(w)
			gate := hold.NewGates(w.Cluster, w.Registrars).Decide(pod, w.Now.Add(-tc.waited), w.Now)
			got := string(gate.Why.Code)
			if gate.Open {
				got += "!"
			}
			if got != tc.want || !strings.Contains(gate.Why.Message, tc.says) {
				t.Errorf("got %s (%s), want %s (%s)", got, gate.Why.Message, tc.want, tc.says)
			}
		})
	}
}
