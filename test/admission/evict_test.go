package admission

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/e2e/scenario"
)

// drainsLong makes a drain outlast the test, so that a hold cannot end by itself.
func (w *world) drainsLong() {
	w.Edit(scenario.Web, scenario.DrainFor(10*time.Minute))
	w.AwaitSynced(scenario.Web)
}

func TestAnEvictionFromACordonedNodeDrainsIt(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyCluster)
	w.drainsLong()
	for _, name := range []string{"idle", "batch"} {
		w.runPod(metav1.NamespaceDefault, name, 1, nil)
	}
	w.runPod("lbreg-system", "lbreg", 1, map[string]string{"app.kubernetes.io/name": "lbreg"})
	w.Must(w.evict(metav1.NamespaceDefault, "idle"))

	w.NoWrite(scenario.Web, func() {
		w.EditNode(1, cordoned(true))
		w.Kubectl("drain", "n1", "--force", "--dry-run=server")
	})
	w.expectNoHold()

	w.expectHeld(w.evict(metav1.NamespaceDefault, "batch"), "lbreg holds pod default/batch")
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(scenario.At(nodePort, 1)), scenario.At(nodePort, 2, 3))
	w.AwaitEvent("n1", "Normal Held", "The eviction of the pods on node n1 by")
	w.Contains(w.Lbreg("status"), "Draining Evicting", "Eviction n1 all", "waits (Draining)")
	w.Contains(w.Lbreg("why", "n1"), "rule Evicting", "eviction of its pods by")

	w.Edit(scenario.Web, scenario.DrainFor(time.Second))
	w.Eventually("the eviction", func() error { return w.evict(metav1.NamespaceDefault, "batch") })
	w.AwaitEvent("n1", "Normal Drained", "may pass")
	w.AwaitSet(w.LB, scenario.Web, scenario.At(nodePort, 2, 3))

	w.expectHeld(w.evict("lbreg-system", "lbreg"), "leaves last", "shop/web-1")
	w.Eventually("the eviction of the app's pod", func() error { w.syncSlice(); return w.evict(shop, "web-1") })
	w.Must(w.evict("lbreg-system", "lbreg"))

	w.EditNode(1, cordoned(false))
	w.AwaitSet(w.LB, scenario.Web, scenario.At(nodePort, 1, 2, 3))
	w.awaitNoHold()
}

func TestLbregLeavesLastFromANodeThatIsNoBackend(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyCluster)
	w.EditNode(1, func(node *corev1.Node) { node.Labels["pool"] = "apps" })
	w.Edit(scenario.Web, func(s *scenario.Spec) {
		s.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "pool", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"apps"}},
		}}
	})
	w.AwaitSet(w.LB, scenario.Web, scenario.At(nodePort, 2, 3))
	w.drainsLong()
	w.runPod("lbreg-system", "lbreg", 1, map[string]string{"app.kubernetes.io/name": "lbreg"})
	w.EditNode(1, cordoned(true))
	staysForTheApp := func() error {
		err := w.evict("lbreg-system", "lbreg")
		if w.expectHeld(err); !strings.Contains(err.Error(), "must first drain pod shop/web-1") {
			return err
		}
		return nil
	}
	w.Eventually("the node's hold to be released", staysForTheApp)

	// Past the deadline, it stays only while the app's pod is being evicted.
	node, err := w.Kube.CoreV1().Nodes().Get(w.Context(), "n1", metav1.GetOptions{})
	w.Must(err)
	w.Kubectl("patch", "lbhold", string(node.UID), "--type=merge",
		`--patch={"spec":{"deadline":"2020-01-01T00:00:00.000000Z"}}`)
	w.expectHeld(w.evict(shop, "web-1"), "lbreg holds")
	w.Must(staysForTheApp())
	w.Kubectl("delete", "lbhold", string(w.pod("web-1").UID))
	w.Eventually("the eviction of lbreg", func() error { return w.evict("lbreg-system", "lbreg") })
}

func TestAnEvictionThatABudgetRefusesDrainsNothing(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyLocal)
	w.drainsLong()
	budgets := w.Kube.PolicyV1().PodDisruptionBudgets(shop)
	_, err := budgets.Create(w.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: webApp}, MaxUnavailable: new(intstr.FromInt32(1)),
		},
	}, metav1.CreateOptions{})
	w.Must(err)
	allow := func(disruptions int32) {
		_, err := kube.Edit(w.Context(), budgets, "web", func(b *policyv1.PodDisruptionBudget) {
			b.Status = policyv1.PodDisruptionBudgetStatus{
				ObservedGeneration: b.Generation, DisruptionsAllowed: disruptions,
				DesiredHealthy: 2, CurrentHealthy: 2 + disruptions, ExpectedPods: 3,
			}
		}, "status")
		w.Must(err)
	}

	allow(0)
	w.NoWrite(scenario.Web, func() {
		w.EditNode(1, cordoned(true))
		w.expectHeld(w.evict(shop, "web-1"), "disruption budget")
	})
	w.expectNoHold()

	// The budget knows nothing of a pod that is held and still ready.
	allow(1)
	w.expectHeld(w.evict(shop, "web-2"), "lbreg holds")
	w.expectHeld(w.evict(shop, "web-1"), "disruption budget")
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(scenario.At(nodePort, 2)), scenario.At(nodePort, 1, 3))
}

func TestAnAbandonedHoldLapses(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyLocal)
	w.runPod(shop, "web-4", 1, webApp)
	w.syncSlice()
	// The drain must outlast the first attempt's wait.
	w.Edit(scenario.Web, scenario.DrainFor(time.Minute))
	w.AwaitSynced(scenario.Web)

	w.expectHeld(w.evict(shop, "web-1"), "lbreg holds")
	w.awaitGate(corev1.ConditionFalse)
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(scenario.At(nodePort, 1)), scenario.At(nodePort, 2, 3))

	w.awaitGate(corev1.ConditionTrue)
	w.AwaitSet(w.LB, scenario.Web, scenario.At(nodePort, 1, 2, 3))
	w.AwaitEvent("web-1", "Lapsed", "serves again")
	w.expectNoHold()
}
