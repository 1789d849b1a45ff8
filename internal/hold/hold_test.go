package hold_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// world has the nodes a, b and c, and the Service shop/web. A pod's name begins with its node's.
type world struct {
	*testing.T
	hold.Input
	web     *v1alpha1.LBRegistrar
	service hold.Service
	lapsed  []string
}

func newWorld(t *testing.T, local bool, pods ...string) *world {
	w := &world{T: t, service: hold.Service{
		Local: local, NodePorts: []uint16{30080}, Ready: map[types.UID]string{}, Pods: map[types.UID]bool{},
	}}
	w.Now, w.Cluster, w.Pods = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), &snapshot.Snapshot{}, map[types.UID]hold.Pod{}
	w.web = &v1alpha1.LBRegistrar{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1alpha1.LBRegistrarSpec{Service: &v1alpha1.ServicePort{Namespace: "shop", Name: "web"}},
		Ledger:     &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{Sets: []v1alpha1.SetRecord{{Name: "http"}}}}},
	}
	w.Registrars = []*v1alpha1.LBRegistrar{w.web}
	for _, name := range []string{"a", "b", "c"} {
		w.Cluster.Nodes = append(w.Cluster.Nodes, &event.Node{Name: name, UID: types.UID(name)})
		if !local || slices.ContainsFunc(pods, func(pod string) bool { return pod[:1] == name }) {
			w.register(name)
		}
	}
	for _, pod := range pods {
		w.start(pod)
	}
	return w
}

func (w *world) set() *v1alpha1.SetRecord { return &w.web.Ledger.Balancers[0].Sets[0] }

func (w *world) register(node string) {
	w.set().Backends = append(w.set().Backends, v1alpha1.BackendRecord{
		Address: fmt.Sprintf("10.0.0.%d:30080", node[0]), Node: node, NodeUID: types.UID(node),
		Registered: true, Health: "Healthy", Since: w.stamp(),
	})
}

func (w *world) backend(node string) *v1alpha1.BackendRecord {
	return &w.set().Backends[slices.IndexFunc(w.set().Backends, func(b v1alpha1.BackendRecord) bool { return b.Node == node })]
}

func (w *world) stamp() *metav1.MicroTime { return new(metav1.NewMicroTime(w.Now)) }

// flag and drain do what reconcile would.
func (w *world) flag(node string, why v1alpha1.Reason) {
	w.backend(node).Leaving, w.backend(node).DrainStart = why, w.stamp()
}

func (w *world) drain(node string) {
	w.flag(node, v1alpha1.ReasonPodLeaving)
	w.backend(node).Drained = true
}

func (w *world) undrain(node string) {
	b := w.backend(node)
	b.Leaving, b.DrainStart, b.Drained = "", nil, false
}

func (w *world) start(pod string) {
	uid := types.UID(pod)
	w.Pods[uid], w.service.Ready[uid], w.service.Pods[uid] = hold.Pod{Gated: true}, pod[:1], false
}

func (w *world) endA1() {
	delete(w.Pods, "a1")
	delete(w.service.Ready, "a1")
	delete(w.service.Pods, "a1")
}

func (w *world) ungated() {
	for uid := range w.Pods {
		w.Pods[uid] = hold.Pod{}
	}
}

// ask holds a request for each pod, or for a node if the name is a node's.
func (w *world) ask(request v1alpha1.HeldRequest, names ...string) {
	for _, name := range names {
		h := &v1alpha1.LBHold{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.LBHoldSpec{
			Node: name[:1], NodeUID: types.UID(name[:1]), Request: request, Since: *w.stamp(), LastAttempt: *w.stamp(),
			Deadline: metav1.NewMicroTime(w.Now.Add(hold.Limit(w.Registrars))),
		}}
		if len(name) > 1 {
			h.Spec.Pod = &v1alpha1.HeldPod{Namespace: "shop", Name: name, UID: types.UID(name), Services: []string{"web"}}
		} else {
			w.Cluster.Node(name).Cordoned = true
		}
		w.Holds = append(w.Holds, h)
	}
}

// after runs the controller for some time, while the callers keep asking, and checks how each hold stands.
func (w *world) after(d time.Duration, want string) {
	w.Helper()
	w.run(d, true)
	w.expect(want)
}

func (w *world) run(d time.Duration, asking bool) {
	for end := w.Now.Add(d); ; w.Now = w.Now.Add(250 * time.Millisecond) {
		w.Services = map[string]hold.Service{"shop/web": w.service}
		decisions := hold.Decide(&w.Input)
		w.Holds = nil
		for _, decision := range decisions {
			w.apply(decision, asking)
		}
		if !w.Now.Before(end) {
			return
		}
	}
}

func (w *world) apply(d hold.Decision, asking bool) {
	h := d.Hold
	if h.Status = d.Status; asking {
		h.Spec.LastAttempt = *w.stamp()
	}
	if uid := types.UID(h.Name); w.Pods[uid].Gated && h.Status.GateClosed && !d.Over {
		delete(w.service.Ready, uid)
	} else if _, running := w.Pods[uid]; running {
		w.service.Ready[uid] = h.Spec.Node
	}
	if d.Lapsed {
		w.lapsed = append(w.lapsed, h.Name)
	}
	if !d.Over {
		w.Holds = append(w.Holds, h)
	}
}

