package plan

import (
	"cmp"
	"hash/fnv"
	"maps"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

var overCapacity = verdict{v1alpha1.ReasonOverCapacity, "the set is at its ceiling, and the node is not in the chosen subset"}

// choose keeps a subset of the demand, disturbing the set as little as it can:
// backends that are in stay up to the ceiling, and others join up to the quota.
func (s *setPlanner) choose(quota, ceiling int) {
	quota = min(quota, ceiling)
	if len(s.demand.wants) <= quota {
		return
	}
	var serving, present, members, others []*want
	for address, w := range s.demand.wants {
		switch {
		case s.observed.has(address) && s.serves(address):
			serving = append(serving, w)
		case s.observed.has(address):
			present = append(present, w)
		case w.member:
			members = append(members, w)
		default:
			others = append(others, w)
		}
	}

	chosen := subset{salt: s.Registrar.Name, wants: map[netip.AddrPort]*want{}, perZone: map[string]int{}}
	chosen.fill(serving, ceiling)
	chosen.fill(present, ceiling)
	chosen.fill(members, quota)
	chosen.fill(others, quota)

	s.passedOver, s.demand.wants = s.demand.wants, chosen.wants
	for address := range chosen.wants {
		delete(s.passedOver, address)
	}
}

// serves reports whether the backend is ours, and has not begun to leave.
func (s *setPlanner) serves(address netip.AddrPort) bool {
	record := findBackend(s.last.Backends, address.String())
	return record != nil && record.Leaving == ""
}

// subset is a choice of backends that is spread over zones.
type subset struct {
	// salt makes different registrars favour different nodes.
	salt    string
	wants   map[netip.AddrPort]*want
	perZone map[string]int
}

// fill takes candidates until it has size of them, each from the zone with the fewest so far.
func (s *subset) fill(candidates []*want, size int) {
	if len(s.wants) >= size {
		return
	}
	queues := s.rank(candidates)
	zones := slices.Sorted(maps.Keys(queues))
	for len(s.wants) < size && len(zones) > 0 {
		zone := slices.MinFunc(zones, func(a, b string) int { return s.perZone[a] - s.perZone[b] })
		next := queues[zone][0]
		s.wants[next.address] = next.want
		s.perZone[zone]++
		if queues[zone] = queues[zone][1:]; len(queues[zone]) == 0 {
			zones = slices.DeleteFunc(zones, func(z string) bool { return z == zone })
		}
	}
}

type ranked struct {
	*want
	rank uint64
}

// rank queues each zone's candidates by a hash, which is the same on every pass.
func (s *subset) rank(candidates []*want) map[string][]ranked {
	queues := map[string][]ranked{}
	for _, w := range candidates {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(w.node.Name + "/" + s.salt))
		queues[w.node.Zone] = append(queues[w.node.Zone], ranked{w, hash.Sum64()})
	}
	for _, queue := range queues {
		slices.SortFunc(queue, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.address.Compare(b.address)) })
	}
	return queues
}
