package target

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// Target is a backend that a spec and the cluster call for.
type Target struct {
	Address netip.AddrPort
	Node    *event.Node
	Port    Port
	// InSet means that the node already has a backend in the set, at any port.
	InSet bool
}

// Set is a backend set as it was read, indexed by address.
type Set struct {
	provider.Set
	ByAddress map[netip.AddrPort]*provider.Backend
}

// Has reports whether the read showed a backend at the address.
func (s *Set) Has(address netip.AddrPort) bool { return s.ByAddress[address] != nil }

// Selection is what one registrar wants in one set, before any limit.
type Selection struct {
	Targets map[netip.AddrPort]*Target
	Ports   Ports
	// Skipped says why a node that matches the selector is no target.
	Skipped map[types.UID]Reason
	// ChangesAt has the times at which the selection changes without any change in the cluster.
	ChangesAt []time.Time
	// MayDrain means that a gate has yet to decide whether a node in the set may stay.
	MayDrain bool
}

// Select returns the targets for one set. The record is the registrar's ledger
// for that set. If the spec is invalid, only the ports are filled in.
func (r *Rules) Select(set *Set, record v1alpha1.SetRecord, now time.Time) Selection {
	s := Selection{
		Targets: map[netip.AddrPort]*Target{}, Skipped: map[types.UID]Reason{}, Ports: r.ports(record.Name),
	}
	if r.Invalid != nil {
		return s
	}
	leaving := nodesIn(set, record)
	newest := sync.OnceValue(func() map[netip.Addr]*event.Node { return r.newestByAddress(set.Family) })
	for _, node := range r.cluster.Nodes {
		if !r.Selects(node) {
			continue
		}
		ready := r.Readiness(node, now)
		if !ready.ChangesAt.IsZero() {
			s.ChangesAt = append(s.ChangesAt, ready.ChangesAt)
		}
		addr, noAddress := r.Address(node, set.Family)
		leftFor, inSet := leaving[node.UID]
		inSet = inSet || slices.ContainsFunc(s.Ports.Known, func(p Port) bool {
			return set.Has(netip.AddrPortFrom(addr, p.Number))
		})

		reason := cmp.Or(r.DrainReason(node), ready.MustDrain, noAddress)
		if reason.Code == "" && !node.Ready {
			reason = r.drainsWithNewer(node, newest()[addr])
		}
		switch {
		case reason.Code != "":
		case !inSet && ready.CannotJoin.Code != "":
			reason = ready.CannotJoin
		case r.StillUnready(leftFor, ready):
			reason = Reason{Code: leftFor, Message: ready.CannotJoin.Message}
		default:
			reason = s.add(node, addr, inSet)
			s.MayDrain = s.MayDrain || inSet && ready.MayDrain
		}
		if reason.Code != "" {
			s.Skipped[node.UID] = reason
		}
	}
	return s
}

// nodesIn returns the nodes that the record shows in the set, each with its reason for leaving, if it has one.
func nodesIn(set *Set, record v1alpha1.SetRecord) map[types.UID]v1alpha1.Reason {
	nodes := make(map[types.UID]v1alpha1.Reason, len(record.Backends))
	for i := range record.Backends {
		if b := &record.Backends[i]; b.Since != nil || set.Has(b.AddrPort()) {
			nodes[b.NodeUID] = cmp.Or(nodes[b.NodeUID], b.Leaving)
		}
	}
	return nodes
}

// drainsWithNewer handles a machine that rejoined under another name. Its old
// Node is NotReady and has the same address, and must not cancel the new one's drain.
func (r *Rules) drainsWithNewer(node, newest *event.Node) Reason {
	if !newest.Created.After(node.Created) || r.DrainReason(newest).Code == "" {
		return Reason{}
	}
	return Because(v1alpha1.ReasonNodeNotReady,
		"the Node is not Ready, and the newer Node %s, which has the same address, must drain", newest.Name)
}

// add makes the node a target at every port that admits it. If none does, it says why.
func (s *Selection) add(node *event.Node, addr netip.Addr, inSet bool) Reason {
	var reason Reason
	admitted := false
	for _, port := range s.Ports.Known {
		if !port.Admits(node) {
			reason = port.NoEndpoint()
			continue
		}
		admitted = true
		address := netip.AddrPortFrom(addr, port.Number)
		// Of two Nodes with one address, the newer is the machine that has it now.
		if other := s.Targets[address]; other == nil || node.Created.After(other.Node.Created) {
			s.Targets[address] = &Target{Address: address, Node: node, Port: port, InSet: inSet}
		}
	}
	if admitted {
		return Reason{}
	}
	return reason
}

// OverCapacity is the reason for a target that does not fit in its set.
var OverCapacity = Because(v1alpha1.ReasonOverCapacity,
	"the backend set is full; check spec.maxBackends and the balancer's limit")
