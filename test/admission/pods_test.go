package admission

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/ocisim"
)

const podPort = 8080

// newPodWorld registers the pods of the headless Service shop/web. Its namespace has no label.
// The pod "web-N" has the address 10.244.0.N.
func newPodWorld(t *testing.T) *world {
	w := newEmptyWorld(t)
	_, err := w.Kube.CoreV1().Services(shop).Create(w.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: webApp,
			Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromString("web")}},
		},
	}, metav1.CreateOptions{})
	w.Must(err)
	w.Register(scenario.Web, scenario.DrainFor(time.Second), func(s *scenario.Spec) {
		s.Service = &v1alpha1.ServicePort{
			Namespace: shop, Name: "web", Port: intstr.FromInt32(80), TargetType: v1alpha1.TargetPod,
		}
	})
	w.start()
	for n := range 3 {
		w.runBackend(n+1, webApp)
	}
	w.AwaitSet(w.LB, scenario.Web, podsAt(1, 2, 3))
	w.AwaitSynced(scenario.Web)
	w.awaitGate(corev1.ConditionTrue)
	return w
}

func podIP(n int) string { return fmt.Sprint("10.244.0.", n) }

func podsAt(numbers ...int) (backends []string) {
	for _, n := range numbers {
		backends = append(backends, fmt.Sprint(podIP(n), ":", podPort))
	}
	return backends
}

// runBackend runs a pod whose port is in a sidecar.
func (w *world) runBackend(n int, labels map[string]string) {
	w.Helper()
	pod := newPod(fmt.Sprint("web-", n), 1+(n-1)%3, labels)
	pod.Spec.InitContainers = []corev1.Container{{
		Name: "proxy", Image: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: podPort}},
	}}
	w.run(shop, pod, corev1.PodIP{IP: podIP(n)})
}

func (w *world) awaitGateOf(name, want string, parts ...string) {
	w.Helper()
	var gate corev1.PodCondition
	w.Eventually("the gate to be "+want, func() error {
		if gate = kube.PodCondition(w.pod(name), v1alpha1.ServingGate); string(gate.Status)+" "+gate.Reason != want {
			return fmt.Errorf("it is %+v", gate)
		}
		return nil
	})
	w.Contains(gate.Message, parts...)
}

// drainedBeforeRemoval reports whether the last write that had the pod gave it the drain flag.
func (w *world) drainedBeforeRemoval(n int) (drained bool) {
	for _, write := range w.LB.Writes() {
		for _, b := range write.Wanted {
			if b.Address == podIP(n) {
				drained = b.Drain
			}
		}
	}
	return drained
}

func TestAPodsGateWaitsForTheBalancer(t *testing.T) {
	w := newPodWorld(t)
	refresh := w.LB.FreezeHealth()
	w.runBackend(4, webApp)
	w.AwaitSet(w.LB, scenario.Web, podsAt(1, 2, 3, 4))
	w.Barrier(scenario.Web, w.LB)
	if gate := gateOf(w.pod("web-4")); gate == corev1.ConditionTrue {
		t.Fatal("the gate opened before the balancer had reported on the pod")
	}
	refresh()
	w.awaitGateOf("web-4", "True Serving")

	w.LB.SetAddressHealth(podIP(5), ocisim.Critical)
	w.runBackend(5, webApp)
	w.AwaitLedger(scenario.Web, "the pod to be unhealthy", func(r *v1alpha1.BalancerRecord) bool {
		b := ledger.FindBackend(r.Sets[0].Backends, podsAt(5)[0])
		return b != nil && b.Health == "Unhealthy"
	})
	w.Edit(scenario.Web, func(s *scenario.Spec) { s.StalledAfter = &metav1.Duration{Duration: time.Second} })
	w.awaitGateOf("web-5", "True DeadlineExceeded", "fails the health check")
	w.AwaitEvent("web-5", "Warning DeadlineExceeded", "can reach pod addresses")

	w.Edit(scenario.Web, func(s *scenario.Spec) { s.StalledAfter = nil })
	w.AwaitSynced(scenario.Web)
	w.LB.SetAddressHealth(podIP(6), ocisim.Critical)
	w.runBackend(6, webApp)
	w.AwaitSet(w.LB, scenario.Web, podsAt(1, 2, 3, 4, 5, 6))
	w.Unregister(scenario.Web)
	w.awaitGateOf("web-6", "True NotSelected", "no registrar wants the pod")

	if other := w.runPod(shop, "other", 1, map[string]string{"app": "other"}); len(other.Spec.ReadinessGates) > 0 {
		t.Error("a pod that is no backend has a gate")
	}
}

