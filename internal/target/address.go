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
