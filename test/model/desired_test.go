package model

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// This file says who is a backend. It follows the docs, reads the raw objects, and uses none of the planner's code.

const (
	staleAfter     = 2 * time.Minute
	scaleDownTaint = "ToBeDeletedByClusterAutoscaler"
	poolLabel      = "pool"
	// gateLabel is what the one gate reads. Its values are ready, pending and failed.
	gateLabel          = "cache"
	warm, cold, broken = "warm", "cold", "broken"
)

// gateHistory is what the bridge has seen of a node's gate label.
type gateHistory struct {
	value string
	since time.Time
	// failed means that an earlier value was broken for at least stabilizeFor.
	failed bool
}

// desired is what a registrar asks of one set.
type desired struct {
	*view
	registrar *v1alpha1.LBRegistrar
	// named is false for a set that the registrar has left, or if it is being deleted.
	named bool
	ports []uint16
	// podApps has the label that each Service whose pods are backends selects.
	podApps []string
	// formerPorts has the node ports of those Services.
	formerPorts []uint16
	// formerApps has the label that each Service at its node port selects.
	formerApps []string
	// unknown means that a Service is missing, so there may be more ports.
	unknown bool
}

func (v *view) desiredBy(r *v1alpha1.LBRegistrar, p place) desired {
	d := desired{view: v, registrar: r}
	if r.DeletionTimestamp != nil || r.Spec.LoadBalancerID != p.balancer {
		return d
	}
	if len(r.Spec.Services) == 0 && string(r.Spec.BackendSetName) == p.set {
		d.named, d.ports = true, []uint16{uint16(r.Spec.Port)}
	}
	for _, ref := range r.Spec.Services {
		if string(cmp.Or(ref.BackendSetName, r.Spec.BackendSetName)) != p.set {
			continue
		}
		d.named = true
		if service := v.services[ref.Name]; service != nil && ref.TargetType == v1alpha1.TargetPod {
			d.podApps = append(d.podApps, service.Spec.Selector[appLabel])
			d.formerPorts = append(d.formerPorts, uint16(service.Spec.Ports[0].NodePort))
		} else if service != nil {
			d.ports = append(d.ports, uint16(service.Spec.Ports[0].NodePort))
			d.formerApps = append(d.formerApps, service.Spec.Selector[appLabel])
		} else {
			d.unknown = true
		}
	}
	return d
}

// admitted returns the registrars that may use a set, oldest first. An Exclusive one shares with no other.
func (v *view) admitted(registrars map[string]*v1alpha1.LBRegistrar, p place) []desired {
	var all, admitted []desired
	for _, r := range sorted(registrars) {
		if d := v.desiredBy(r, p); d.named {
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b desired) int {
		return a.registrar.CreationTimestamp.Compare(b.registrar.CreationTimestamp.Time)
	})
	for i, d := range all {
		if i == 0 || !all[0].exclusive() && !d.exclusive() {
			admitted = append(admitted, d)
		}
	}
	return admitted
}

func (d desired) isAmong(users []desired) bool {
	return slices.ContainsFunc(users, func(user desired) bool { return user.registrar.UID == d.registrar.UID })
}

func (d desired) exclusive() bool { return d.registrar.Spec.Ownership == v1alpha1.Exclusive }
func (d desired) gated() bool     { return len(d.registrar.Spec.ReadinessGates) > 0 }

func (d desired) minBackends() int { return int(*cmp.Or(d.registrar.Spec.MinBackends, new(int32(1)))) }
func (d desired) maxBackends() int {
	return int(*cmp.Or(d.registrar.Spec.MaxBackends, new(int32(512))))
}

func (v *view) node(uid types.UID) *corev1.Node {
	for _, node := range v.nodes {
		if node.UID == uid {
			return node
		}
	}
	return nil
}

// drainRequest is nil if there is none, or if the node is.
func (v *view) drainRequest(node *corev1.Node) *v1alpha1.DrainRequest {
	if node == nil {
		return nil
	}
	if record := v.records[node.Name]; record != nil && record.Spec.NodeUID == node.UID {
		return record.Spec.Drain
	}
	return nil
}

func (v *view) forced(node *corev1.Node) bool {
	request := v.drainRequest(node)
	return request != nil && request.Force
}