func TestEveryWayForAPodToLeave(t *testing.T) {
	w := newPodWorld(t)
	green := map[string]string{"app": "green"}
	for n := 4; n <= 6; n++ {
		w.runBackend(n, webApp)
	}
	w.AwaitSet(w.LB, scenario.Web, podsAt(1, 2, 3, 4, 5, 6))
	left := func(n int, drained bool, staying ...int) {
		t.Helper()
		w.AwaitSet(w.LB, scenario.Web, podsAt(staying...))
		if w.drainedBeforeRemoval(n) != drained {
			t.Fatalf("web-%d: drained is %t", n, !drained)
		}
	}

	w.Kubectl("-n", shop, "delete", "pod", "web-1", "--wait=false")
	if !w.drainedBeforeRemoval(1) {
		t.Fatal("the deletion passed before the pod had drained")
	}
	left(1, true, 2, 3, 4, 5, 6)
	w.AwaitEvent("web-1", "Normal Drained")

	w.Kubectl("-n", shop, "label", "pod", "web-2", "app-")
	left(2, true, 3, 4, 5, 6)

	// Only a removal without a drain can end within the test.
	w.drainsLong()
	w.Must(w.deleteOnce(w.Context(), "web-3", *metav1.NewDeleteOptions(0)).Error())
	w.AwaitSet(w.LB, scenario.Web, podsAt(4, 5, 6))

	w.Stop()
	w.Must(w.deleteOnce(w.Context(), "web-4", *metav1.NewDeleteOptions(0)).Error())
	w.Kubectl("-n", shop, "label", "pod", "web-5", "app-")
	w.Contains(w.Lbreg("plan"), "PodGone", "NotSelected")
	w.start()
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(podsAt(5)), podsAt(6))

	w.runBackend(7, green)
	w.Kubectl("-n", shop, "set", "selector", "service", "web", "app=green")
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(podsAt(5, 6)), podsAt(7))
	_, err := kube.Edit(w.Context(), w.Kube.CoreV1().Pods(shop), "web-6",
		func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }, "status")
	w.Must(err)
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(podsAt(5)), podsAt(7))

	w.Contains(w.Lbreg("events", "--node", "shop/web-1"), "containers ready", "deletion by admin held", "drain shop/web-1")
	w.Contains(w.Lbreg("replay"), " 0 different")
}

func TestAPodIsHeldUntilItIsNoBackend(t *testing.T) {
	w := newPodWorld(t)
	w.LB.SetAddressHealth(podIP(4), ocisim.Critical)
	w.runBackend(4, map[string]string{"app": "green"})
	w.Kubectl("-n", shop, "set", "selector", "service", "web", "app=green")
	w.AwaitSet(w.LB, scenario.Web, podsAt(1, 2, 3, 4))
	w.Kubectl("-n", shop, "delete", "pod", "web-1", "--wait=false")
	w.AwaitEvent("web-1", "Normal Drained")
}

func TestPodsAreReplacedWhileTheNodesCannotBeReached(t *testing.T) {
	w := newPodWorld(t)
	w.Kubectl("-n", shop, "delete", "service", "web")
	w.Kubectl("-n", shop, "create", "service", "nodeport", "web", fmt.Sprint("--tcp=80:", podPort),
		fmt.Sprint("--node-port=", nodePort))
	nodes := scenario.At(nodePort, 1, 2, 3)
	w.LB.SetPortHealth(nodePort, ocisim.Critical)
	w.Edit(scenario.Web, func(s *scenario.Spec) { s.Service.TargetType = v1alpha1.TargetNode })
	w.AwaitSet(w.LB, scenario.Web, nodes, podsAt(1, 2, 3))

	// The spec no longer asks for pods, so only the ledger tells a new process to watch them.
	w.Stop()
	w.start()
	w.runBackend(4, webApp)
	w.awaitGateOf("web-4", "True Serving")
	w.AwaitSet(w.LB, scenario.Web, nodes, podsAt(1, 2, 3, 4))
	w.awaitFailingClosed()
	w.Must(w.deleteOnce(w.Context(), "web-1", *metav1.NewDeleteOptions(0)).Error())
	w.AwaitSet(w.LB, scenario.Web, nodes, podsAt(2, 3, 4))

	w.LB.SetPortHealth(nodePort, ocisim.OK)
	w.AwaitSet(w.LB, scenario.Web, nodes)
	w.AwaitSynced(scenario.Web)
	w.Contains(w.Lbreg("replay"), " 0 different")
}

