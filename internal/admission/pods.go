package admission

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

func running(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !kube.PodIsFinished(pod)
}

// serves does not go by Ready alone, since lbreg's own gate clears that.
func serves(pod *corev1.Pod) bool {
	return running(pod) && (kube.PodCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue ||
		kube.PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue)
}

// isStatic reports whether the pod is the kubelet's copy of a static pod. Deleting that stops nothing.
func isStatic(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func hasGate(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: v1alpha1.ServingGate})
}

// awaitsBalancer reports whether the pod's gate opens only once a balancer finds it healthy.
func awaitsBalancer(pod *corev1.Pod) bool {
	return pod.Labels[v1alpha1.GatedLabel] == v1alpha1.AwaitsBalancer
}

// waitingSince returns when a closed gate became all that keeps the pod from being ready. It is zero if it is not.
func waitingSince(pod *corev1.Pod) time.Time {
	ready := kube.PodCondition(pod, corev1.ContainersReady)
	if !hasGate(pod) || !needsOpening(pod) || ready.Status != corev1.ConditionTrue {
		return time.Time{}
	}
	// The kubelet dates its condition, and its clock may be behind.
	closed := kube.PodCondition(pod, v1alpha1.ServingGate).LastTransitionTime
	times := []time.Time{pod.CreationTimestamp.Time, ready.LastTransitionTime.Time, closed.Time}
	return slices.MaxFunc(times, time.Time.Compare)
}
