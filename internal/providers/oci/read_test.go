package oci

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
)

func TestReadDescribesSetsAndCountsTheWholeBalancer(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.AddSet("web", ocisim.SetOptions{HealthPort: 10256})
		f.cloud.Add("web",
			ocisim.Backend{Address: "10.0.0.1", Port: 80, Weight: 3, Drain: true},
			ocisim.Backend{Address: "10.0.0.2", Port: 80, Backup: true},
			ocisim.Backend{Address: "10.0.0.3", Port: 80, Offline: true},
			unmanaged(4))
		f.cloud.SetAddressHealth("10.0.0.2", ocisim.Warning)
		f.cloud.SetAddressHealth("10.0.0.3", ocisim.Critical)
		f.cloud.SetAddressHealth("10.0.0.4", ocisim.Unknown)
		f.cloud.AddSet("other", ocisim.SetOptions{})
		f.cloud.Add("other", unmanaged(9))

		got := f.state("web", "missing")
		equal(f, "state", got, provider.State{
			Existing:     []string{"other", "web"},
			Limit:        map[string]int{lbID: 512, nlbID: 1024}[f.cloud.ID],
			Total:        5,
			Capabilities: provider.Capabilities{TrustEmptyRead: true, SetsOffline: true},
			Sets: []provider.Set{{
				Name: "web", Version: got.Sets[0].Version, Family: provider.IPv4, Limit: 512, HealthCheckPort: 10256,
				Protocol: "TCP",
				Backends: []provider.Backend{
					{
						Name: "10.0.0.1:80", Address: node(1).Address, Port: 80, Weight: 3,
						Drain: true, Health: provider.Healthy,
					},
					{
						Name: "10.0.0.2:80", Address: node(2).Address, Port: 80, Weight: 1,
						Standby: true, Health: provider.Unhealthy, HealthDetail: "TIMED_OUT",
					},
					{
						Name: "10.0.0.3:80", Address: node(3).Address, Port: 80, Weight: 1,
						Standby: true, Offline: true, Health: provider.Unhealthy, HealthDetail: "CONNECT_FAILED",
					},
					{
						Name: "10.0.0.4:80", Address: node(4).Address, Port: 80, Weight: 1,
						Health: provider.HealthUnknown,
					},
				},
			}},
		})
	})
}

func TestReadMakesFewCalls(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1))
		f.cloud.AddSet("empty", ocisim.SetOptions{})
		f.state("web", "empty", "missing")

		var got []ocisim.Kind
		for _, call := range f.sim.Calls() {
			got = append(got, call.Kind)
		}
		equal(f, "calls", got, map[string][]ocisim.Kind{
			lbID:  {ocisim.ListWork, ocisim.GetBalancer, ocisim.GetHealth},
			nlbID: {ocisim.GetBalancer, ocisim.GetHealth},
		}[f.cloud.ID])
	})
}

func TestBalancerIsBusyUntilWorkEnds(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		release := f.cloud.HoldWork()
		receipt := f.submit(f.adding(node(1)))
		progress, err := f.Progress(f.Context(), receipt.WorkID)
		if progress.Done || err != nil {
			f.Errorf("held work: got %+v, %v", progress, err)
		}
		equal(f, "busy while held", f.state().Busy, true)

		release()
		took := f.await(receipt).Took
		equal(f, "busy afterwards", f.state().Busy, false)
		write := f.cloud.Writes()[0]
		equal(f, "duration", took, write.Finished.UTC().Sub(write.Accepted.UTC()))
		equal(f, "receipt", receipt, provider.Receipt{WorkID: write.WorkID, RequestID: write.RequestID})
	})
}

func TestLongWorkHistory(t *testing.T) {
	f := newFixture(t, lbID)
	for n := range byte(51) {
		f.apply(f.adding(node(n)))
	}
	before := f.cloud.Count(ocisim.ListWork)
	equal(t, "busy when idle", f.state().Busy, false)
	equal(t, "pages read, newest first", f.cloud.Count(ocisim.ListWork)-before, 1)

	f.cloud.ListOldestWorkFirst()
	f.cloud.HoldWork()
	f.submit(f.adding(node(99)))
	equal(t, "busy with the pending write on the last page", f.state().Busy, true)
}

func TestVersionFollowsOnlyWhatAPlanDependsOn(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1), unmanaged(2))
		version := f.web().Version

		f.cloud.SetPortHealth(80, ocisim.Critical)
		f.cloud.AddSet("other", ocisim.SetOptions{})
		f.cloud.Remove("web", "10.0.0.1:80")
		f.cloud.Add("web", unmanaged(1))
		equal(f, "version after health, order and another set changed", f.web().Version, version)

		f.cloud.Edit("web", "10.0.0.1:80", func(b *ocisim.Backend) { b.Offline = true })
		if f.web().Version == version {
			f.Error("the version is the same with a backend offline")
		}
	})
}

