package target

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// Address returns the node's first address of the right type and family, or why it has none.
func (r *Rules) Address(node *event.Node, setFamily provider.Family) (netip.Addr, Reason) {
	kind := cmp.Or(r.Spec.AddressType, v1alpha1.InternalIP)
	family := cmp.Or(provider.Family(r.Spec.IPFamily), setFamily)
	var fallback netip.Addr
	for _, candidate := range node.Addresses {
		addr, err := netip.ParseAddr(candidate.Address)
		switch {
		case err != nil || candidate.Type != kind:
		case addr.Is4() == (family != provider.IPv6):
			return addr, Reason{}
		case family == "" && !fallback.IsValid():
			fallback = addr
		}
	}
	if fallback.IsValid() {
		return fallback, Reason{}
	}
	return netip.Addr{}, Because(v1alpha1.ReasonNoAddress,
		"the Node has no %s %s address; check addressType and ipFamily", cmp.Or(family, "IP"), kind)
}

// addressInUse returns the first of the node's addresses that is in use and would
// serve as well as its first one, or else that first one. A Node that only lists
// its addresses in another order then causes no write.
func (r *Rules) addressInUse(node *event.Node, first netip.Addr, inUse func(netip.Addr) bool) netip.Addr {
	if len(node.Addresses) == 1 {
		return first
	}
	for _, candidate := range node.Addresses {
		addr, err := netip.ParseAddr(candidate.Address)
		sameKind := candidate.Type == cmp.Or(r.Spec.AddressType, v1alpha1.InternalIP) && addr.Is4() == first.Is4()
		if err == nil && sameKind && inUse(addr) {
			return addr
		}
	}
	return first
}

// HasAddress reports whether the node lists the address, of any type.
func HasAddress(node *event.Node, addr netip.Addr) bool {
	return slices.ContainsFunc(node.Addresses, func(a v1alpha1.NodeAddress) bool {
		parsed, err := netip.ParseAddr(a.Address)
		return err == nil && parsed == addr
	})
}

func (r *Rules) newestByAddress(family provider.Family) map[netip.Addr]*event.Node {
	newest := map[netip.Addr]*event.Node{}
	for _, node := range r.cluster.Nodes {
		if addr, _ := r.Address(node, family); newest[addr] == nil || node.Created.After(newest[addr].Created) {
			newest[addr] = node
		}
	}
	return newest
}
