package oci

import (
	"net/netip"
	"testing"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

func (f *fixture) wantWarnings(want ...string) {
	f.Helper()
	var got []string
	for _, warning := range f.web().Warnings {
		got = append(got, warning.Reason)
	}
	equal(f, "warnings", got, want)
}

func TestFailedBalancerIsReportedAndStillWritten(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.SetFailed(true)
		f.wantWarnings("BalancerFailed")
		f.apply(f.adding(node(1)))
		f.wantEndpoints("10.0.0.1:80")
		f.cloud.SetFailed(false)
		f.wantWarnings()
	})
}

func TestPublicExternalIPIsRefusedOnlyOnAnNLB(t *testing.T) {
	public := provider.Backend{Address: netip.MustParseAddr("203.0.113.1"), Port: 80, Weight: 1}
	withExternalIP := func(id string) *fixture {
		f := newFixture(t, id)
		f.config.ExternalIP = true
		f.Balancer = mustNew(t, f.config)
		return f
	}

	f := withExternalIP(nlbID)
	f.wantWarnings("ExternalIPUnsupported")
	wantError(t, f.tryWrite(f.adding(public)), provider.Refused, "203.0.113.1", "spec.addressType")
	equal(t, "writes", f.cloud.Count(ocisim.PutSet), 0)
	f.apply(f.adding(node(1)))

	for _, f := range []*fixture{withExternalIP(lbID), newFixture(t, nlbID)} {
		f.wantWarnings()
		f.apply(f.adding(public))
	}
}
