package why

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// subject is a node's name, an IP address, or one with a port.
type subject struct {
	text string
	addr netip.Addr
	port uint16
}

func parseSubject(text string) subject {
	if full, err := netip.ParseAddrPort(text); err == nil {
		return subject{full.Addr().Unmap().String(), full.Addr().Unmap(), full.Port()}
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return subject{text: addr.Unmap().String(), addr: addr.Unmap()}
	}
	return subject{text: strings.TrimPrefix(text, "node/")}
}

// is also matches nodes that are named by their address, as OKE's are.
func (s subject) is(node, address string) bool {
	full, err := netip.ParseAddrPort(address)
	if s.port != 0 && address != "" {
		return full == netip.AddrPortFrom(s.addr, s.port)
	}
	return node == s.text || err == nil && full.Addr() == s.addr
}

func (s subject) isNode(n *event.Node) bool {
	matches := func(a v1alpha1.NodeAddress) bool { return a.Address == s.text }
	return n != nil && (n.Name == s.text || slices.ContainsFunc(n.Addresses, matches))
}
