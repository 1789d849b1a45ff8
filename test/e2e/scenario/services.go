package scenario

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Services are in the default namespace, and have one port of this name.
const portName = "http"

// ServiceRef names the port of a Service that [World.AddService] makes.
func ServiceRef(name string) v1alpha1.ServicePort {
	return v1alpha1.ServicePort{Name: name, Namespace: metav1.NamespaceDefault, Port: intstr.FromString(portName)}
}

// FollowEndpoints has a registrar take the nodes with a ready endpoint of the Services.
func FollowEndpoints(services ...string) func(*Spec) {
	return func(s *Spec) {
		for _, name := range services {
			ref := ServiceRef(name)
			ref.FilterByEndpoints = new(true)
			s.Services = append(s.Services, ref)
		}
	}
}

// AddService creates a Service with one node port.
func (w *World) AddService(name string, kind corev1.ServiceType, nodePort int32) {
	w.Helper()
	_, err := w.Kube.CoreV1().Services(metav1.NamespaceDefault).Create(w.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.ServiceSpec{
			Type: kind, Ports: []corev1.ServicePort{{Name: portName, Port: 80, NodePort: nodePort}},
		},
	}, metav1.CreateOptions{})
	w.Must(err)
}

// DeleteService deletes a Service, and leaves its slices.
func (w *World) DeleteService(name string) {
	w.Helper()
	w.Must(w.Kube.CoreV1().Services(metav1.NamespaceDefault).Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// PutSlice creates or replaces one of a Service's EndpointSlices, with an endpoint on each node.
func (w *World) PutSlice(service, suffix string, ready bool, nodes ...int) {
	w.Helper()
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Name: service + "-" + suffix, Labels: map[string]string{discoveryv1.LabelServiceName: service},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new(portName), Port: new(int32(8080))}},
	}
	for i, n := range nodes {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{IP(200 + i)}, NodeName: new(Name(n)),
			Conditions: discoveryv1.EndpointConditions{Ready: &ready},
		})
	}
	slices := w.Kube.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	_, err := slices.Create(w.Context(), slice, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = slices.Update(w.Context(), slice, metav1.UpdateOptions{})
	}
	w.Must(err)
}
