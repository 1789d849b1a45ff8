package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// observedSet is a set as read, indexed by address.
type observedSet struct {
	provider.Set
	exists    bool
	byAddress map[netip.AddrPort]*provider.Backend
	// nameless are backends that cannot be told by address, and so are never touched.
	nameless []string
}

func (s *observedSet) has(address netip.AddrPort) bool { return s.byAddress[address] != nil }

// observe indexes a set. A backend that names a machine and no address gets
// the address from the ledger, or from the node that is that machine.
func (p *planner) observe(record v1alpha1.SetRecord) *observedSet {
	set := &observedSet{byAddress: map[netip.AddrPort]*provider.Backend{}}
	i := slices.IndexFunc(p.Observed.Sets, func(s provider.Set) bool { return s.Name == record.Name })
	if i < 0 {
		return set
	}
	set.Set, set.exists = p.Observed.Sets[i], true
	machines := sync.OnceValue(func() machines { return p.machines(record, set.Family) })
	for i := range set.Backends {
		backend := &set.Backends[i]
		addr := backend.Address.Unmap()
		if !addr.IsValid() {
			addr = cmp.Or(machines().byBackendName[backend.Name], machines().byInstanceID[backend.InstanceID])
		}
		if address := netip.AddrPortFrom(addr, backend.Port); addr.IsValid() && !set.has(address) {
			set.byAddress[address] = backend
		} else {
			set.nameless = append(set.nameless, backend.Name)
		}
	}
	return set
}

// machines has the addresses of backends that show none.
type machines struct {
	byBackendName, byInstanceID map[string]netip.Addr
}

func (p *planner) machines(record v1alpha1.SetRecord, family provider.Family) machines {
	m := machines{byBackendName: map[string]netip.Addr{}, byInstanceID: map[string]netip.Addr{}}
	for _, ours := range record.Backends {
		if ours.Name != "" {
			m.byBackendName[ours.Name] = addressOf(&ours).Addr()
		}
	}
	for _, node := range p.Cluster.Nodes {
		if node.InstanceID != "" {
			m.byInstanceID[node.InstanceID], _ = p.rules.address(node, family)
		}
	}
	return m
}
