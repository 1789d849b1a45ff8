package oci

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

func TestStatusCodes(t *testing.T) {
	tests := []struct {
		status                 int
		onRead, beforePUT, put provider.Code
		says                   string
	}{
		{400, provider.Misconfigured, provider.Misconfigured, provider.Refused, "InvalidParameter"},
		{401, provider.Unauthenticated, provider.Unauthenticated, provider.Unauthenticated, "clock"},
		{403, provider.Unauthenticated, provider.Unauthenticated, provider.Unauthenticated, "IAM policy"},
		{404, provider.NotFound, provider.NotFound, provider.NotFound, `load-balancers" in the balancer's compartment`},
		{409, provider.Conflict, provider.Conflict, provider.Conflict, "IncorrectState"},
		{412, provider.Conflict, provider.Conflict, provider.Conflict, "NoEtagMatch"},
		{429, provider.Throttled, provider.Throttled, provider.Throttled, "TooManyRequests"},
		{500, provider.Unavailable, provider.Failed, provider.Unavailable, "500"},
		{503, provider.Unavailable, provider.Failed, provider.Unavailable, "503"},
	}
	// Each fault applies once, so a retry by the SDK would hide it.
	t.Setenv("OCI_SDK_DEFAULT_RETRY_ENABLED", "true")
	onBothAPIs(t, func(f *fixture) {
		w := f.adding(node(1))
		lastRequest := func() string { calls := f.sim.Calls(); return calls[len(calls)-1].RequestID }
		for _, tt := range tests {
			f.cloud.Fail(ocisim.GetBalancer, 1, tt.status)
			_, err := f.Read(f.Context(), []string{"web"})
			wantError(f, err, tt.onRead, tt.says, lastRequest())

			f.cloud.Fail(ocisim.GetSet, 1, tt.status)
			wantError(f, f.tryWrite(w), tt.beforePUT, tt.says, lastRequest())

			f.cloud.Fail(ocisim.PutSet, 1, tt.status)
			wantError(f, f.tryWrite(w), tt.put, tt.says, lastRequest())
		}
	})
}

func TestNoCircuitBreakerOutlastsThrottling(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Throttle(20)
		for range 20 {
			_, err := f.Read(f.Context(), nil)
			wantError(f, err, provider.Throttled)
		}
		equal(f, "set", f.web().Name, "web")
	})
}

func TestHungCallEndsWithItsContext(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		w, ctx := f.adding(node(1)), f.untilCalled(ocisim.GetSet)
		f.cloud.Hang(ocisim.AnyCall)
		_, err := f.Write(ctx, w)
		wantError(f, err, provider.Failed, "context canceled")
	})
}

func TestRefusedContent(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Refuse("10.0.0.7")
		f.cloud.SetLimits(2, 2)
		for says, add := range map[string][]provider.Backend{
			"10.0.0.7":      {node(1), node(7)},
			"weight":        {{Address: node(1).Address, Port: 80, Weight: 101}},
			"IP version":    {{Address: netip.MustParseAddr("fd00::1"), Port: 80, Weight: 1}},
			"no address":    {{Port: 80, Weight: 1}},
			"LimitExceeded": {node(1), node(2), node(3)},
		} {
			wantError(f, f.tryWrite(f.adding(add...)), provider.Refused, says)
		}
		f.wantEndpoints()
	})
}

func TestDuplicateNLBTargetIsRefused(t *testing.T) {
	f := newFixture(t, nlbID)
	twin := node(1)
	twin.InstanceID = ocisim.InstanceID("a")
	f.cloud.Add("web", ocisim.Backend{TargetID: twin.InstanceID, Port: 80})
	wantError(t, f.tryWrite(f.adding(twin)), provider.Refused, "already exists")
}

func TestFailedWork(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.FailWork(1, ocisim.InternalError, "out of\nluck")
		receipt := f.submit(f.adding(node(1)))
		wantError(f, f.await(receipt).Failure, provider.Failed, "out of luck", receipt.WorkID)

		f.cloud.RefuseInWork("10.0.0.1")
		wantError(f, f.await(f.submit(f.adding(node(1)))).Failure, provider.Refused, "10.0.0.1")
		f.wantEndpoints()
	})
}

func TestFailedWorkWithUnreadableReasonsIsStillFailed(t *testing.T) {
	f := newFixture(t, nlbID)
	f.cloud.FailWork(1, ocisim.BadInput, "no")
	f.cloud.Fail(ocisim.ListWorkErrors, ocisim.Always, http.StatusNotFound)
	wantError(t, f.await(f.submit(f.adding(node(1)))).Failure, provider.Failed)
}

func TestUnknownWorkIsNotFound(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		for _, id := range []string{"ocid1.workrequest.oc1..none", "../loadBalancers/" + lbID} {
			_, err := f.Progress(f.Context(), id)
			wantError(f, err, provider.NotFound)
		}
		equal(f, "calls", f.sim.Count(ocisim.AnyCall), 1)
	})
}

func TestSanitize(t *testing.T) {
	equal(t, "token", sanitize("bad keyId ST$eyJhbGciOiJ9.eyJleHAi.c2ln here."), "bad keyId ST$[token] here")
	equal(t, "long text", sanitize("a"+strings.Repeat("é", 300)), "a"+strings.Repeat("é", 199)+"…")
}
