package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// port is a source of backends whose number is known.
type port struct {
	number uint16
	weight int
	// endpoint is what a node must serve to be a backend, or empty if any node may.
	endpoint string
	// cause is the id of the last event about the Service.
	cause string
}

func (p port) admits(node *event.Node) bool {
	return p.endpoint == "" || slices.Contains(node.Endpoints, p.endpoint)
}

// ports resolves the sources of one set. Each that cannot be resolved is unknown, and gives an error.
func (r *rules) ports(set string) (ports []port, unknown []error) {
	for _, source := range r.spec.Sources() {
		if source.Set != set {
			continue
		}
		if resolved, err := r.resolve(source); err != nil {
			unknown = append(unknown, err)
		} else {
			ports = append(ports, resolved)
		}
	}
	return ports, unknown
}

func (r *rules) resolve(source v1alpha1.Source) (port, error) {
	ref := source.Service
	if ref == nil {
		return port{number: uint16(source.Port), weight: int(source.Weight)}, nil
	}
	key := snapshot.ServiceKey(ref.Namespace, ref.Name)
	service := r.cluster.Service(ref.Namespace, ref.Name)
	if service == nil || service.Missing {
		return port{}, fmt.Errorf("the Service %s does not exist: create it, or correct its name", key)
	}
	for _, candidate := range service.Ports {
		if !portMatches(ref.Port, candidate) {
			continue
		}
		if candidate.NodePort == 0 {
			return port{}, fmt.Errorf("port %s of the Service %s has no node port: make the Service of type NodePort, or LoadBalancer with node ports", ref.Port.String(), key)
		}
		resolved := port{number: uint16(candidate.NodePort), weight: int(source.Weight), cause: service.Cause}
		if ref.FilterByEndpoints {
			resolved.endpoint = snapshot.EndpointKey(key, candidate.Name)
		}
		return resolved, nil
	}
	return port{}, fmt.Errorf("the Service %s has no port %s: give the name or number of one of its ports", key, ref.Port.String())
}

// portMatches also takes a number in quotes: a port's name must hold a letter, so it is no name.
func portMatches(ref intstr.IntOrString, candidate event.ServicePort) bool {
	return ref.IntValue() == int(candidate.Port) || ref.Type == intstr.String && ref.StrVal == candidate.Name
}
