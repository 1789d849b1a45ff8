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
	// Pod is nil if the backend is the node's own. Otherwise Node is where the pod runs.
	Node *event.Node
	Pod  *event.Pod
	Port Port
	// InSet means that the node or pod already has a backend in the set, at any port.
	InSet bool
}

// Owner names the target's pod, or else its node.
func (t *Target) Owner() string { return cmp.Or(t.PodName(), t.Node.Name) }

// PodName is empty if the target is a node.
func (t *Target) PodName() string {
	if t.Pod == nil {
		return ""
	}
	return t.Pod.Name
}

// Cause is the id of the last event about the target's pod, or else its node.
func (t *Target) Cause() string {
	if t.Pod != nil {
		return t.Pod.Cause
	}
	return t.Node.Cause
}

// displaces reports whether the target has a better claim to its address than the other, which may be nil.
// Of two with one address, the newer has it now.
func (t *Target) displaces(other *Target) bool {
	return other == nil || t.created().After(other.created())
}

func (t *Target) created() time.Time {
	if t.Pod != nil {
		return t.Pod.Created
	}
	return t.Node.Created
}

// Set is a backend set as it was read, indexed by address.
type Set struct {
	provider.Set
	ByAddress map[netip.AddrPort]*provider.Backend
	// Recorded has the nodes that any registrar's ledger gives for the backends at each address.
	// It may be left empty if only one registrar uses the set.
	Recorded map[netip.Addr][]types.UID
}

// Has reports whether the read showed a backend at the address.
func (s *Set) Has(address netip.AddrPort) bool { return s.ByAddress[address] != nil }

// Selection is what one registrar wants in one set, before any limit.
type Selection struct {
	Targets map[netip.AddrPort]*Target
	Ports   Ports
	// Skipped says why a node that matches the selector, or a pod of one of the Services, is no target.
	Skipped map[types.UID]Reason
	// Unwanted has the backends in the set that belong to one of those, or to a node without an endpoint at that port.
	Unwanted map[netip.AddrPort]*Target
	// Duplicates names the nodes that share an address, for each address that several targets report.
	Duplicates map[netip.Addr][]string
	// ChangesAt has the times at which the selection changes without any change in the cluster.
	ChangesAt []time.Time
	// MayDrain means that a gate has yet to decide whether a node in the set may stay.
	MayDrain bool
}

// Select returns the targets for one set. The record is the registrar's ledger
// for that set. If the spec is invalid, only the ports are filled in.
func (r *Rules) Select(set *Set, record v1alpha1.SetRecord, now time.Time) Selection {
	s := newSelection(r.ports(record.Name, set.Protocol))
	if r.Invalid != nil {
		return s
	}
	members, taken := membersOf(set, record)
	// With only pods as backends, no node is skipped: none was asked for.
	if r.targetsNodesIn(record.Name) {
		r.selectNodes(&s, set, members, taken, now)
	}
	r.selectPods(&s, set, members, now)
	return s
}

// SelectAt returns the targets at the ports, whatever the spec's target type.
func (r *Rules) SelectAt(ports Ports, set *Set, record v1alpha1.SetRecord, now time.Time) Selection {
	s := newSelection(ports)
	members, taken := membersOf(set, record)
	if len(ports.Known) > 0 {
		r.selectNodes(&s, set, members, taken, now)
	}
	r.selectPods(&s, set, members, now)
	return s
}

func newSelection(ports Ports) Selection {
	return Selection{
		Targets: map[netip.AddrPort]*Target{}, Skipped: map[types.UID]Reason{}, Ports: ports,
		Unwanted: map[netip.AddrPort]*Target{}, Duplicates: map[netip.Addr][]string{},
	}
}

func (r *Rules) targetsNodesIn(set string) bool {
	return slices.ContainsFunc(r.Spec.Sources(), func(s v1alpha1.Source) bool { return s.Set == set && !s.TargetsPods() })
}

