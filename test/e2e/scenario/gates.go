package scenario

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

// Gates is about phases and readiness gates.
var Gates = []Scenario{
	nodeWalksThroughThePhases,
	nodeGateAdmitsHoldsAndDrains,
	gateValueMustLast,
	podGateWaitsForAReadyPod,
	nodeThatMakesNoProgressStalls,
	skippedPhasesHoldNothingUp,
}

func cache(state string) sandbox.NodeOption { return sandbox.WithLabel("cache", state) }

func cacheGate(s *Spec) {
	s.ReadinessGates = []v1alpha1.ReadinessGate{{
		Name: "cache", JSONPath: "{.metadata.labels.cache}", Ready: []string{"warm"},
		Pending: []string{"cold"}, Failed: []string{"broken"},
	}}
}

// IngressGate waits for a Ready pod from [World.PutIngressPod].
func IngressGate(s *Spec) {
	s.ReadinessGates = []v1alpha1.ReadinessGate{{
		Name: "ingress", JSONPath: `{.status.conditions[?(@.type=="Ready")].status}`, Ready: []string{"True"},
		Pod: &v1alpha1.PodSelector{
			Namespace: metav1.NamespaceDefault,
			Selector:  metav1.LabelSelector{MatchLabels: map[string]string{"app": "ingress"}},
		},
	}}
}

// PutIngressPod creates the node's pod if need be, and sets its Ready condition.
func (w *World) PutIngressPod(n int, ready corev1.ConditionStatus) {
	w.Helper()
	pods := w.Kube.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := kube.Find(w.Context(), pods.Get, Name(n))
	if w.Must(err); pod == nil {
		pod, err = pods.Create(w.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: Name(n), Labels: map[string]string{"app": "ingress"}},
			Spec: corev1.PodSpec{
				NodeName: Name(n), Containers: []corev1.Container{{Name: "proxy", Image: "proxy"}},
			},
		}, metav1.CreateOptions{})
		w.Must(err)
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	_, err = pods.UpdateStatus(w.Context(), pod, metav1.UpdateOptions{})
	w.Must(err)
}

func nodeWalksThroughThePhases(w *World) {
	w.Serve(1, DrainFor(time.Hour))
	w.LB.SetAddressHealth(IP(2), ocisim.Critical)
	w.AddNode(2, sandbox.NotReady())
	w.AwaitPhase(2, v1alpha1.PhaseSelected)

	finish := w.LB.HoldWork()
	w.EditNode(2, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionTrue })
	w.AwaitPhase(2, v1alpha1.PhaseReady)
	finish()
	w.AwaitPhase(2, v1alpha1.PhaseRegistered)
	w.AwaitNodeCondition(2, "Ready=False Unhealthy", "fails the health check")
	w.LB.SetAddressHealth(IP(2), ocisim.OK)
	w.AwaitPhase(2, v1alpha1.PhaseHealthy)

	w.EditNode(2, sandbox.WithLabel(corev1.LabelNodeExcludeBalancers, "karpenter"))
	w.AwaitPhase(2, v1alpha1.PhaseDraining)
	finish = w.LB.HoldWork()
	w.Edit(Web, DrainFor(time.Millisecond))
	w.AwaitPhase(2, v1alpha1.PhaseDeregistering)
	finish()
	w.AwaitPhase(2, v1alpha1.PhaseClean)
	w.Must(holds(w.LB, Web, At(Port, 1)))
}

func nodeGateAdmitsHoldsAndDrains(w *World) {
	w.AddNode(2, cache("warm"))
	w.Serve(1, cacheGate)
	w.AwaitNodeCondition(1, "Ready=False GatePending", `gate "cache" saw no value`)
	w.Must(holds(w.LB, Web, At(Port, 2)))

	w.EditNode(1, cache("warm"))
	w.AwaitNodeCondition(1, "Ready=True Serving")
	w.NoWrite(Web, func() {
		w.EditNode(1, cache("cold"))
		w.AwaitRecord(1, stepIs(v1alpha1.PhaseReady, v1alpha1.StepWaiting))
	})
	w.EditNode(1, cache("broken"))
	w.AwaitNodes(2)
	w.AwaitNodeCondition(1, "Ready=False GateFailed", `"broken"`)
}

