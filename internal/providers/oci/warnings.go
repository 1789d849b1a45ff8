package oci

import (
	"net/netip"

	"github.com/lbreg/lbreg/provider"
)

const externalIPFix = "a Network Load Balancer takes no public IPv4 address; set spec.addressType to InternalIP"

// sharedAddressSpace is private too (RFC 6598), but netip does not count it.
var sharedAddressSpace = netip.MustParsePrefix("100.64.0.0/10")

func (b *balancer) warnings(o overview, s set) []provider.Warning {
	var warnings []provider.Warning
	if o.failed {
		// Writes go on, because a FAILED balancer may still serve, and a write may repair it.
		warnings = append(warnings, provider.Warning{
			Reason:  "BalancerFailed",
			Message: "OCI reports the balancer as FAILED, so it may not serve; check its work requests in the console",
		})
	}
	if b.externalIPOnNLB && s.family == provider.IPv4 {
		warnings = append(warnings, provider.Warning{
			Reason:  "ExternalIPUnsupported",
			Message: "nodes whose ExternalIP is public are not added: " + externalIPFix,
		})
	}
	return warnings
}

// checkAddresses refuses public ExternalIPs on a Network Load Balancer. The address
// alone does not tell, because a VCN may use a public range for its private addresses.
func (b *balancer) checkAddresses(additions []provider.Backend) error {
	for _, add := range additions {
		public := add.Address.Is4() && !add.Address.IsPrivate() && !sharedAddressSpace.Contains(add.Address)
		if b.externalIPOnNLB && public {
			return errorf(provider.Refused, "cannot add %s: %s", add.Address, externalIPFix)
		}
	}
	return nil
}
