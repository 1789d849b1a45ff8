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

// This file says who is a backend, from the raw objects and without the planner.

const (
	staleAfter     = 2 * time.Minute
	scaleDownTaint = "ToBeDeletedByClusterAutoscaler"
	poolLabel      = "pool"
)

// wish is what a registrar asks of one set.
type wish struct {
	*view
	registrar *v1alpha1.LBRegistrar
	// named is false for a set that the registrar has left, or if it is being deleted.
	named bool
	ports []uint16
	// unknown means that a Service is missing, so there may be more ports.
	unknown bool
}

func (v *view) wishOf(r *v1alpha1.LBRegistrar, p place) wish {
	w := wish{view: v, registrar: r}
	if r.DeletionTimestamp != nil || r.Spec.LoadBalancerID != p.balancer {
		return w
	}
	if len(r.Spec.Services) == 0 && string(r.Spec.BackendSetName) == p.set {
		w.named, w.ports = true, []uint16{uint16(r.Spec.Port)}
	}
	for _, ref := range r.Spec.Services {
		if string(cmp.Or(ref.BackendSetName, r.Spec.BackendSetName)) != p.set {
			continue
		}
		w.named = true
		if service := v.services[ref.Name]; service != nil {
			w.ports = append(w.ports, uint16(service.Spec.Ports[0].NodePort))
		} else {
			w.unknown = true
		}
	}
	return w
}

// admitted returns the wishes that count in a set, oldest first: an Exclusive registrar shares with nobody.
func (v *view) admitted(registrars map[string]*v1alpha1.LBRegistrar, p place) []wish {
	var all, admitted []wish
	for _, r := range sorted(registrars) {
		if w := v.wishOf(r, p); w.named {
			all = append(all, w)
		}
	}
	slices.SortStableFunc(all, func(a, b wish) int { return a.registrar.CreationTimestamp.Compare(b.registrar.CreationTimestamp.Time) })
	for i, w := range all {
		if i == 0 || !all[0].exclusive() && !w.exclusive() {
			admitted = append(admitted, w)
		}
	}
	return admitted
}

func (w wish) exclusive() bool { return w.registrar.Spec.Ownership == v1alpha1.Exclusive }

func (v *view) machine(uid types.UID) *corev1.Node {
	for _, node := range v.nodes {
		if node.UID == uid {
			return node
		}
	}
	return nil
}

func (v *view) drainRequest(node *corev1.Node) *v1alpha1.DrainRequest {
	if record := v.records[node.Name]; record != nil && record.Spec.NodeUID == node.UID {
		return record.Spec.Drain
	}
	return nil
}

// ipOf is the zero value for a node with no address.
func ipOf(node *corev1.Node) netip.Addr {
	if len(node.Status.Addresses) == 0 {
		return netip.Addr{}
	}
	return netip.MustParseAddr(node.Status.Addresses[0].Address)
}

func isReady(node *corev1.Node) bool { return node.Status.Conditions[0].Status == corev1.ConditionTrue }

// dismisses reports whether there is a soft reason for the node to leave. One
// that is not Ready shares the fate of the newest at its address.
func (w wish) dismisses(node *corev1.Node) bool {
	newest := node
	for _, other := range sorted(w.nodes) {
		if !isReady(node) && ipOf(node).IsValid() && ipOf(other) == ipOf(node) && other.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = other
		}
	}
	return w.objectsTo(node) || w.objectsTo(newest)
}

func (w wish) objectsTo(node *corev1.Node) bool {
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	selector := w.registrar.Spec.NodeSelector
	return !w.named || excluded || len(node.Spec.Taints) > 0 || w.drainRequest(node) != nil ||
		selector != nil && selector.MatchLabels[poolLabel] != node.Labels[poolLabel]
}

// backends returns the addresses that may stay, and for each whether it must also be added.
func (w wish) backends() map[string]bool {
	wanted := map[string]bool{}
	for _, node := range w.nodes {
		for _, port := range w.ports {
			if address := netip.AddrPortFrom(ipOf(node), port); address.IsValid() && !w.dismisses(node) {
				wanted[address.String()] = wanted[address.String()] || isReady(node)
			}
		}
	}
	return wanted
}

func (w wish) wants(address string) bool {
	_, wanted := w.backends()[address]
	return wanted
}

func (w wish) floor() int { return int(*cmp.Or(w.registrar.Spec.MinBackends, new(int32(1)))) }
