package projection

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/internal/snapshot"
)

// Slice is an EndpointSlice as the cache holds it.
type Slice struct {
	metav1.ObjectMeta
	// Service is the [snapshot.ServiceKey] of its Service.
	Service string
	ports   []string
	ready   []Endpoint
}

// Endpoint is a ready endpoint. It has no Pod if its slice was written by hand.
type Endpoint struct {
	Node string
	Pod  types.UID
}

func trimSlice(slice *discoveryv1.EndpointSlice) *Slice {
	trimmed := &Slice{
		ObjectMeta: identity(slice.ObjectMeta),
		Service:    snapshot.ServiceKey(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]),
	}
	for _, port := range slice.Ports {
		trimmed.ports = append(trimmed.ports, ptr.Deref(port.Name, ""))
	}
	for _, endpoint := range slice.Endpoints {
		// An absent Ready means true. With publishNotReadyAddresses it stays true while the pod terminates.
		ready := ptr.Deref(endpoint.Conditions.Ready, true) && !ptr.Deref(endpoint.Conditions.Terminating, false)
		if !ready || endpoint.NodeName == nil {
			continue
		}
		e := Endpoint{Node: *endpoint.NodeName}
		if endpoint.TargetRef != nil {
			e.Pod = endpoint.TargetRef.UID
		}
		trimmed.ready = append(trimmed.ready, e)
	}
	return trimmed
}

// ReadyEndpoints returns those of a Service. A pod is listed once for each address family.
func (c Caches) ReadyEndpoints(service string) (ready []Endpoint) {
	for _, slice := range owned[Slice](c.Slices, service) {
		ready = append(ready, slice.ready...)
	}
	return ready
}

// endpointsByNode returns, for each node, the ports that it has a ready endpoint of in any slice.
func endpointsByNode(caches Caches, services []string) map[string][]string {
	byNode := map[string][]string{}
	for _, service := range services {
		for _, slice := range owned[Slice](caches.Slices, service) {
			for _, port := range slice.ports {
				key := snapshot.EndpointKey(service, port)
				for _, endpoint := range slice.ready {
					byNode[endpoint.Node] = append(byNode[endpoint.Node], key)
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
