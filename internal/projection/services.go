package projection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func (s *step) projectServices() {
	for _, key := range s.next.Scope.Services {
		after := projectService(key, Get[corev1.Service](s.caches.Services, key))
		before := s.last.Service(after.Namespace, after.Name)
		if before != nil && before.Missing == after.Missing && slices.Equal(before.Ports, after.Ports) {
			s.next.Services = append(s.next.Services, *before)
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
		for _, port := range service.Spec.Ports {
			p := event.ServicePort{Name: port.Name, Port: port.Port, NodePort: port.NodePort}
			if port.Protocol != corev1.ProtocolTCP {
				p.Protocol = string(port.Protocol)
			}
			projected.Ports = append(projected.Ports, p)
		}
	}
	return projected
}

// endpointsByNode returns, for each node, the ports that it has a ready endpoint of in any slice.
func endpointsByNode(caches Caches, services []string) map[string][]string {
	byNode := map[string][]string{}
	for _, service := range services {
		objects, _ := caches.Slices.ByIndex(byOwner, service)
		for _, object := range objects {
			slice := object.(*discoveryv1.EndpointSlice)
			for _, port := range slice.Ports {
				key := snapshot.EndpointKey(service, ptr.Deref(port.Name, ""))
				for _, endpoint := range slice.Endpoints {
					byNode[*endpoint.NodeName] = append(byNode[*endpoint.NodeName], key)
				}
			}
		}
	}
	for node, keys := range byNode {
		slices.Sort(keys)
		byNode[node] = slices.Compact(keys)
	}
	return byNode
}