// expect takes "NAME:REASON" for each hold, with "!" after one that is released, and its steps after "+".
func (w *world) expect(want string) {
	w.Helper()
	got := map[string]string{}
	for _, h := range w.Holds {
		text := h.Name + ":" + string(h.Status.Reason)
		for _, mark := range []struct {
			set  bool
			text string
		}{{h.Status.ReleasedAt != nil, "!"}, {h.Status.GateClosed, "+gate"}, {h.Status.DrainingSince != nil, "+drain"}} {
			if mark.set {
				text += mark.text
			}
		}
		got[h.Name] = text
	}
	if got := strings.Join(slices.Sorted(maps.Values(got)), " "); got != want {
		w.Fatalf("the holds are %q, want %q", got, want)
	}
}

const (
	cluster, local = false, true
	second         = time.Second
)

func TestUnderClusterTheGateClosesAndRequestsGetTime(t *testing.T) {
	w := newWorld(t, cluster, "a1", "b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(10*second, "a1:Settling+gate")
	w.after(second, "a1:Drained!+gate")
	w.endA1()
	w.after(0, "")
}

func TestAStatedDrainTimeoutIsTheTimeThatRequestsGet(t *testing.T) {
	w := newWorld(t, cluster, "a1", "b1")
	w.web.Spec.Drain.Timeout = &metav1.Duration{Duration: 5 * time.Minute}
	w.ask(v1alpha1.Deletion, "a1")
	w.after(5*time.Minute, "a1:Settling+gate")
	w.after(3*second, "a1:Drained!+gate")
}

func TestUnderClusterAPodThatCannotBeTakenOutPassesWithAWarning(t *testing.T) {
	for _, why := range []func(*world){(*world).ungated, func(w *world) { w.service.IgnoresReadiness = true }} {
		w := newWorld(t, cluster, "a1", "b1")
		why(w)
		w.ask(v1alpha1.Eviction, "a1")
		w.after(0, "a1:NoGate!")
	}
}

func TestASoleReplicaPassesAtOnce(t *testing.T) {
	for _, policy := range []bool{cluster, local} {
		w := newWorld(t, policy, "a1")
		w.ask(v1alpha1.Eviction, "a1")
		w.after(0, "a1:LastPod!")
	}
}

func TestTheLastPodWaitsForTheReplacementOfAnother(t *testing.T) {
	w := newWorld(t, cluster, "a1", "a2")
	w.ask(v1alpha1.Eviction, "a1", "a2")
	w.after(11*second, "a1:Drained!+gate a2:AwaitingReplacement")
	w.endA1()
	w.service.Pods["b1"] = false
	w.after(20*second, "a2:AwaitingReplacement")
	w.start("b1")
	w.after(11*second, "a2:Drained!+gate")
}

func TestScalingToZeroFinishes(t *testing.T) {
	w := newWorld(t, cluster, "a1", "b1")
	w.ask(v1alpha1.Deletion, "a1", "b1")
	w.after(11*second, "a1:Drained!+gate b1:AwaitingReplacement")
	w.endA1()
	w.service.Pods["a1"] = true
	w.after(0, "b1:LastPod!")
}

func TestTheGateOpensIfEveryOtherPodFails(t *testing.T) {
	w := newWorld(t, cluster, "a1", "b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(second, "a1:Settling+gate")
	delete(w.service.Ready, "b1")
	w.after(second, "a1:AwaitingReplacement")
}

func TestUnderLocalTheLastPodOfANodeStaysReadyUntilTheNodeHasDrained(t *testing.T) {
	w := newWorld(t, local, "a1", "b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(20*second, "a1:Draining+drain")
	w.flag("a", v1alpha1.ReasonPodLeaving)
	w.after(20*second, "a1:Draining+drain")
	w.drain("a")
	w.after(0, "a1:Drained!+drain")
	// The node must not return while kube-proxy may still use the pod.
	w.endA1()
	w.after(second, "a1:Drained!+drain")
	w.after(2*second, "")
}

func TestUnderLocalAPodWaitsUntilItsReplacementsNodeIsHealthy(t *testing.T) {
	w := newWorld(t, local, "a1")
	w.start("b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(25*second, "a1:AwaitingReplacement")
	w.register("b")
	w.backend("b").Health = "Unknown"
	w.after(5*second, "a1:AwaitingReplacement")
	w.backend("b").Health = "Healthy"
	w.after(0, "a1:Draining+drain")
}

func TestUnderLocalNodesTakeTurnsInARollout(t *testing.T) {
	w := newWorld(t, local, "a1", "b1", "c1", "a2", "b2", "c2")
	w.ask(v1alpha1.Deletion, "a1", "b1", "c1")
	w.after(second, "a1:Draining+gate+drain b1:AwaitingTurn+gate c1:AwaitingTurn+gate")
	w.drain("a")
	w.after(0, "a1:Drained!+gate+drain b1:AwaitingTurn+gate c1:AwaitingTurn+gate")
	w.endA1()
	w.after(3*second, "b1:AwaitingTurn+gate c1:AwaitingTurn+gate")
	w.undrain("a")
	w.after(0, "b1:Draining+gate+drain c1:AwaitingTurn+gate")
	// Behind a slow balancer, the gate has to do.
	w.after(30*second, "b1:Draining+gate+drain c1:Drained!+gate")
}

func TestUnderLocalPodsWithoutAGateLeaveOneNodeServing(t *testing.T) {
	w := newWorld(t, local, "a1", "b1", "a2", "b2")
	w.ungated()
	w.ask(v1alpha1.Deletion, "a1", "b1")
	w.after(40*second, "a1:Draining+drain b1:AwaitingReplacement")
}

func TestUnderLocalTheOnlyNodeNeverDrains(t *testing.T) {
	w := newWorld(t, local, "a1", "a2")
	w.ask(v1alpha1.Deletion, "a1")
	w.after(11*second, "a1:Drained!+gate")

	w = newWorld(t, local, "a1", "a2")
	w.ungated()
	w.ask(v1alpha1.Deletion, "a1")
	w.after(0, "a1:LastBackend!")
}

func TestEvictionsWaitForTheirNode(t *testing.T) {
	w := newWorld(t, cluster, "a1", "b1")
	w.ask(v1alpha1.Eviction, "a", "a1")
	w.after(20*second, "a1:Draining+gate a:Draining")
	w.flag("a", v1alpha1.ReasonEvicting)
	w.after(59*second, "a1:Draining+gate a:Draining")
	w.after(second, "a1:Drained!+gate a:Drained!")
	w.endA1()
	w.after(time.Hour, "a:Drained!")
	w.Cluster.Node("a").Cordoned = false
	w.after(0, "")
}

func TestTheLastBackendDoesNotBlockADrain(t *testing.T) {
	w := newWorld(t, local, "a1")
	w.ask(v1alpha1.Eviction, "a", "a1")
	w.backend("a").Leaving, w.backend("a").Held = v1alpha1.ReasonEvicting, v1alpha1.ReasonBelowMinBackends
	w.after(second, "a1:LastPod! a:LastBackend!")
}

func TestARemovalHookKeepsTheHold(t *testing.T) {
	w := newWorld(t, cluster)
	w.ask(v1alpha1.Eviction, "a")
	w.flag("a", v1alpha1.ReasonEvicting)
	w.backend("a").Held = v1alpha1.ReasonHeldByHook
	w.after(100*second, "a:Draining")
}

func TestEveryHoldEndsAtItsDeadline(t *testing.T) {
	w := newWorld(t, local, "a1", "b1")
	w.ask(v1alpha1.Eviction, "a", "a1")
	w.after(104*second, "a1:Draining+drain a:Draining")
	w.after(second, "a1:DeadlineExceeded!+drain a:DeadlineExceeded!")

	w.web.Spec.Drain.Timeout = &metav1.Duration{Duration: 1000 * time.Hour}
	if limit := hold.Limit(w.Registrars); limit != 15*time.Minute {
		t.Errorf("the longest hold is %s", limit)
	}
}

func TestAHoldLapses(t *testing.T) {
	for name, run := range map[string]func(*world){
		"when the caller gives up":                  func(w *world) { w.run(31*second, false) },
		"when something else refuses the request":   func(w *world) { w.drain("a"); w.run(33*second, true) },
		"when it was made by a clock that is ahead": func(w *world) { w.Now = w.Now.Add(-time.Hour); w.run(0, false) },
	} {
		w := newWorld(t, local, "a1", "b1")
		w.ask(v1alpha1.Deletion, "a1")
		run(w)
		if w.expect(""); !slices.Equal(w.lapsed, []string{"a1"}) {
			t.Errorf("%s: %q lapsed", name, w.lapsed)
		}
	}
}

func TestAHoldOutlastsTheGarbageCollectorsBackoff(t *testing.T) {
	w := newWorld(t, local, "a1", "b1")
	w.ask(v1alpha1.Deletion, "a1")
	w.Holds[0].Spec.Requester = hold.GarbageCollector
	for pause := 5 * time.Millisecond; !hold.Passes(w.Holds[0], w.Now); pause *= 2 {
		w.run(0, true)
		if w.run(pause, false); len(w.lapsed) > 0 {
			t.Fatalf("the hold lapsed in a pause of %s", pause)
		}
	}
}

func TestNothingWaitsForARegistrarThatDoesNotWrite(t *testing.T) {
	w := newWorld(t, local, "a1", "b1")
	w.ask(v1alpha1.Eviction, "a", "a1")
	w.after(5*second, "a1:Draining+drain a:Draining")
	w.web.Spec.Suspend = true
	w.after(0, "a1:Suspended!+drain a:Suspended!")
}
