package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// observedSet is a set as it was read.
type observedSet struct {
	target.Set
	exists bool
	// unaddressed names the backends that cannot be told apart by address. They are never changed.
	unaddressed []string
	declared    map[netip.AddrPort]*provider.Backend
}

// observe indexes a set by address. A backend that names a machine and no
// address gets the address from the ledger, or from the node that is that machine.
func observe(in *Input, rules *target.Rules, record v1alpha1.SetRecord) *observedSet {
	i := slices.IndexFunc(in.Observed.Sets, func(s provider.Set) bool { return s.Name == record.Name })
	if i < 0 {
		return &observedSet{}
	}
	set := &observedSet{exists: true, Set: target.Set{Set: in.Observed.Sets[i]}}
	set.ByAddress = make(map[netip.AddrPort]*provider.Backend, len(set.Backends))
	set.Recorded = recordedNodes(in, record.Name)
	set.declared = make(map[netip.AddrPort]*provider.Backend, len(set.Declared))
	for i, backend := range set.Declared {
		set.declared[netip.AddrPortFrom(backend.Address.Unmap(), backend.Port)] = &set.Declared[i]
	}
	known := sync.OnceValue(func() machines { return machinesOf(in, rules, record, set.Family) })
	for i := range set.Backends {
		backend := &set.Backends[i]
		addr := backend.Address.Unmap()
		if !addr.IsValid() {
			addr = cmp.Or(known().byBackendName[backend.Name], known().byInstanceID[backend.InstanceID])
		}
		if address := netip.AddrPortFrom(addr, backend.Port); addr.IsValid() && !set.Has(address) {
			set.ByAddress[address] = backend
		} else {
			set.unaddressed = append(set.unaddressed, backend.Name)
		}
	}
	return set
}

// machines has the addresses of backends that show none.
type machines struct {
	byBackendName, byInstanceID map[string]netip.Addr
}

func machinesOf(in *Input, rules *target.Rules, record v1alpha1.SetRecord, family provider.Family) machines {
	m := machines{byBackendName: map[string]netip.Addr{}, byInstanceID: map[string]netip.Addr{}}
	for _, ours := range record.Backends {
		if ours.Name != "" {
			m.byBackendName[ours.Name] = ours.AddrPort().Addr()
		}
	}
	for _, node := range in.Cluster.Nodes {
		if node.InstanceID != "" {
			m.byInstanceID[node.InstanceID], _ = rules.Address(node, family)
		}
	}
	return m
}
