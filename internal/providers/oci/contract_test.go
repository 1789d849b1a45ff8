package oci

import (
	"net/netip"
	"testing"

	"github.com/lbreg/lbreg/provider/providertest"
	"github.com/lbreg/lbreg/test/ocisim"
)

func TestContract(t *testing.T) {
	run := func(id string, perSetETag bool) func(*testing.T) {
		return func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Fixture {
				f := newFixture(t, id)
				if perSetETag {
					f.cloud.UseETagPerSet()
				}
				f.cloud.AddSet("shared", ocisim.SetOptions{HealthPort: 10256})
				f.cloud.Add("shared",
					ocisim.Backend{Address: "10.9.0.1", Port: 8080, Weight: 7, Offline: true},
					ocisim.Backend{Address: "10.9.0.2", Port: 8080, Backup: true})
				target := func(n byte) netip.AddrPort { return netip.AddrPortFrom(node(n).Address, 80) }
				return providertest.Fixture{
					Balancer:  f.Balancer,
					EmptySet:  "web",
					SharedSet: "shared",
					Targets:   [3]netip.AddrPort{target(1), target(2), target(3)},
				}
			})
		}
	}
	t.Run("LB", run(lbID, false))
	t.Run("NLB with one ETag", run(nlbID, false))
	t.Run("NLB with an ETag per set", run(nlbID, true))
}
