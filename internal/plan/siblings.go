package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// rivals is what the other registrars want of, and own in, one set.
type rivals struct {
	claims []claim
	// owned has the backends in their ledgers.
	owned map[netip.AddrPort]bool
	// lockedBy names the older registrar that we may not share the set with.
	lockedBy string
}

type claim struct {
	registrar string
	older     bool
	rules     *rules
	record    v1alpha1.SetRecord
	demand
}

func (c *claim) has(address netip.AddrPort) bool {
	return findBackend(c.record.Backends, address.String()) != nil
}

// mayWant also covers a spec whose ports are known, but not its nodes.
func (c *claim) mayWant(address netip.AddrPort) bool {
	_, named := c.port(address.Port())
	return c.demand.mayWant(address) || named && c.rules.invalid != nil
}

// capped reports whether it takes only a subset of what it wants.
func (c *claim) capped() bool { return len(c.wants) > maxBackends(c.rules.spec) }

// passesOver reports whether its subset is chosen, and the address is not in it.
func (c *claim) passesOver(address netip.AddrPort) bool {
	return c.capped() && !c.has(address) && len(c.record.Backends) >= maxBackends(c.rules.spec)
}

// rivalsIn admits registrars to a set oldest first. One that is Exclusive shares with nobody.
func (p *planner) rivalsIn(name string, set *observedSet) rivals {
	result := rivals{owned: map[netip.AddrPort]bool{}}
	var contenders []*Registrar
	if slices.Contains(p.Registrar.namedSets(), name) {
		contenders = append(contenders, &p.Registrar)
	}
	for i := range p.Siblings {
		sibling := &p.Siblings[i]
		for _, backend := range sibling.setRecord(name).Backends {
			result.owned[addressOf(&backend)] = true
		}
		if !sibling.Spec.DryRun && slices.Contains(sibling.namedSets(), name) {
			contenders = append(contenders, sibling)
		}
	}
	slices.SortFunc(contenders, byAge)

	for i, contender := range contenders {
		oldest := contenders[0]
		lockedOut := i > 0 && (oldest.Spec.Ownership == v1alpha1.Exclusive || contender.Spec.Ownership == v1alpha1.Exclusive)
		if contender == &p.Registrar {
			if lockedOut {
				result.lockedBy = oldest.Name
			}
			continue
		}
		if lockedOut {
			continue
		}
		c := claim{registrar: contender.Name, older: byAge(contender, &p.Registrar) < 0, rules: newRules(&contender.Spec, p.Cluster), record: contender.setRecord(name)}
		if c.rules.invalid != nil {
			c.ports, c.unknown = c.rules.ports(name)
		} else {
			c.demand = demandOf(c.rules, set, c.record, p.Now)
		}
		result.claims = append(result.claims, c)
	}
	return result
}

// claimant returns the oldest other registrar that wants the address.
func (r *rivals) claimant(address netip.AddrPort) *claim {
	for i := range r.claims {
		if r.claims[i].wants[address] != nil {
			return &r.claims[i]
		}
	}
	return nil
}

// heir returns a registrar that wants a backend which we do not, or that may
// want it once its Service is back or its spec is fixed.
func (s *setPlanner) heir(b *backend) *claim {
	for i := range s.rivals.claims {
		if claim := &s.rivals.claims[i]; claim.wants[b.address] != nil && !claim.passesOver(b.address) {
			return claim
		}
	}
	if node := s.Cluster.Machine(b.record.Node, b.record.NodeUID); node != nil && hasAddress(node, b.address.Addr()) {
		for _, claim := range s.rivals.claims {
			if claim.mayWant(b.address) && claim.rules.dismissal(node).reason == "" {
				return &claim
			}
		}
	}
	return nil
}

// handOver lets go of a backend only once its heir's ledger lists it, or a node
// deleted in between would leak. A registrar that is itself being deleted waits
// only for an heir that has yet to choose its subset.
func (s *setPlanner) handOver(b *backend, heir *claim) {
	// Only an heir that is sure to want it counts, or two that may would each let go for the other.
	inherited := s.rivals.owned[b.address] && heir.wants[b.address] != nil || s.Registrar.Deleting && !heir.capped()
	if inherited && !b.drainIsOurs() && !b.inDoubt() {
		return
	}
	why := verdict{cmp.Or(b.record.Leaving, v1alpha1.ReasonNotSelected), "it is no longer this registrar's"}
	s.markLeaving(b, why, "")
	s.hold(b, why, because(v1alpha1.ReasonHandingOver, "the registrar %q is to take it over", heir.registrar))
}
