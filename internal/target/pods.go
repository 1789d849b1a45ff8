package target

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// PodPort is a port of a Service whose pods are backends.
type PodPort struct {
	// Service is the [snapshot.ServiceKey].
	Service string
	// OnNodes is where the nodes serve the same port. Its number is 0 if they do not.
	OnNodes Port

	// shared has what is the same for every pod.
	shared Port
	spec   event.ServicePort
}

// PodPort looks up the port of a source of pods. The protocol is the set's, or empty if that is unknown.
func (r *Rules) PodPort(source v1alpha1.Source, protocol string) (PodPort, error) {
	key := source.Service.Key()
	service, found, err := r.servicePort(source.Service, protocol)
	switch {
	case err != nil:
		return PodPort{}, err
	case service.Selector == "":
		return PodPort{}, fmt.Errorf("the Service %s has no selector, so it has no pods: "+
			"give it one, or set targetType: Node", key)
	case service.PodsUnknown:
		return PodPort{}, fmt.Errorf("the pods of the Service %s cannot be seen: "+
			"if this lasts, check that lbreg may list and watch them", key)
	}
	shared := Port{Weight: int(source.Weight), Cause: service.Cause, Created: service.Created}
	onNodes, _ := r.Port(source, protocol)
	return PodPort{Service: key, OnNodes: onNodes, shared: shared, spec: found}, nil
}

// Selects reports whether the pod belongs to the port's Service.
func (p PodPort) Selects(pod *event.Pod) bool { return slices.Contains(pod.Services, p.Service) }

// of returns the port as one pod has it. Each pod has its own number for a named port.
func (p PodPort) of(pod *event.Pod) (Port, Reason) {
	port, ref := p.shared, p.spec.TargetPort
	if ref.Type == intstr.Int {
		port.Number = uint16(cmp.Or(ref.IntVal, p.spec.Port))
		return port, Reason{}
	}
	for _, candidate := range pod.Ports {
		if candidate.Name == ref.StrVal && candidate.Protocol == p.spec.Protocol {
			port.Number = uint16(candidate.Port)
			return port, Reason{}
		}
	}
	return port, Because(v1alpha1.ReasonNoPort,
		"the pod has no %s port named %q, which is the targetPort of the Service %s",
		cmp.Or(p.spec.Protocol, "TCP"), ref.StrVal, p.Service)
}

// PodDrainReason says why a pod belongs in none of the registrar's sets. The node is the pod's.
//
// A pod follows its node, except that the label which excludes nodes from balancers is not about pods. And like
// Kubernetes itself, lbreg sends nothing to the pods of a node that is not Ready.
func (r *Rules) PodDrainReason(pod *event.Pod, node *event.Node, now time.Time) Reason {
	switch {
	case pod.Terminating:
		return Because(v1alpha1.ReasonPodTerminating, "the pod is terminating")
	case pod.Hold != nil:
		return Because(v1alpha1.ReasonPodLeaving, "%s asked for the pod's %s",
			pod.Hold.Requester, strings.ToLower(string(pod.Hold.Request)))
	case node == nil:
		return Because(v1alpha1.ReasonNodeGone, "the Node %s does not exist", pod.Node)
	}
	switch why := r.DrainReason(withoutExclusion(node)); {
	case why.Code != "":
		return why
	case !pod.Ready:
		return Because(v1alpha1.ReasonPodNotReady, "the pod's containers are not ready")
	case !node.Ready && !r.Spec.Skips(v1alpha1.PhaseReady):
		return Because(v1alpha1.ReasonNodeNotReady, "the Node is not Ready")
	}
	return r.Readiness(node, now).MustDrain
}

func withoutExclusion(node *event.Node) *event.Node {
	if !node.Excluded {
		return node
	}
	included := *node
	included.Excluded = false
	return &included
}

// PodTarget returns the backend that a pod of the port's Service would be in a set of the family.
func (r *Rules) PodTarget(pod *event.Pod, source PodPort, setFamily provider.Family) (*Target, Reason) {
	port, noPort := source.of(pod)
	addr, noAddress := r.podAddress(pod, setFamily)
	if why := cmp.Or(noPort, noAddress); why.Code != "" {
		return nil, why
	}
	return &Target{
		Address: netip.AddrPortFrom(addr, port.Number), Node: r.cluster.Node(pod.Node), Pod: pod, Port: port,
	}, Reason{}
}

func (r *Rules) podAddress(pod *event.Pod, setFamily provider.Family) (netip.Addr, Reason) {
	family := cmp.Or(provider.Family(r.Spec.IPFamily), setFamily)
	for _, addr := range pod.Addresses {
		if addr.Is4() == (family != provider.IPv6) {
			return addr, Reason{}
		}
	}
	if family == "" && len(pod.Addresses) > 0 {
		return pod.Addresses[0], Reason{}
	}
	return netip.Addr{}, Because(v1alpha1.ReasonNoAddress,
		"the pod has no %s address; check ipFamily", cmp.Or(family, "IP"))
}

func (r *Rules) selectPods(s *Selection, set *Set, members map[types.UID]member, now time.Time) {
	if len(s.Ports.Pods) == 0 {
		return
	}
	for _, pod := range r.cluster.Pods {
		var reason Reason
		wanted := false
		for _, source := range s.Ports.Pods {
			if source.Selects(pod) {
				why := r.selectPod(s, set, pod, source, members, now)
				reason, wanted = cmp.Or(reason, why), wanted || why.Code == ""
			}
		}
		if !wanted && reason.Code != "" {
			s.Skipped[pod.UID] = reason
		}
	}
}

// selectPod makes the pod a target at one port, or says why it is none.
func (r *Rules) selectPod(
	s *Selection, set *Set, pod *event.Pod, source PodPort, members map[types.UID]member, now time.Time,
) Reason {
	node := r.cluster.Node(pod.Node)
	drain := r.PodDrainReason(pod, node, now)
	t, unusable := r.PodTarget(pod, source, set.Family)
	if t == nil || node == nil {
		return cmp.Or(drain, unusable)
	}
	ready := r.Readiness(node, now)
	if !ready.ChangesAt.IsZero() {
		s.ChangesAt = append(s.ChangesAt, ready.ChangesAt)
	}
	member, inSet := members[pod.UID]
	if drain.Code == "" && r.StillUnready(member.leaving, ready) {
		drain = Reason{Code: member.leaving, Message: ready.CannotJoin.Message}
	}
	switch t.InSet = inSet; {
	case drain.Code != "":
		if r.Selects(node) && set.Has(t.Address) && t.displaces(s.Unwanted[t.Address]) {
			s.Unwanted[t.Address] = t
		}
		return drain
	case !inSet && ready.CannotJoin.Code != "":
		return ready.CannotJoin
	case t.displaces(s.Targets[t.Address]):
		s.Targets[t.Address] = t
	}
	s.MayDrain = s.MayDrain || inSet && ready.MayDrain
	return Reason{}
}
