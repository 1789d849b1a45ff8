package projection

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// Trim keeps only what a projection can use, as a [cache.TransformFunc].
func Trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		return trimNode(o), nil
	case *kube.LeanNode:
		return trimNode(&o.Node), nil
	case *corev1.Pod:
		return trimPod(o), nil
	case *corev1.Service:
		return &corev1.Service{ObjectMeta: identity(o.ObjectMeta), Spec: corev1.ServiceSpec{
			Ports: o.Spec.Ports, Selector: o.Spec.Selector, PublishNotReadyAddresses: o.Spec.PublishNotReadyAddresses,
			ExternalTrafficPolicy: o.Spec.ExternalTrafficPolicy, HealthCheckNodePort: o.Spec.HealthCheckNodePort,
		}}, nil
	case *discoveryv1.EndpointSlice:
		return trimSlice(o), nil
	case *v1alpha1.NodeClean:
		trimmed := &v1alpha1.NodeClean{ObjectMeta: identity(o.ObjectMeta), Spec: o.Spec}
		trimmed.Finalizers, trimmed.Status.Phase = o.Finalizers, o.Status.Phase
		return trimmed, nil
	case *v1alpha1.LBRegistrar:
		o.ManagedFields = nil
	case *v1alpha1.LBHold:
		o.ManagedFields = nil
	}
	return object, nil
}

func identity(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: identity(pod.ObjectMeta),
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase},
	}
	trimmed.Labels, trimmed.Annotations = pod.Labels, pod.Annotations
	for _, c := range pod.Status.Conditions {
		trimmed.Status.Conditions = append(trimmed.Status.Conditions,
			corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
	}
	return trimmed
}
