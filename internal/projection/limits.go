package projection

import (
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// MaxAddresses is how many addresses of each type and family a node keeps. Only the first can become a
// backend. The others help to recognise a backend that someone else added.
const MaxAddresses = 32

// addressKind is what MaxAddresses counts by, so that no kind of address can crowd out another.
type addressKind struct {
	addressType v1alpha1.AddressType
	ipv6        bool
}

func kindOf(address v1alpha1.NodeAddress) addressKind {
	return addressKind{address.Type, strings.Contains(address.Address, ":")}
}

// limitAddresses drops the addresses beyond [MaxAddresses].
func limitAddresses(all []v1alpha1.NodeAddress) (kept []v1alpha1.NodeAddress) {
	if len(all) <= MaxAddresses {
		return all
	}
	counts := map[addressKind]int{}
	for _, address := range all {
		if counts[kindOf(address)]++; counts[kindOf(address)] <= MaxAddresses {
			kept = append(kept, address)
		}
	}
	return kept
}

// AtAddressLimit reports whether [Addresses] may have left some of a node's addresses out.
func AtAddressLimit(addresses []v1alpha1.NodeAddress) bool {
	if len(addresses) < MaxAddresses {
		return false
	}
	counts := map[addressKind]int{}
	for _, address := range addresses {
		if counts[kindOf(address)]++; counts[kindOf(address)] == MaxAddresses {
			return true
		}
	}
	return false
}