// selectNodes adds the nodes. Taken has the addresses that members have in the set.
func (r *Rules) selectNodes(
	s *Selection, set *Set, members map[types.UID]member, taken map[netip.Addr]bool, now time.Time,
) {
	newest := sync.OnceValue(func() map[netip.Addr]*event.Node { return r.newestByAddress(set.Family) })
	inSetAt := func(addr netip.Addr) bool {
		return slices.ContainsFunc(s.Ports.Known, func(p Port) bool {
			return set.Has(netip.AddrPortFrom(addr, p.Number))
		})
	}
	// unreadyAt has nodes that are not ready, at an address whose backend is another node's.
	unreadyAt := map[netip.Addr][]string{}
	for _, node := range r.cluster.Nodes {
		if !r.Selects(node) {
			continue
		}
		ready := r.Readiness(node, now)
		if !ready.ChangesAt.IsZero() {
			s.ChangesAt = append(s.ChangesAt, ready.ChangesAt)
		}
		member, inSet := members[node.UID]
		first, noAddress := r.Address(node, set.Family)
		addr := r.addressInUse(node, first, func(a netip.Addr) bool { return a == member.addr || !inSet && inSetAt(a) })
		// A node at the address of another node's backend is a new machine, and must be ready like any other.
		recorded := set.Recorded[addr]
		newMachine := (taken[addr] || len(recorded) > 0) && !slices.Contains(recorded, node.UID)
		inSet = inSet || inSetAt(addr) && !newMachine

		reason := cmp.Or(r.DrainReason(node), ready.MustDrain, noAddress)
		if reason.Code == "" && !node.Ready {
			reason = r.drainsWithNewer(node, newest()[first], now)
		}
		switch {
		case reason.Code != "":
		case !inSet && ready.CannotJoin.Code != "":
			if s.Skipped[node.UID] = ready.CannotJoin; newMachine {
				unreadyAt[addr] = append(unreadyAt[addr], node.Name)
			}
			continue // Waiting to join is no reason to drain what is at its address.
		case r.StillUnready(member.leaving, ready):
			reason = Reason{Code: member.leaving, Message: ready.CannotJoin.Message}
		default:
			reason = s.add(node, addr, inSet)
			s.MayDrain = s.MayDrain || inSet && ready.MayDrain
		}
		if reason.Code != "" {
			s.Skipped[node.UID] = reason
		}
		s.noteUnwanted(set, node, addr, reason)
	}
	s.noteDuplicates(unreadyAt)
}

func (s *Selection) noteDuplicates(unreadyAt map[netip.Addr][]string) {
	for addr, names := range unreadyAt {
		for _, port := range s.Ports.Known {
			if t := s.Targets[netip.AddrPortFrom(addr, port.Number)]; t != nil {
				s.Duplicates[addr] = slices.Concat(s.Duplicates[addr], names, []string{t.Node.Name})
			}
		}
	}
}

// member is a node or a pod that the ledger shows in the set.
type member struct {
	addr netip.Addr
	// leaving is its reason to leave, if it has one.
	leaving v1alpha1.Reason
}

// membersOf also returns the addresses that they have in the set.
func membersOf(set *Set, record v1alpha1.SetRecord) (members map[types.UID]member, addrs map[netip.Addr]bool) {
	members, addrs = make(map[types.UID]member, len(record.Backends)), make(map[netip.Addr]bool, len(record.Backends))
	for i := range record.Backends {
		b := &record.Backends[i]
		address := b.AddrPort()
		if b.NodeUID == "" || b.Since == nil && !set.Has(address) {
			continue
		}
		addrs[address.Addr()] = true
		m := members[b.OwnerUID()]
		if !m.addr.IsValid() || b.Leaving == "" {
			m.addr = address.Addr()
		}
		m.leaving = cmp.Or(m.leaving, b.Leaving)
		members[b.OwnerUID()] = m
	}
	return members, addrs
}

func (s *Selection) noteUnwanted(set *Set, node *event.Node, addr netip.Addr, skipped Reason) {
	for _, port := range s.Ports.Known {
		address := netip.AddrPortFrom(addr, port.Number)
		if unwanted := skipped.Code != "" || !port.Admits(node); !unwanted || !set.Has(address) {
			continue
		}
		if t := (&Target{Address: address, Node: node, Port: port}); t.displaces(s.Unwanted[address]) {
			s.Unwanted[address] = t
		}
	}
}

// drainsWithNewer handles a machine that rejoined under another name. Its old
// Node is NotReady and has the same address, and must not cancel the new one's drain.
func (r *Rules) drainsWithNewer(node, newest *event.Node, now time.Time) Reason {
	if !newest.Created.After(node.Created) {
		return Reason{}
	}
	if cmp.Or(r.DrainReason(newest), r.Readiness(newest, now).MustDrain).Code == "" {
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
			reason = port.WhyNot(node)
			continue
		}
		admitted = true
		address := netip.AddrPortFrom(addr, port.Number)
		other := s.Targets[address]
		if other != nil && other.Node != node {
			s.Duplicates[addr] = append(s.Duplicates[addr], other.Node.Name, node.Name)
		}
		if t := (&Target{Address: address, Node: node, Port: port, InSet: inSet}); t.displaces(other) {
			s.Targets[address] = t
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
