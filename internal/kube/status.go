package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodCondition returns a pod's condition, which is blank if the pod has none of that type.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// PodIsFinished reports whether the pod has stopped for good. Its addresses are then free for others.
func PodIsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodIsReady reports whether a pod is in its Services. One that is being deleted is not.
func PodIsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// NodeIsReady reports whether the node's condition Ready is True.
func NodeIsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
