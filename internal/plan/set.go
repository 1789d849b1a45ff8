package plan

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// Limits on the lists that reach the status.
const (
	maxNotOurs = 20
	maxPlanned = 100
)

// setPlanner plans one backend set.
type setPlanner struct {
	*planner
	name string
	// named is false for a set that is only being emptied.
	named    bool
	observed *observedSet
	demand   demand
	rivals   rivals
	// passedOver is what the ceiling left out of the demand.
	passedOver map[netip.AddrPort]*want

	last, next v1alpha1.SetRecord
	result     Set
	// outOfRoom means that a wanted backend has to wait for another to leave.
	outOfRoom bool
	// editHeld means that a safeguard holds an edit of the spec back.
	editHeld bool
	// restored counts the backends that go back in after a reload, though not wanted.
	restored int
	// withheld is what a Write hook keeps from being written.
	withheld []event.Change
	// unproven has the backends that stay in the ledger although the read does not show them.
	unproven []string
	// conflicts has the backends that an older registrar claims, by its name.
	conflicts map[string][]string
}

func (p *planner) newSet(name string) *setPlanner {
	s := &setPlanner{planner: p, name: name, named: slices.Contains(p.Registrar.namedSets(), name), last: p.Registrar.setRecord(name)}
	s.observed = p.observe(s.last)
	s.rivals = p.rivalsIn(name, s.observed)
	s.next = v1alpha1.SetRecord{Name: name}
	s.result = Set{Name: name, Version: s.observed.Version}
	s.conflicts = map[string][]string{}
	if s.active() {
		s.demand = demandOf(p.rules, s.observed, s.last, p.Now)
	}
	for _, at := range s.demand.changesAt {
		p.recheckAt(at)
	}
	return s
}

// active reports whether nodes can join the set.
func (s *setPlanner) active() bool {
	return s.named && s.observed.exists && s.rules.invalid == nil && s.rivals.lockedBy == "" && !s.familyMismatch()
}

func (s *setPlanner) familyMismatch() bool {
	family := provider.Family(s.Registrar.Spec.IPFamily)
	return family != "" && s.observed.Family != "" && family != s.observed.Family
}

func (s *setPlanner) plan() {
	var joining []*backend
	var leaving []leaver
	backends := s.backends()
	for _, b := range backends {
		claim := s.rivals.claimant(b.address)
		yields := b.want != nil && claim != nil && claim.older
		if yields {
			s.conflicts[claim.registrar] = append(s.conflicts[claim.registrar], b.address.String())
		}
		switch {
		case b.want != nil && !yields && b.seen == nil:
			joining = append(joining, b)
		case b.want != nil && !yields:
			s.keep(b)
		case b.seen == nil && s.lostInReload(b):
			s.restore(b)
		case b.seen == nil:
			s.forget(b)
		case !b.owned && (claim != nil || s.rivals.owned[b.address]):
			// A sibling's.
		case !b.owned && !s.evictsStrangers(b):
			s.result.NotOurs = append(s.result.NotOurs, b.address.String())
		default:
			if l, soft := s.dismiss(b); soft {
				leaving = append(leaving, l)
			}
		}
	}
	adding := s.join(joining)
	guards := s.newSafeguards(backends, leaving, adding)
	for _, l := range leaving {
		if objection := guards.objection(l); objection.reason != "" {
			s.editHeld = s.editHeld || guards.holdsEdit(l, objection)
			s.hold(l.backend, l.why, objection)
		} else {
			s.drain(l)
		}
	}
	s.next.Baseline = guards.nextBaseline()
	s.finish()
}

func (s *setPlanner) change(b *backend, action v1alpha1.Action, why verdict, cause string, after *provider.Backend) {
	s.result.Changes = append(s.result.Changes, event.Change{
		Action: action, Address: b.record.Address, Node: b.record.Node, NodeUID: b.record.NodeUID,
		Reason: why.reason, Message: why.message, Cause: cause, Before: b.seen, After: after,
	})
}

// applied reports whether the spec is in effect in this set.
func (s *setPlanner) applied() bool {
	return !s.named || !s.editHeld && !s.result.hasNews() && len(s.withheld) == 0
}

func (s *setPlanner) finish() {
	slices.SortFunc(s.next.Backends, byAddress)
	s.narrowToFindRefusal()
	s.noteSkipped()
	s.result.NotOurs = append(s.result.NotOurs, s.observed.nameless...)
	s.next.Wanted = int32(len(s.demand.wants))
	s.next.NotOurs = int32(len(s.result.NotOurs))
	s.next.NotOursSample = s.result.NotOurs[:min(len(s.result.NotOurs), maxNotOurs)]
	if s.Registrar.Spec.DryRun {
		for _, change := range s.result.Changes[:min(len(s.result.Changes), maxPlanned)] {
			s.next.Planned = append(s.next.Planned, change.String())
		}
	}
	s.report()
	s.admit()
}

// noteSkipped says why selected nodes have no backend.
func (s *setPlanner) noteSkipped() {
	in := make(map[types.UID]bool, len(s.next.Backends))
	for _, b := range s.next.Backends {
		in[b.NodeUID] = true
	}
	for _, node := range s.Cluster.Nodes {
		if why, skipped := s.demand.skipped[node.UID]; skipped && !in[node.UID] {
			s.result.Skipped = append(s.result.Skipped, Note{Node: node.Name, Reason: why.reason, Message: why.message})
		}
	}
	s.result.Skipped = slices.Grow(s.result.Skipped, len(s.passedOver))
	for _, address := range slices.SortedFunc(maps.Keys(s.passedOver), netip.AddrPort.Compare) {
		if !s.observed.has(address) {
			s.result.Skipped = append(s.result.Skipped, Note{Node: s.passedOver[address].node.Name, Address: address.String(), Reason: overCapacity.reason, Message: overCapacity.message})
		}
	}
}
