package oci

import (
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

const (
	healthy = provider.Healthy
	unknown = provider.HealthUnknown
)

func (f *fixture) wantHealth(when string, want ...provider.Health) {
	f.Helper()
	var got []provider.Health
	for _, backend := range f.web().Backends {
		got = append(got, backend.Health)
	}
	equal(f, "health "+when, got, want)
}

// swapUnderStaleHealth leaves node 1 and a new backend in the set, while OCI's report is of nodes 1 and 2.
func (f *fixture) swapUnderStaleHealth(added provider.Backend) (refresh func()) {
	f.Helper()
	f.cloud.Add("web", unmanaged(1), unmanaged(2))
	f.wantHealth("at first", healthy, healthy)
	refresh = f.cloud.FreezeHealth()
	f.sim.AdvanceClock(time.Minute)
	f.apply(f.stamp(provider.Write{Remove: f.web().Backends[1:]}))
	f.apply(f.adding(added))
	return refresh
}

func TestNewBackendIsNotHealthyOnAStaleReport(t *testing.T) {
	for name, added := range map[string]byte{"new address": 3, "address that was just removed": 2} {
		t.Run(name, func(t *testing.T) {
			onBothAPIs(t, func(f *fixture) {
				refresh := f.swapUnderStaleHealth(node(added))
				f.wantHealth("while stale", healthy, unknown)

				f.Balancer = mustNew(f.T, f.config)
				f.wantHealth("after a restart", unknown, unknown)

				refresh()
				f.wantHealth("after OCI's refresh", healthy, healthy)
			})
		})
	}
}

func TestBackendAddedByHandIsNotHealthyOnAStaleReport(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1))
		f.wantHealth("at first", healthy)
		f.cloud.FreezeHealth()
		f.sim.AdvanceClock(time.Minute)
		f.cloud.Remove("web", "10.0.0.1:80")
		f.cloud.Add("web", unmanaged(2))
		f.wantHealth("while stale", unknown)
	})
}

func TestJoinsCostOneMoreCallHoweverManyTheyAre(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.apply(f.adding(node(1), node(2), node(3)))
		f.wantHealth("after the join", healthy, healthy, healthy)
		f.apply(f.stamp(provider.Write{Remove: f.web().Backends[2:]}))
		f.wantHealth("after a removal", healthy, healthy)

		f.sim.AdvanceClock(maxHealthAge + time.Second)
		f.Balancer = mustNew(f.T, f.config)
		f.wantHealth("after a later restart", healthy, healthy)
		equal(f, "calls for one backend's checks", f.cloud.Count(ocisim.GetChecks), 1)
	})
}

func TestNewIPv6BackendBecomesHealthy(t *testing.T) {
	f := newFixture(t, nlbID)
	f.cloud.AddSet("web", ocisim.SetOptions{IPv6: true})
	f.apply(f.adding(provider.Backend{Address: netip.MustParseAddr("2001:db8::1"), Port: 80, Weight: 1}))
	f.wantHealth("after the join", healthy)
}

func TestBackendNameNeverChangesThePathOfACall(t *testing.T) {
	f := newFixture(t, nlbID)
	f.wantHealth("at first")
	f.cloud.Add("web", ocisim.Backend{Name: "../..", Address: "10.0.0.1", Port: 80})
	f.cloud.SetPortHealth(80, ocisim.Critical)
	f.wantHealth("at once", unknown)
	f.sim.AdvanceClock(maxHealthAge + time.Second)
	f.wantHealth("once any report must cover it", provider.Unhealthy)
	equal(t, "other calls", f.sim.Count(ocisim.Unsupported)+f.sim.Count(ocisim.GetChecks), 0)
}

func TestHealthDetailsAreReadAFewAtATime(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1), unmanaged(2), unmanaged(3), unmanaged(4))
		f.cloud.SetPortHealth(80, ocisim.Critical)
		for _, want := range []int{maxDetailCalls, 4, 4} {
			f.web()
			equal(f, "calls", f.cloud.Count(ocisim.GetChecks), want)
		}
		equal(f, "detail", f.web().Backends[3].HealthDetail, "CONNECT_FAILED")

		f.cloud.SetPortHealth(80, ocisim.Warning)
		f.sim.AdvanceClock(healthRefresh)
		equal(f, "detail after OCI's refresh", f.web().Backends[0].HealthDetail, "TIMED_OUT")
	})
}

func TestFailedHealthCallIsReported(t *testing.T) {
	for _, tt := range []struct {
		kind   ocisim.Kind
		status int
		code   provider.Code
		says   string
	}{
		{ocisim.GetHealth, http.StatusTooManyRequests, provider.Throttled, "429"},
		{ocisim.GetHealth, http.StatusInternalServerError, provider.Unavailable, "500"},
		{ocisim.GetHealth, http.StatusNotFound, provider.NotFound, "IAM policy"},
		{ocisim.GetChecks, http.StatusTooManyRequests, provider.Throttled, "10.0.0.1:80"},
	} {
		onBothAPIs(t, func(f *fixture) {
			f.apply(f.adding(node(1)))
			f.cloud.Fail(tt.kind, 1, tt.status)
			set := f.web()
			wantError(f, set.HealthError, tt.code, "read the health", tt.says)
			equal(f, "health", set.Backends[0].Health, unknown)
			equal(f, "error of the next read", f.web().HealthError, nil)
		})
	}
}

func TestThrottlingLimitsTheHealthCallsOfTheWholeTenancy(t *testing.T) {
	f := newFixture(t, lbID)
	f.cloud.Add("web", unmanaged(1))
	write := f.adding(node(2))
	// With no tokens, a health call goes through only while the limiter is off.
	f.Balancer.(*balancer).limiter.tokens.SetBurst(0)
	f.wantHealth("before a 429", healthy)

	f.sim.AddBalancer(nlbID).Throttle(1)
	_, err := mustNew(t, keyConfig(nlbID, f.config.Endpoint)).Read(t.Context(), nil)
	wantError(t, err, provider.Throttled)

	calls := f.cloud.Count(ocisim.GetHealth)
	wantError(t, f.web().HealthError, provider.Throttled, "skipped", "429")
	equal(t, "health calls", f.cloud.Count(ocisim.GetHealth), calls)
	f.apply(write)
	f.wantEndpoints("10.0.0.1:80", "10.0.0.2:80")
}

func TestLimiterAppliesOnlyForAWhileAfterA429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newHealthLimiter()
		allowed := func() (n int) {
			for range 1000 {
				if l.allow() {
					n++
				}
			}
			return n
		}
		equal(t, "calls before", allowed(), 1000)
		l.throttled()
		equal(t, "calls at once", allowed(), healthCallBurst)
		<-time.After(time.Second)
		equal(t, "calls in the next second", allowed(), healthCallsPerSecond)
		<-time.After(limitFor)
		equal(t, "calls afterwards", allowed(), 1000)
	})
}
