package plan

import (
	"math"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// unlimited is large, yet safe to add to.
const unlimited = math.MaxInt32

// shareCapacity cuts each set's demand down to what the set, the balancer and
// the ledger can hold. Only maxBackends takes a backend out: the other limits
// just stop additions, and shares even out as nodes come and go.
func (p *planner) shareCapacity(sets []*setPlanner) {
	p.room, p.ledgerRoom = unlimited, v1alpha1.MaxLedgerBackends-p.Registrar.Elsewhere
	ours := 0
	var demands []int
	for _, s := range sets {
		p.ledgerRoom -= len(s.last.Backends)
		ours += s.ours()
		demands = append(demands, min(len(s.demand.wants), maxBackends(&p.Registrar.Spec)))
	}

	const ledgerLimit = v1alpha1.MaxLedgerBackends
	share := fairShare(demands, ledgerLimit/len(p.Registrar.Spec.BalancerIDs()), ledgerLimit)
	if limit := p.Observed.Limit; limit > 0 {
		p.room = limit - p.Observed.Total
		siblingDemands, siblingsHold := p.siblingLoad()
		foreign := max(0, p.Observed.Total-ours-siblingsHold)
		share = min(share, fairShare(append(demands, siblingDemands...), limit-foreign, limit))
	}

	for i, s := range sets {
		quota := share
		if limit := s.observed.Limit; limit > 0 {
			quota = min(quota, fairShare(demands[i:i+1], limit-(len(s.observed.Backends)-s.ours()), limit))
		}
		s.choose(quota, maxBackends(&p.Registrar.Spec))
	}
}

func maxBackends(spec *v1alpha1.LBRegistrarSpec) int {
	if spec.MaxBackends == nil {
		return unlimited
	}
	return int(*spec.MaxBackends)
}

// ours counts the set's backends that we own, want, or are about to evict.
func (s *setPlanner) ours() int {
	if s.Registrar.Spec.Ownership == v1alpha1.Exclusive && s.active() {
		return len(s.observed.byAddress)
	}
	ours := 0
	for address := range s.observed.byAddress {
		if s.demand.wants[address] != nil || findBackend(s.last.Backends, address.String()) != nil {
			ours++
		}
	}
	return ours
}

// siblingLoad returns what the siblings want in each of their sets, and how many backends they hold.
func (p *planner) siblingLoad() (demands []int, hold int) {
	for i := range p.Siblings {
		sibling := &p.Siblings[i]
		rules := newRules(&sibling.Spec, p.Cluster)
		if rules.invalid != nil || sibling.Spec.DryRun {
			continue
		}
		for _, name := range sibling.namedSets() {
			record := sibling.setRecord(name)
			demands = append(demands, min(len(demandOf(rules, &observedSet{}, record, p.Now).wants), maxBackends(&sibling.Spec)))
			for _, backend := range record.Backends {
				if backend.Registered {
					hold++
				}
			}
		}
	}
	return demands, hold
}

// fairShare returns the most that any one demand may have of the budget. If
// they do not all fit, it leaves room for a replacement to join while a backend drains.
func fairShare(demands []int, budget, limit int) int {
	total := 0
	for _, demand := range demands {
		total += demand
	}
	if total <= budget {
		return unlimited
	}
	if budget > 2 {
		budget -= max(1, min(limit, budget*4)/32)
	}
	sorted := slices.Sorted(slices.Values(demands))
	for i, demand := range sorted {
		if share := budget / (len(sorted) - i); demand > share {
			return max(share, 0)
		}
		budget -= demand
	}
	return unlimited
}
