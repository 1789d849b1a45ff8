package projection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func (s *step) projectServices(services []event.Service) {
	for _, after := range services {
		key := snapshot.ServiceKey(after.Namespace, after.Name)
		before := s.last.Service(after.Namespace, after.Name)
		if before != nil && sameService(before, &after) {
			after.Cause = before.Cause
			s.next.Services = append(s.next.Services, after)
			continue
		}
		after.Cause = event.NewID()
		change := event.ServiceChange{Before: before, After: &after}
		s.next.Services = append(s.next.Services, after)
		s.Services = append(s.Services, change)
		announce(s, after.Cause, event.ServiceChanged, key, change)
	}
}

func projectService(key string, service *corev1.Service) event.Service {
	projected := event.Service{Missing: service == nil}
	projected.Namespace, projected.Name, _ = cache.SplitMetaNamespaceKey(key)
	if service != nil {
		projected.Created = service.CreationTimestamp.UTC()
		projected.Local, projected.HealthCheckNodePort = IsLocal(service), service.Spec.HealthCheckNodePort
		for _, port := range service.Spec.Ports {
			projected.Ports = append(projected.Ports, event.ServicePort{
				Name: port.Name, Port: port.Port, NodePort: port.NodePort, Protocol: protocolOf(port.Protocol),
			})
		}
	}
	return projected
}

// addPodFacts adds what is needed to register a Service's pods.
func addPodFacts(projected *event.Service, service *corev1.Service, caches Caches) {
	projected.Selector = selectorOf(service).Labels
	projected.PodsUnknown = projected.Selector != "" && caches.PodsOf(service) == nil
	for i, port := range service.Spec.Ports {
		projected.Ports[i].TargetPort = port.TargetPort
	}
}

func sameService(a, b *event.Service) bool {
	return a.Missing == b.Missing && a.Local == b.Local && a.HealthCheckNodePort == b.HealthCheckNodePort &&
		a.Selector == b.Selector && a.PodsUnknown == b.PodsUnknown && slices.Equal(a.Ports, b.Ports)
}

// IsLocal reports whether traffic to a node port goes only to pods on that node.
func IsLocal(service *corev1.Service) bool {
	return service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// readServices returns the Services of a scope, and the scope with the endpoints of those that are [IsLocal].
func readServices(scope snapshot.Scope, caches Caches) ([]event.Service, snapshot.Scope) {
	var services []event.Service
	for _, key := range scope.Services {
		object := Get[corev1.Service](caches.Services, key)
		service := projectService(key, object)
		if object != nil && slices.Contains(scope.Pods, key) {
			addPodFacts(&service, object, caches)
		}
		if services = append(services, service); service.Local {
			scope.Endpoints = append(scope.Endpoints, key)
		}
	}
	slices.Sort(scope.Endpoints)
	scope.Endpoints = slices.Compact(scope.Endpoints)
	return services, scope
}