func TestPreemptionWaitsForADrainInAnyNamespace(t *testing.T) {
	w := newPodWorld(t)
	w.Kubectl("-n", shop, "patch", "pod", "web-1", "--subresource=status",
		`--patch={"status":{"conditions":[{"type":"DisruptionTarget","status":"True"}]}}`)
	w.Kubectl("-n", shop, "delete", "pod", "web-1", "--wait=false", "--as=system:kube-scheduler", "--as-group=system:masters")
	if !w.drainedBeforeRemoval(1) {
		t.Fatal("the deletion passed before the pod had drained")
	}
}

func (w *world) failsClosed() bool {
	return strings.Contains(w.Kubectl("get", "validatingwebhookconfiguration", "-o=jsonpath={..failurePolicy}"), "Fail")
}

func (w *world) awaitFailingClosed() {
	w.Helper()
	w.Eventually("a webhook that fails closed", func() error {
		if !w.failsClosed() {
			return errors.New("there is none")
		}
		return nil
	})
}

func TestNothingIsRefusedIfTheAPIServerCannotReachLbreg(t *testing.T) {
	w := newPodWorld(t)
	w.Stop()
	w.Kubectl("delete", "validatingwebhookconfiguration", admission.Name)
	w.Start("LBREG_ADMISSION_SERVICE=no-such-service")
	w.Eventually("a warning", func() error {
		if !strings.Contains(w.Logs(), "the API server does not reach the webhooks") {
			return errors.New("the log has none")
		}
		return nil
	})
	if w.failsClosed() {
		t.Fatal("a webhook fails closed")
	}
	w.Must(w.deleteOnce(w.Context(), "web-1", metav1.DeleteOptions{}).Error())
}

func TestWithoutLbregOnlyDeletionsOfBackendsAreRefused(t *testing.T) {
	w := newPodWorld(t)
	for n := 4; n <= 9; n++ {
		w.runBackend(n, webApp)
	}
	w.runPod(shop, "other", 1, map[string]string{"app": "other"})
	w.awaitFailingClosed()
	w.Crash()

	refused := func(name string) {
		t.Helper()
		err := w.deleteOnce(w.Context(), name, metav1.DeleteOptions{}).Error()
		w.Contains(fmt.Sprint(err), "web.shop.pod-backends.lbreg.dev", w.url+"/alive?") // The URL has no token.
	}
	refused("web-1")
	passes := func(name string, options metav1.DeleteOptions) {
		t.Helper()
		w.Must(w.deleteOnce(w.Context(), name, options).Error())
	}
	passes("other", metav1.DeleteOptions{})
	passes("web-1", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	passes("web-2", *metav1.NewDeleteOptions(0))
	w.Must(w.evict(shop, "web-3"))
	passes("web-3", metav1.DeleteOptions{}) // It is terminating.
	w.Kubectl("-n", shop, "delete", "pod", "web-4", "--wait=false",
		"--as=system:node:n1", "--as-group=system:nodes", "--as-group=system:masters")
	w.Kubectl("-n", shop, "delete", "pod", "web-5", "--wait=false",
		"--as=system:serviceaccount:kube-system:namespace-controller", "--as-group=system:masters")
	w.Must(w.Kube.CoreV1().Pods(shop).DeleteCollection(w.Context(), metav1.DeleteOptions{},
		metav1.ListOptions{FieldSelector: "metadata.name=web-6"}))
	for name, c := range map[string]corev1.PodCondition{
		"web-7": {Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue},
		"web-8": {Type: corev1.ContainersReady, Status: corev1.ConditionFalse},
	} {
		w.Kubectl("-n", shop, "patch", "pod", name, "--subresource=status",
			fmt.Sprintf(`--patch={"status":{"conditions":[{"type":%q,"status":%q}]}}`, c.Type, c.Status))
		passes(name, metav1.DeleteOptions{})
	}

	refused("web-9")
	w.Kubectl("delete", "validatingwebhookconfiguration", admission.Name)
	w.Eventually("the refusal to be lifted", func() error {
		return w.deleteOnce(w.Context(), "web-9", metav1.DeleteOptions{}).Error()
	})
}
