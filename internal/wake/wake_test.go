package wake

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestWhichNodesWakeABalancer(t *testing.T) {
	blue := map[string]string{"pool": "blue"}
	web := []*v1alpha1.LBRegistrar{{
		Spec: v1alpha1.LBRegistrarSpec{LoadBalancerID: "lb", NodeSelector: &metav1.LabelSelector{MatchLabels: blue}},
		Ledger: &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{
			ID:   "lb",
			Sets: []v1alpha1.SetRecord{{Backends: []v1alpha1.BackendRecord{{Node: "a", Address: "10.0.0.1:80"}}}},
		}}},
	}}
	at := func(address string) []v1alpha1.NodeAddress { return []v1alpha1.NodeAddress{{Address: address}} }
	for _, tc := range []struct {
		name  string
		node  event.Node
		wakes bool
	}{
		{"one that is selected", event.Node{Name: "b", Labels: blue}, true},
		{"one in the ledger", event.Node{Name: "a"}, true},
		{"one at a backend's address", event.Node{Name: "b", Addresses: at("10.0.0.1")}, true},
		{"any other", event.Node{Name: "b", Addresses: at("10.0.0.2")}, false},
	} {
		ups, empty := Ups{}, cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		ups.Add(Batch{
			Delta: projection.Delta{
				Nodes: []projection.NodeDelta{{Name: tc.node.Name, NodeChange: event.NodeChange{After: &tc.node}}},
			},
			Cluster: &snapshot.Snapshot{}, Caches: projection.Caches{Nodes: empty, NodeCleans: empty},
			Registrars: web, Earlier: web,
		})
		key := Key{bus.Queue{Function: bus.Reconcile, Lane: bus.Urgent}, bus.WakeBalancer, "lb"}
		if _, woken := ups[key]; woken != tc.wakes {
			t.Errorf("%s: woken is %t", tc.name, woken)
		}
	}
}

func TestANodeIsWokenWhenTheLabelThatSelectedItLeavesTheSnapshot(t *testing.T) {
	caches := projection.Caches{
		Nodes:      cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil),
		NodeCleans: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil),
	}
	check.NoError(t, caches.NodeCleans.Add(&v1alpha1.NodeClean{
		ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: v1alpha1.NodeCleanStatus{Phase: v1alpha1.PhaseSelected},
	}))
	ups := Ups{}
	ups.Add(Batch{Delta: projection.Delta{Rescoped: true}, Cluster: &snapshot.Snapshot{}, Caches: caches})
	if ups[Key{bus.Queue{Function: bus.Status, Lane: bus.Urgent}, bus.WakeNode, "a"}] == nil {
		t.Error("its status would stay as it is until the resync")
	}
}

func TestAFormerBalancerIsWokenWhenTheNewOneServes(t *testing.T) {
	with := func(health string) []*v1alpha1.LBRegistrar {
		sets := []v1alpha1.SetRecord{{Name: "web", Backends: []v1alpha1.BackendRecord{{Registered: true, Health: health}}}}
		return []*v1alpha1.LBRegistrar{{
			ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: v1alpha1.LBRegistrarSpec{LoadBalancerID: "new", BackendSetName: "web", Port: 80},
			Ledger: &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{ID: "former", Sets: sets}, {ID: "new", Sets: sets}}},
		}}
	}
	for before, wakes := range map[string]bool{"Unhealthy": true, "Healthy": false} {
		ups := Ups{}
		ups.Add(Batch{
			Cluster: &snapshot.Snapshot{Head: snapshot.Head{Registrars: []event.Registrar{{Name: "web"}}}},
			Caches:  projection.NewCaches(), Earlier: with(before), Registrars: with("Healthy"),
		})
		key := Key{bus.Queue{Function: bus.Reconcile, Lane: bus.Urgent}, bus.WakeBalancer, "former"}
		if _, woken := ups[key]; woken != wakes {
			t.Errorf("after %s, woken is %t", before, woken)
		}
	}
}
