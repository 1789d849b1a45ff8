package projection

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Trim keeps only what a projection can use, as a [cache.TransformFunc]. It
// saves memory, and makes two versions that differ by a heartbeat equal.
func Trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		return trimNode(o), nil
	case *corev1.Pod:
		return trimPod(o), nil
	case *corev1.Service:
		return &corev1.Service{ObjectMeta: identity(o.ObjectMeta), Spec: corev1.ServiceSpec{Ports: o.Spec.Ports}}, nil
	case *discoveryv1.EndpointSlice:
		return trimSlice(o), nil
	case *v1alpha1.NodeClean:
		trimmed := &v1alpha1.NodeClean{ObjectMeta: identity(o.ObjectMeta), Spec: o.Spec}
		trimmed.Finalizers, trimmed.Status.Phase = o.Finalizers, o.Status.Phase
		return trimmed, nil
	case *v1alpha1.LBRegistrar:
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

// gateable is the metadata that a readiness gate can read.
func gateable(meta metav1.ObjectMeta) metav1.ObjectMeta {
	trimmed := identity(meta)
	trimmed.Labels, trimmed.Annotations = meta.Labels, meta.Annotations
	return trimmed
}

func trimNode(node *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{
		ObjectMeta: gateable(node.ObjectMeta),
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID, Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status:     corev1.NodeStatus{Addresses: node.Status.Addresses},
	}
	for _, c := range node.Status.Conditions {
		trimmed.Status.Conditions = append(trimmed.Status.Conditions, corev1.NodeCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
	}
	return trimmed
}

func trimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: gateable(pod.ObjectMeta),
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase},
	}
	for _, c := range pod.Status.Conditions {
		trimmed.Status.Conditions = append(trimmed.Status.Conditions, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
	}
	return trimmed
}

// trimSlice keeps the node names of ready endpoints.
func trimSlice(slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	trimmed := &discoveryv1.EndpointSlice{ObjectMeta: identity(slice.ObjectMeta), Ports: slice.Ports}
	trimmed.Labels = map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]}
	for _, endpoint := range slice.Endpoints {
		// The API defines an absent Ready as true.
		if ready := endpoint.Conditions.Ready; endpoint.NodeName != nil && (ready == nil || *ready) {
			trimmed.Endpoints = append(trimmed.Endpoints, discoveryv1.Endpoint{NodeName: endpoint.NodeName})
		}
	}
	return trimmed
}

// SameNode reports whether two trimmed Nodes differ only as a heartbeat makes them.
func SameNode(a, b *corev1.Node) bool {
	return a.UID == b.UID && (a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && reflect.DeepEqual(a.Spec, b.Spec) &&
		slices.Equal(a.Status.Addresses, b.Status.Addresses) && slices.Equal(a.Status.Conditions, b.Status.Conditions)
}
