package why

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// subject is a node's name, a pod's name or UID, an address, or the balancer's own name of a backend.
type subject struct {
	text string
	addr netip.Addr
	port uint16
	// holders is set once the text is known to be a balancer's name. It has the backends that had the name last.
	holders map[backendKey]Naming
}

func parseSubject(text string) subject {
	if full, err := netip.ParseAddrPort(text); err == nil {
		return subject{text: full.Addr().Unmap().String(), addr: full.Addr().Unmap(), port: full.Port()}
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return subject{text: addr.Unmap().String(), addr: addr.Unmap()}
	}
	if pod, ok := strings.CutPrefix(text, "pod/"); ok && strings.Contains(pod, "/") {
		return subject{text: pod}
	}
	return subject{text: strings.TrimPrefix(text, "node/")}
}

// heldBy returns the subject that follows the last holder of a name in each set.
func heldBy(holders map[event.Target][]Naming) subject {
	s := subject{holders: map[backendKey]Naming{}}
	for target, all := range holders {
		holder := all[len(all)-1]
		s.holders[backendKey{target, holder.Address}] = holder
	}
	return s
}

// mention returns what is in every event that concerns the subject, so that the rest need no decoding.
func (s subject) mention() []byte {
	addresses := sets.New[string]()
	for key := range s.holders {
		addresses.Insert(parseSubject(key.address).text)
	}
	if addresses.Len() == 1 {
		return []byte(sets.List(addresses)[0])
	}
	return []byte(s.text[strings.LastIndex(s.text, "/")+1:])
}

// isName takes a backend's name alone, or after its set's, as in HAProxy's log.
func (s subject) isName(set, name string) bool { return s.text == name || s.text == set+"/"+name }

// is takes a backend, with whatever is known of its node's name and its pod's name and UID.
// It also matches nodes that are named by their address, as OKE's are.
func (s subject) is(key backendKey, owners ...string) bool {
	if s.holders != nil {
		_, holds := s.holders[key]
		return holds
	}
	full, err := netip.ParseAddrPort(key.address)
	if s.port != 0 && key.address != "" {
		return full == netip.AddrPortFrom(s.addr, s.port)
	}
	return slices.Contains(owners, s.text) || err == nil && full.Addr() == s.addr
}

func (s subject) isNode(n *event.Node) bool {
	for key := range s.holders {
		if parseSubject(key.address).isNode(n) {
			return true
		}
	}
	matches := func(a v1alpha1.NodeAddress) bool { return a.Address == s.text }
	return n != nil && (n.Name == s.text || slices.ContainsFunc(n.Addresses, matches))
}
