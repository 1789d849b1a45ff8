package target

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/text"
)

// Port is a source of backends whose port number is known.
type Port struct {
	Number uint16
	// Weight is 0 if the spec states none.
	Weight int
	// Cause is the id of the last event about the Service.
	Cause string
	// Created is when the Service was, or zero.
	Created time.Time
	// endpoint is what a node must serve to be a backend, or empty if any node may.
	endpoint string
	// localService names the Service if its traffic stays on the node that receives it.
	localService string
	// CheckPort is the port for health checks, with 0 for the backend's own. It is nil if the spec states none.
	CheckPort *uint16
}

// Admits reports whether the node can be a backend at this port.
func (p Port) Admits(node *event.Node) bool { return p.hasEndpoint(node) && p.leavingPod(node) == "" }

// WhyNot is the reason for a node that the port does not admit.
func (p Port) WhyNot(node *event.Node) Reason {
	if !p.hasEndpoint(node) {
		return Because(v1alpha1.ReasonNoEndpoint, "the node has no ready endpoint of %s", p.endpoint)
	}
	return Because(v1alpha1.ReasonPodLeaving, "the pod %s on the node is being evicted or deleted", p.leavingPod(node))
}

func (p Port) hasEndpoint(node *event.Node) bool {
	return p.endpoint == "" || slices.Contains(node.Endpoints, p.endpoint)
}

func (p Port) leavingPod(node *event.Node) string { return node.LeavingPod(p.localService) }

// Ports are the sources of one set.
type Ports struct {
	// Known are the ports on nodes, and Pods the Services whose pods are backends.
	Known []Port
	Pods  []PodPort
	// Unknown has an error for each source whose port could not be found.
	Unknown []error
}

// Find returns the known port with that number.
func (p Ports) Find(number uint16) (Port, bool) {
	i := slices.IndexFunc(p.Known, func(port Port) bool { return port.Number == number })
	if i < 0 {
		return Port{}, false
	}
	return p.Known[i], true
}

// FindFormer returns the node port with that number, if the spec registers the Service's pods in its place.
func (p Ports) FindFormer(number uint16) (Port, bool) {
	i := slices.IndexFunc(p.Pods, func(port PodPort) bool { return port.OnNodes.Number == number })
	if i < 0 {
		return Port{}, false
	}
	return p.Pods[i].OnNodes, true
}

// MayBeUnknown reports whether the number could belong to a source whose port is unknown.
func (p Ports) MayBeUnknown(number uint16) bool {
	_, known := p.Find(number)
	return len(p.Unknown) > 0 && !known
}

func (r *Rules) ports(set, protocol string) Ports {
	var ports Ports
	for _, source := range r.Spec.Sources() {
		if source.Set != set {
			continue
		}
		if err := ports.add(r, source, protocol); err != nil {
			ports.Unknown = append(ports.Unknown, err)
		}
	}
	return ports
}

func (p *Ports) add(r *Rules, source v1alpha1.Source, protocol string) error {
	if source.TargetsPods() {
		port, err := r.PodPort(source, protocol)
		if err == nil {
			p.Pods = append(p.Pods, port)
		}
		return err
	}
	port, err := r.Port(source, protocol)
	if err == nil {
		p.Known = append(p.Known, port)
	}
	return err
}

// Port looks up the port of a source of nodes. The protocol is the set's, or empty if that is unknown.
func (r *Rules) Port(source v1alpha1.Source, protocol string) (Port, error) {
	ref := source.Service
	if ref == nil {
		return Port{Number: uint16(source.Port), Weight: int(source.Weight)}, nil
	}
	key := ref.Key()
	service, found, err := r.servicePort(ref, protocol)
	if err != nil {
		return Port{}, err
	}
	if found.NodePort == 0 {
		return Port{}, fmt.Errorf("port %s of the Service %s has no node port: "+
			"make the Service of type NodePort, or LoadBalancer with node ports, or set targetType: Pod",
			ref.Port.String(), key)
	}
	port := Port{
		Number: uint16(found.NodePort), Weight: int(source.Weight), Cause: service.Cause, Created: service.Created,
	}
	if ptr.Deref(ref.FilterByEndpoints, service.Local) {
		port.endpoint = snapshot.EndpointKey(key, found.Name)
	}
	if service.Local {
		port.localService = key
	}
	if use := ref.UseHealthCheckNodePort; use != nil {
		port.CheckPort = new(uint16)
		if *use {
			*port.CheckPort = uint16(service.HealthCheckNodePort)
		}
	}
	return port, nil
}

func (r *Rules) servicePort(ref *v1alpha1.ServicePort, protocol string) (*event.Service, event.ServicePort, error) {
	key, service := ref.Key(), r.cluster.Service(ref.Namespace, ref.Name)
	if service == nil || service.Missing {
		return nil, event.ServicePort{}, fmt.Errorf("the Service %s does not exist: create it, or correct its name", key)
	}
	found, ok := findPort(service.Ports, ref.Port, protocol)
	if !ok {
		return nil, found, fmt.Errorf("the Service %s has no port %s%s: give the name or number of one of its ports",
			key, ref.Port.String(), text.ItHas(portNames(service.Ports)))
	}
	return service, found, nil
}

// findPort goes by the protocol where a Service has one number for several, each with its own node port.
func findPort(ports []event.ServicePort, ref intstr.IntOrString, protocol string) (event.ServicePort, bool) {
	for _, preferred := range []string{protocol, "TCP", "UDP", "SCTP"} {
		for _, port := range ports {
			if portMatches(ref, port) && cmp.Or(port.Protocol, "TCP") == preferred {
				return port, true
			}
		}
	}
	return event.ServicePort{}, false
}

func portNames(ports []event.ServicePort) (names []string) {
	for _, port := range ports {
		name := fmt.Sprint(port.Port)
		if port.Name != "" {
			name += " named " + port.Name
		}
		names = append(names, name)
	}
	return names
}

// portMatches also accepts a number in quotes. That cannot be a name, since a name must contain a letter.
func portMatches(ref intstr.IntOrString, candidate event.ServicePort) bool {
	return ref.IntValue() == int(candidate.Port) || ref.Type == intstr.String && ref.StrVal == candidate.Name
}
