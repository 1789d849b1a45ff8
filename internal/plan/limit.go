package plan

import (
	"math"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
)

// unlimited is large, yet safe to add to.
const unlimited = math.MaxInt32

// room is how many more backends the balancer and the ledger can take.
type room struct{ balancer, ledger int }

// limit cuts each set's targets down to what the set, the balancer and the
// ledger can hold. Only maxBackends takes a backend out. The other limits just
// stop additions, and the sets' shares even out as nodes come and go.
func limit(in *Input, sets []backendSet) ([]*backendSet, room) {
	capacity := ledger.Capacity(largestOwner(sets))
	free := room{balancer: unlimited, ledger: capacity}
	maxSize, ours := in.Registrar.Spec.MaxSize(), 0
	var demands []int
	for i := range sets {
		free.ledger -= len(sets[i].recorded.Backends)
		ours += sets[i].countOurs()
		demands = append(demands, min(len(sets[i].desired.Targets), maxSize))
	}

	share := fairShare(demands, capacity, capacity)
	if most := in.Observed.Limit; most > 0 {
		free.balancer = most - in.Observed.Total
		otherDemands, othersHold := loadOfOthers(in)
		unmanaged := max(0, in.Observed.Total-ours-othersHold)
		share = min(share, fairShare(slices.Concat(demands, otherDemands), most-unmanaged, most))
	}

	limited := make([]*backendSet, len(sets))
	for i, s := range sets {
		quota := min(share, maxSize)
		if most := s.observed.Limit; most > 0 {
			unmanaged := len(s.observed.Backends) - s.countOurs()
			quota = min(quota, fairShare(demands[i:i+1], most-unmanaged+s.countDeclared(), most))
		}
		s.desired.Targets, s.overLimit = chooseSubset(&s, quota, maxSize)
		limited[i] = &s
	}
	return limited, free
}

func largestOwner(sets []backendSet) (largest int) {
	for i := range sets {
		for _, t := range sets[i].desired.Targets {
			largest = max(largest, ledger.OwnerBytes(t.Node.Name, t.PodName()))
		}
		for _, b := range sets[i].recorded.Backends {
			largest = max(largest, ledger.OwnerBytes(b.Node, b.Pod))
		}
	}
	return largest
}

// countOurs counts the set's backends that the registrar owns, wants, or is about to remove.
func (s *backendSet) countOurs() int {
	if s.Registrar.Spec.Ownership == v1alpha1.Exclusive && s.active() {
		return len(s.observed.ByAddress)
	}
	ours := 0
	for address := range s.observed.ByAddress {
		if s.desired.Targets[address] != nil || ledger.FindBackend(s.recorded.Backends, address.String()) != nil {
			ours++
		}
	}
	return ours
}

// countDeclared counts the targets that need no room in the set, because its configuration declares them.
func (s *backendSet) countDeclared() (declared int) {
	for address := range s.observed.declared {
		if s.desired.Targets[address] != nil {
			declared++
		}
	}
	return declared
}

// loadOfOthers returns how many backends the other registrars want in each of their sets, and how many they hold.
func loadOfOthers(in *Input) (demands []int, registered int) {
	for i := range in.Others {
		other := &in.Others[i]
		rules := target.NewRules(&other.Spec, in.Cluster)
		if rules.Invalid != nil || other.Spec.DryRun {
			continue
		}
		for _, name := range other.namedSets() {
			record := other.setRecord(name)
			selection := rules.Select(&target.Set{}, record, in.Now)
			demands = append(demands, min(len(selection.Targets), other.Spec.MaxSize()))
			for _, backend := range record.Backends {
				if backend.Registered {
					registered++
				}
			}
		}
	}
	return demands, registered
}

// fairShare returns the most that any one demand may have of the budget. If they
// do not all fit, it leaves room for a replacement to join while a backend drains.
func fairShare(demands []int, budget, limit int) int {
	total := 0
	for _, demand := range demands {
		total += demand
	}
	if total <= budget {
		return unlimited
	}
	if budget > 2 {
		// About 3% of the limit, but at most an eighth of what unmanaged backends leave.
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
