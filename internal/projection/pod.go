package projection

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// TrimBackend keeps what a backend and its readiness gate need of a pod, as a [cache.TransformFunc].
func TrimBackend(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	trimmed := &corev1.Pod{
		ObjectMeta: identity(pod.ObjectMeta),
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, ReadinessGates: pod.Spec.ReadinessGates},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs},
	}
	trimmed.Labels = pod.Labels
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.ContainersReady || c.Type == v1alpha1.ServingGate {
			trimmed.Status.Conditions = append(trimmed.Status.Conditions, c)
		}
	}
	// A Service finds a named port in the containers, and then in the sidecars.
	var named []corev1.ContainerPort
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if i < len(pod.Spec.Containers) || ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			named = append(named, c.Ports...)
		}
	}
	if named = slices.DeleteFunc(named, func(p corev1.ContainerPort) bool { return p.Name == "" }); len(named) > 0 {
		trimmed.Spec.Containers = []corev1.Container{{Ports: named}}
	}
	return trimmed, nil
}

// namedPorts takes a pod from [TrimBackend].
func namedPorts(pod *corev1.Pod) (ports []event.PodPort) {
	for _, c := range pod.Spec.Containers {
		for _, p := range c.Ports {
			ports = append(ports, event.PodPort{Name: p.Name, Port: p.ContainerPort, Protocol: protocolOf(p.Protocol)})
		}
	}
	return ports
}

// protocolOf is empty for TCP.
func protocolOf(protocol corev1.Protocol) string {
	if protocol == corev1.ProtocolTCP {
		return ""
	}
	return string(protocol)
}

// PodAddresses returns a pod's IP addresses in its own order.
func PodAddresses(pod *corev1.Pod) (addresses []netip.Addr) {
	for _, ip := range pod.Status.PodIPs {
		if addr, err := netip.ParseAddr(ip.IP); err == nil && addr.Zone() == "" && !addr.IsUnspecified() {
			addresses = append(addresses, addr.Unmap())
		}
	}
	return addresses
}
