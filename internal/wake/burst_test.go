package wake

import (
	"net/netip"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// rollout is a registrar of pods, whose balancer's last write took some time.
type rollout struct {
	registrars []*v1alpha1.LBRegistrar
	bursts     Bursts
}

func newRollout(took time.Duration) rollout {
	service := &v1alpha1.ServicePort{Namespace: "shop", Name: "web", TargetType: v1alpha1.TargetPod}
	return rollout{bursts: Bursts{}, registrars: []*v1alpha1.LBRegistrar{{
		Spec: v1alpha1.LBRegistrarSpec{LoadBalancerID: "lb", Service: service},
		Ledger: &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{
			ID: "lb", LastWrite: &v1alpha1.FinishedWrite{Took: metav1.Duration{Duration: took}},
			Sets: []v1alpha1.SetRecord{{Backends: []v1alpha1.BackendRecord{{Registered: true, Since: &metav1.MicroTime{}}}}},
		}}},
	}}}
}

var rolloutBegan = time.Unix(1000, 0)

func (r rollout) wakes(after time.Duration, delta projection.Delta) bool {
	ups := Ups{}
	ups.Add(Batch{
		Delta: delta, Cluster: &snapshot.Snapshot{}, Caches: projection.NewCaches(),
		Registrars: r.registrars, Earlier: r.registrars, Bursts: r.bursts, Now: rolloutBegan.Add(after),
	})
	return ups[Key{bus.Queue{Function: bus.Reconcile, Lane: bus.Urgent}, bus.WakeBalancer, "lb"}] != nil
}

func pod(edit func(*event.Pod)) *event.Pod {
	p := &event.Pod{Name: "shop/a", Services: []string{"shop/web"}, Ready: true}
	edit(p)
	return p
}

func podChange(before, after *event.Pod) projection.Delta {
	return projection.Delta{Pods: []projection.PodDelta{{PodChange: event.PodChange{Before: before, After: after}}}}
}

func nodeBecomes(after event.Node) projection.Delta {
	return projection.Delta{Nodes: []projection.NodeDelta{{NodeChange: event.NodeChange{Before: &event.Node{}, After: &after}}}}
}

var serving = pod(func(*event.Pod) {})

func TestOnlyAChangeThatFailsNoRequestWaits(t *testing.T) {
	starting := pod(func(p *event.Pod) { p.Ready = false })
	held := pod(func(p *event.Pod) { p.Hold = &event.PodHold{} })
	for name, tc := range map[string]struct {
		delta projection.Delta
		waits bool
	}{
		"a new pod":             {podChange(nil, serving), true},
		"a pod turns ready":     {podChange(starting, serving), true},
		"a deletion is held":    {podChange(serving, held), true},
		"its node has the hold": {nodeBecomes(event.Node{Holds: []event.Hold{{Pod: "shop/a"}}}), true},
		"a pod turns unready":   {podChange(serving, starting), false},
		"no replacement comes":  {podChange(held, pod(func(p *event.Pod) { p.Hold = &event.PodHold{NoReplacement: true} })), false},
		"a pod is gone":         {podChange(held, nil), false},
		"a held pod terminates": {podChange(held, pod(func(p *event.Pod) { p.Hold, p.Terminating = held.Hold, true })), false},
		"an address changes":    {podChange(starting, pod(func(p *event.Pod) { p.Addresses = []netip.Addr{{}} })), false},
		"a node is evicted":     {nodeBecomes(event.Node{Holds: []event.Hold{{}}}), false},
		"a node drains for it":  {nodeBecomes(event.Node{Holds: []event.Hold{{Pod: "shop/a", Drains: []string{"shop/web"}}}}), false},
		"a node is tainted":     {nodeBecomes(event.Node{Taints: []string{"gone"}}), false},
	} {
		r := newRollout(3 * time.Second)
		r.wakes(0, podChange(nil, serving))
		if woken := r.wakes(0, tc.delta); woken == tc.waits || r.bursts.Due().IsZero() == tc.waits {
			t.Errorf("%s: woken is %t, and the next batch is due at %s", name, woken, r.bursts.Due())
		}
		if !newRollout(0).wakes(0, tc.delta) {
			t.Errorf("%s: a fast balancer waits", name)
		}
		r = newRollout(3 * time.Second)
		r.registrars[0].Ledger.Balancers[0].Sets[0].Backends[0].Health = "Unhealthy"
		if !r.wakes(0, tc.delta) {
			t.Errorf("%s: a set that serves nothing waits", name)
		}
	}
}

func TestHowLongABurstLasts(t *testing.T) {
	const gap = 100 * time.Millisecond
	for _, tc := range []struct{ took, changesFor, want time.Duration }{
		{3 * time.Second, 0, 300 * time.Millisecond},
		{3 * time.Second, time.Second, 1300 * time.Millisecond},
		{3 * time.Second, time.Hour, 3 * time.Second},
		{time.Minute, 0, time.Second},
		{time.Minute, time.Hour, maxBurst},
	} {
		r, now := newRollout(tc.took), time.Duration(0)
		for delta := podChange(nil, serving); !r.wakes(now, delta) && now < time.Minute; {
			if now += gap; now > tc.changesFor {
				delta = projection.Delta{}
			}
		}
		if now != tc.want {
			t.Errorf("with writes of %s and changes for %s, the wait is %s", tc.took, tc.changesFor, now)
		}
	}
}