func TestHealthIsNeverGuessed(t *testing.T) {
	tests := []struct {
		name  string
		opts  ocisim.SetOptions
		setUp func(*ocisim.Balancer)
		want  provider.Health
	}{
		{"no listener", ocisim.SetOptions{NoListener: true}, func(*ocisim.Balancer) {}, provider.Unchecked},
		{"no result yet", ocisim.SetOptions{}, func(b *ocisim.Balancer) {
			b.SetPortHealth(80, ocisim.Unknown)
		}, provider.HealthUnknown},
		{"the read fails", ocisim.SetOptions{NoListener: true}, func(b *ocisim.Balancer) {
			b.Fail(ocisim.GetHealth, 1, http.StatusInternalServerError)
		}, provider.HealthUnknown},
		{"the set shrank between the reads", ocisim.SetOptions{}, func(b *ocisim.Balancer) {
			b.Before(ocisim.GetHealth, 1, func() { b.Remove("web", "10.0.0.1:80") })
		}, provider.HealthUnknown},
		{"the report names a backend that was not read", ocisim.SetOptions{}, func(b *ocisim.Balancer) {
			b.SetAddressHealth("10.0.0.2", ocisim.Critical)
			b.Before(ocisim.GetHealth, 1, func() { b.Remove("web", "10.0.0.1:80"); b.Add("web", unmanaged(2)) })
		}, provider.HealthUnknown},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			onBothAPIs(t, func(f *fixture) {
				f.cloud.AddSet("web", tt.opts)
				f.cloud.Add("web", unmanaged(1))
				tt.setUp(f.cloud)
				equal(f, "health", f.web().Backends[0].Health, tt.want)
			})
		})
	}
}

func TestHealthReportForms(t *testing.T) {
	backends := []backend{{name: "blue", address: "10.0.0.1", port: 80, targetID: "ocid1.privateip.oc1..a"}}
	for name, tt := range map[string]struct {
		report healthReport
		want   provider.Health
	}{
		"by name":         {healthReport{total: 1, failing: []string{"blue"}}, provider.Unhealthy},
		"by address":      {healthReport{total: 1, failing: []string{"10.0.0.1:80"}}, provider.Unhealthy},
		"by target":       {healthReport{total: 1, failing: []string{"ocid1.privateip.oc1..a:80"}}, provider.Unhealthy},
		"not OK, no name": {healthReport{total: 1}, provider.HealthUnknown},
	} {
		equal(t, name, tt.report.of(backends, true)[0], tt.want)
	}
}

func TestSetsBehindRoutesHaveAListener(t *testing.T) {
	var native lb.LoadBalancer
	err := json.Unmarshal([]byte(`{
		"listeners": {"l": {"defaultBackendSetName": "default", "pathRouteSetName": "p", "routingPolicyName": "r"}},
		"pathRouteSets": {
			"p": {"pathRoutes": [{"backendSetName": "by-path"}]},
			"unused": {"pathRoutes": [{"backendSetName": "idle"}]}},
		"routingPolicies": {"r": {"rules": [{"actions": [
			{"name": "FORWARD_TO_BACKENDSET", "backendSetName": "by-rule"}]}]}}}`), &native)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "protocols", lbProtocols(native), map[string]string{"default": "TCP", "by-path": "TCP", "by-rule": "TCP"})
}

func TestNLBSetProperties(t *testing.T) {
	for name, tt := range map[string]struct {
		opts ocisim.SetOptions
		want provider.Set
	}{
		"source preserved": {
			ocisim.SetOptions{PreserveSource: true},
			provider.Set{Family: provider.IPv4, Limit: 512, WantsInstanceID: true},
		},
		"source preserved, IPv6": {
			ocisim.SetOptions{PreserveSource: true, IPv6: true},
			provider.Set{Family: provider.IPv6, Limit: 512},
		},
		"active and standby": {
			ocisim.SetOptions{Settings: `{"areOperationallyActiveBackendsPreferred": true}`},
			provider.Set{Family: provider.IPv4, Limit: 2},
		},
	} {
		f := newFixture(t, nlbID)
		f.cloud.AddSet("web", tt.opts)
		got := f.web()
		got.Name, got.Version, got.Protocol = "", "", ""
		equal(t, name, got, tt.want)
	}
}

func TestOddAnswerIsNotAnEmptyBalancer(t *testing.T) {
	for body, code := range map[string]provider.Code{
		`{}`:                            provider.Unavailable,
		"<html>\nSign in":               provider.Unavailable,
		`{"lifecycleState": "DELETED"}`: provider.NotFound,
		`{"lifecycleState": "ACTIVE", "backendSets": {"web": {}}}`: provider.Unavailable,
	} {
		endpoint := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == fmt.Sprintf("/20170115/loadBalancers/%s/workRequests", lbID) {
				_, _ = io.WriteString(w, "[]")
				return
			}
			_, _ = io.WriteString(w, body)
		}))
		for _, id := range []string{lbID, nlbID} {
			_, err := mustNew(t, keyConfig(id, endpoint)).Read(t.Context(), []string{"web"})
			wantError(t, err, code)
		}
	}
}

func TestProtocolOfAnNLBSetFollowsItsListeners(t *testing.T) {
	f := newFixture(t, nlbID)
	for _, tt := range []struct {
		listeners []string
		want      string
	}{
		{[]string{"TCP"}, "TCP"},
		{[]string{"UDP"}, "UDP"},
		{[]string{"TCP", "UDP"}, ""},
		{[]string{"TCP_AND_UDP"}, ""},
		{[]string{"UDP", "ANY"}, ""},
	} {
		f.cloud.AddSet("web", ocisim.SetOptions{Protocols: tt.listeners})
		equal(t, fmt.Sprint(tt.listeners), f.web().Protocol, tt.want)
	}
}