func (v *view) keptRegistered(node *corev1.Node) bool {
	request := v.drainRequest(node)
	return request != nil && request.KeepRegistered
}

// ipOf is the zero value for a node with no address.
func ipOf(node *corev1.Node) netip.Addr {
	if len(node.Status.Addresses) == 0 {
		return netip.Addr{}
	}
	return netip.MustParseAddr(node.Status.Addresses[0].Address)
}

// movedFrom reports whether the node now has another address.
func movedFrom(node *corev1.Node, ip netip.Addr) bool {
	return ipOf(node).IsValid() && ipOf(node) != ip
}

func isReady(node *corev1.Node) bool { return node.Status.Conditions[0].Status == corev1.ConditionTrue }

func (d desired) selects(node *corev1.Node) bool {
	selector := d.registrar.Spec.NodeSelector
	return d.named && (selector == nil || selector.MatchLabels[poolLabel] == node.Labels[poolLabel])
}

func (d desired) hasDrainReason(node *corev1.Node) bool {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	return !d.selects(node) || excluded || len(node.Spec.Taints) > 0 || d.drainRequest(node) != nil
}

// gateShows reports whether the node's gate label has had the value for at least stabilizeFor.
func (v *view) gateShows(node *corev1.Node, value string) bool {
	gate := v.gates[node.UID]
	return gate.value == value && v.world.now.Sub(gate.since) >= v.world.StabilizeFor
}

// follows returns the node whose reasons to drain also apply to this one. A node that is not Ready follows the
// newest at its address, which may be the same machine under another name.
func (v *view) follows(node *corev1.Node) *corev1.Node {
	newest := node
	for _, other := range sorted(v.nodes) {
		sameAddress := ipOf(node).IsValid() && ipOf(other) == ipOf(node)
		if !isReady(node) && sameAddress && other.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = other
		}
	}
	return newest
}

func (d desired) drains(node *corev1.Node) bool {
	return d.hasDrainReason(node) || d.hasDrainReason(d.follows(node))
}

func (d desired) failsGate(node *corev1.Node) bool {
	return d.gated() && (d.gateShows(node, broken) || d.gateShows(d.follows(node), broken))
}

func (d desired) mustLeave(node *corev1.Node) bool { return d.drains(node) || d.failsGate(node) }

// mayLeave adds the nodes that once failed the gate: they go on draining until they could join as new ones.
// lbreg's clock for stabilizeFor starts again when NATS is wiped, so the model cannot tell when that is.
func (d desired) mayLeave(node *corev1.Node) bool {
	failedOnce := d.gates[node.UID].failed || d.gateShows(node, broken)
	return d.mustLeave(node) || failedOnce && (!d.canJoin(node) || d.waitsToStabilize())
}

func (d desired) waitsToStabilize() bool { return d.gated() && d.world.StabilizeFor > 0 }

// canJoin reports whether the node may be added to a set that it is not in yet.
func (d desired) canJoin(node *corev1.Node) bool {
	return !d.mustLeave(node) && isReady(node) && (!d.gated() || d.gateShows(node, warm))
}

// addresses returns the backends of the nodes that match.
func (d desired) addresses(matches func(*corev1.Node) bool) (all []string) {
	for _, node := range d.nodes {
		if ipOf(node).IsValid() && matches(node) {
			for _, port := range d.ports {
				all = append(all, netip.AddrPortFrom(ipOf(node), port).String())
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// needed returns the backends that must be added, if there is room.
func (d desired) needed() []string { return d.addresses(d.canJoin) }

// keeps reports whether a backend that is in the set for the given node must stay, up to maxBackends. Another node
// at that address is a new machine, which has to be ready first.
func (d desired) keeps(address string, recorded types.UID) bool {
	return slices.Contains(d.addresses(func(node *corev1.Node) bool {
		return !d.mayLeave(node) && (node.UID == recorded || d.canJoin(node) && !d.waitsToStabilize())
	}), address)
}

// allowed returns the backends that may stay. lbreg may not have seen a broken gate as stable yet.
func (d desired) allowed() []string {
	return d.addresses(func(node *corev1.Node) bool {
		return !d.drains(node) && (d.waitsToStabilize() || !d.failsGate(node))
	})
}

// overMax reports whether the registrar has to choose a subset.
func (d desired) overMax() bool { return len(d.allowed())+len(d.wantedPods()) > d.maxBackends() }
