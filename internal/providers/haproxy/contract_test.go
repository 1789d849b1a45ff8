package haproxy_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider/providertest"
	"github.com/lbreg/lbreg/test/haproxytest"
)

func TestContract(t *testing.T) {
	for _, variant := range []string{"unix", "TLS", "slots"} {
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			slots := ""
			if variant == "slots" {
				slots = haproxytest.Slots(4, "inter 1h")
			}
			providertest.Run(t, func(t *testing.T) providertest.Fixture {
				certs, address := newCerts(t, "127.0.0.1"), unused(t)
				proxy := haproxytest.New(t, haproxytest.Options{TLS: &certs, Backends: []haproxytest.Backend{
					{Name: "empty", Lines: []string{slots}},
					{Name: "shared", Lines: []string{
						fmt.Sprintf("server static %s weight 30", address),
						fmt.Sprintf("server spare %s backup", unused(t)),
						fmt.Sprintf("server off %s disabled", unused(t)),
						slots,
					}},
				}})
				config := haproxy.Config{Address: proxy.Address}
				if variant == "TLS" {
					config = tlsConfig(proxy.TLSAddress, certs)
				}
				config.CheckInterval = neverChecked
				return providertest.Fixture{
					Balancer: connect(t, config), EmptySet: "empty", SharedSet: "shared",
					Targets: [3]netip.AddrPort{
						netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), address.Port()),
						netip.AddrPortFrom(netip.MustParseAddr("127.0.0.3"), address.Port()),
						netip.AddrPortFrom(netip.IPv6Loopback(), address.Port()),
					},
				}
			})
		})
	}
}