func gateValueMustLast(w *World) {
	stabilizeFor := func(d time.Duration) func(*Spec) {
		return func(s *Spec) { s.ReadinessGates[0].StabilizeFor = &metav1.Duration{Duration: d} }
	}
	w.Serve(1, cacheGate, stabilizeFor(time.Hour))
	w.NoWrite(Web, func() {
		w.EditNode(1, cache("warm"))
		w.AwaitNodeCondition(1, "Ready=False Stabilizing", "must last 1h")
		w.EditNode(1, cache("cold"))
		w.AwaitNodeCondition(1, "Ready=False GatePending")
		w.Edit(Web, stabilizeFor(time.Second))
	})

	warmed := time.Now()
	w.EditNode(1, cache("warm"))
	if waited := w.AwaitWrites(w.LB, 1)[0].Accepted.Sub(warmed); waited < time.Second {
		w.Errorf("it joined after %s: the time did not start afresh", waited)
	}
	w.AwaitNodeCondition(1, "Ready=True Serving")
}

func podGateWaitsForAReadyPod(w *World) {
	w.PutIngressPod(1, corev1.ConditionTrue)
	w.PutIngressPod(2, corev1.ConditionFalse)
	w.Serve(3, IngressGate, func(s *Spec) { s.Drain.OnNotReady = true })
	w.AwaitNodes(1)
	w.AwaitNodeCondition(2, "Ready=False GatePending", `gate "ingress" saw "False"`)
	w.AwaitNodeCondition(3, "Ready=False GatePending", "no value")

	w.PutIngressPod(2, corev1.ConditionTrue)
	w.AwaitNodes(1, 2)
	// With no kubelet the pod stays, terminating and still Ready.
	w.Kubectl("delete", "pod", Name(1), "--wait=false")
	w.AwaitNodes(2)
}

func nodeThatMakesNoProgressStalls(w *World) {
	w.AddNode(1, cache("lukewarm"))
	w.Serve(0, cacheGate, func(s *Spec) { s.StalledAfter = &metav1.Duration{Duration: 2 * time.Second} })
	w.AwaitNodeCondition(1, "Stalled=True GatePending", "not Ready after 2s", `gate "cache" saw "lukewarm"`)
	w.AwaitEvent(Name(1), "Warning GatePending", "lukewarm")

	w.EditNode(1, cache("warm"))
	if record := w.AwaitNodeCondition(1, "Ready=True Serving"); meta.FindStatusCondition(record.Status.Conditions,
		v1alpha1.StalledCondition) != nil {
		w.Error("it serves, and is still Stalled")
	}
}

func skippedPhasesHoldNothingUp(w *World) {
	w.LB.SetPortHealth(Port, ocisim.Critical)
	w.AddNode(2, sandbox.NotReady(), cache("broken"))
	w.Serve(1, cacheGate, func(s *Spec) { s.SkipPhases = []v1alpha1.Phase{v1alpha1.PhaseReady, v1alpha1.PhaseHealthy} })
	w.AwaitNodes(1, 2)
	w.AwaitNodeCondition(2, "Ready=True Serving")
	w.AwaitRecord(2, stepIs(v1alpha1.PhaseReady, v1alpha1.StepSkipped))
	w.AwaitRecord(2, stepIs(v1alpha1.PhaseHealthy, v1alpha1.StepSkipped))

	w.EditNode(1, ScaleDown)
	w.AwaitNodes(2)
}

func stepIs(phase v1alpha1.Phase, state v1alpha1.StepState) func(*v1alpha1.NodeClean) error {
	return func(record *v1alpha1.NodeClean) error {
		for _, progress := range record.Status.Registrars {
			if slices.ContainsFunc(progress.Steps, func(s v1alpha1.Step) bool {
				return s.Phase == phase && s.State == state
			}) {
				return nil
			}
		}
		return fmt.Errorf("%s is not %s: %+v", phase, state, record.Status.Registrars)
	}
}
