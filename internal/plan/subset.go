package plan

import (
	"cmp"
	"hash/fnv"
	"maps"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
)

// chooseSubset splits the set's targets, and disturbs the set as little as it
// can. Backends that are in stay, up to maxSize. Others join up to the quota.
func chooseSubset(s *backendSet, quota, maxSize int) (chosen, rest map[netip.AddrPort]*target.Target) {
	if len(s.desired.Targets) <= quota {
		return s.desired.Targets, nil
	}
	var staying, present, preferred, absent, refused []*target.Target
	for address, t := range s.desired.Targets {
		switch {
		case s.observed.Has(address) && s.isStaying(address):
			staying = append(staying, t)
		case s.observed.Has(address):
			present = append(present, t)
		case s.wasRefused(address):
			refused = append(refused, t)
		case t.InSet || s.declared(address) != nil:
			preferred = append(preferred, t)
		default:
			absent = append(absent, t)
		}
	}

	choice := subset{salt: s.Registrar.Name, targets: map[netip.AddrPort]*target.Target{}, perZone: map[string]int{}}
	choice.fill(staying, maxSize)
	choice.fill(present, maxSize)
	choice.fill(preferred, quota)
	choice.fill(absent, quota)
	choice.fill(refused, quota)

	rest = maps.Clone(s.desired.Targets)
	for address := range choice.targets {
		delete(rest, address)
	}
	return choice.targets, rest
}

// isStaying reports whether the backend is ours, and has not begun to leave.
func (s *backendSet) isStaying(address netip.AddrPort) bool {
	record := ledger.FindBackend(s.recorded.Backends, address.String())
	return record != nil && record.Leaving == ""
}

func (s *backendSet) wasRefused(address netip.AddrPort) bool {
	record := ledger.FindBackend(s.recorded.Backends, address.String())
	return record != nil && record.Refusal != nil
}

// subset is a choice of targets that is spread over zones.
type subset struct {
	// salt makes different registrars favour different nodes.
	salt    string
	targets map[netip.AddrPort]*target.Target
	perZone map[string]int
}

// fill takes candidates until it has size of them, each from the zone with the fewest so far.
func (s *subset) fill(candidates []*target.Target, size int) {
	if len(s.targets) >= size {
		return
	}
	queues := s.rank(candidates)
	zones := slices.Sorted(maps.Keys(queues))
	for len(s.targets) < size && len(zones) > 0 {
		zone := slices.MinFunc(zones, func(a, b string) int { return s.perZone[a] - s.perZone[b] })
		next := queues[zone][0]
		s.targets[next.Address] = next.Target
		s.perZone[zone]++
		if queues[zone] = queues[zone][1:]; len(queues[zone]) == 0 {
			zones = slices.DeleteFunc(zones, func(z string) bool { return z == zone })
		}
	}
}

type ranked struct {
	*target.Target
	rank uint64
}

// rank queues each zone's candidates by a hash, which is the same in every plan.
func (s *subset) rank(candidates []*target.Target) map[string][]ranked {
	queues := map[string][]ranked{}
	for _, t := range candidates {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(t.Owner() + "/" + s.salt))
		queues[t.Node.Zone] = append(queues[t.Node.Zone], ranked{t, hash.Sum64()})
	}
	for _, queue := range queues {
		slices.SortFunc(queue, func(a, b ranked) int {
			return cmp.Or(cmp.Compare(a.rank, b.rank), a.Address.Compare(b.Address))
		})
	}
	return queues
}
