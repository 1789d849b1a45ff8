package oci

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestWriteKeepsEverythingElse(t *testing.T) {
	tests := []struct{ name, id, settings string }{
		{"LB with TLS, its own cookie and connection limits", lbID, `{
			"policy": "LEAST_CONNECTIONS", "backendMaxConnections": 500,
			"healthChecker": {"protocol": "HTTP", "port": 10256, "urlPath": "/healthz", "returnCode": 204,
				"responseBodyRegex": "^ok$", "retries": 5, "timeoutInMillis": 900, "intervalInMillis": 4000,
				"isForcePlainText": true, "isDynamicBackendWeightEnabled": true, "defaultWeight": 4},
			"sslConfiguration": {"certificateName": "shop", "certificateIds": ["a"],
				"trustedCertificateAuthorityIds": ["b"],
				"verifyPeerCertificate": true, "verifyDepth": 3, "protocols": ["TLSv1.3"], "cipherSuiteName": "modern",
				"serverOrderPreference": "ENABLED", "hasSessionResumption": true},
			"lbCookieSessionPersistenceConfiguration": {"cookieName": "lb", "disableFallback": true,
				"domain": "example.com",
				"path": "/cart", "maxAgeInSeconds": 60, "isSecure": false, "isHttpOnly": true}}`},
		{"LB with the application's cookie", lbID,
			`{"sessionPersistenceConfiguration": {"cookieName": "app", "disableFallback": true}}`},
		{"NLB with a DNS check", nlbID, `{
			"policy": "TWO_TUPLE", "isPreserveSource": false, "isFailOpen": true,
			"isInstantFailoverEnabled": true, "isInstantFailoverTcpResetEnabled": false,
			"healthChecker": {"protocol": "DNS", "port": 53, "retries": 1, "dns": {"domainName": "example.com",
				"transportProtocol": "TCP", "queryClass": "IN", "queryType": "AAAA",
				"rcodes": ["NOERROR", "NXDOMAIN"]}}}`},
		{"NLB with a UDP check", nlbID,
			`{"healthChecker": {"protocol": "UDP", "requestData": "cGluZw==", "responseData": "cG9uZw=="}}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture(t, tt.id)
			f.cloud.AddSet("web", ocisim.SetOptions{Settings: tt.settings})
			f.cloud.Add("web",
				ocisim.Backend{Address: "10.0.0.1", Port: 80, Offline: true, Backup: true},
				ocisim.Backend{Address: "10.0.0.2", Port: 81, Weight: 9, Drain: true})
			if tt.id == lbID {
				f.cloud.Edit("web", "10.0.0.1:80", func(b *ocisim.Backend) { b.MaxConnections = 300 })
			} else {
				f.cloud.Add("web", ocisim.Backend{Name: "vm", TargetID: ocisim.InstanceID("vm"), Port: 80})
			}
			settings, want := f.cloud.Settings("web"), f.cloud.Backends("web")

			f.apply(f.stamp(provider.Write{
				Add:    []provider.Backend{node(3)},
				Update: []provider.Backend{{Name: "10.0.0.1:80", Weight: 2, Drain: true}},
			}))

			want[0].Weight, want[0].Drain = 2, true
			want = append(want, ocisim.Backend{Name: "10.0.0.3:80", Address: "10.0.0.3", Port: 80, Weight: 1})
			equal(t, "backends", f.cloud.Backends("web"), want)
			equal(t, "settings", f.cloud.Settings("web"), settings)
		})
	}
}

func TestUnusedDefaultWeightDoesNotBlockWrites(t *testing.T) {
	f := newFixture(t, lbID)
	f.cloud.AddSet("web", ocisim.SetOptions{
		Settings: `{"healthChecker": {"isDynamicBackendWeightEnabled": false, "defaultWeight": 1}}`,
	})
	f.apply(f.adding(node(1)))
	f.wantEndpoints("10.0.0.1:80")
}

func TestLastBackendCanBeRemoved(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1))
		f.apply(f.stamp(provider.Write{Remove: f.web().Backends}))
		f.wantEndpoints()
	})
}

func TestNoDifferenceMeansNoPUT(t *testing.T) {
	f := newFixture(t, nlbID)
	f.cloud.AddSet("web", ocisim.SetOptions{IPv6: true})
	f.cloud.Add("web", ocisim.Backend{Address: "fd00:0:0:0:0:0:0:A", Port: 80})
	receipt := f.submit(f.stamp(provider.Write{
		Add:    []provider.Backend{{Address: netip.MustParseAddr("fd00::a"), Port: 80, Weight: 1}},
		Update: f.web().Backends,
		Remove: []provider.Backend{{Name: "absent"}},
	}))
	equal(t, "receipt", receipt, provider.Receipt{})
	equal(t, "PUTs", f.cloud.Count(ocisim.PutSet), 0)
}

func TestNLBTargets(t *testing.T) {
	f := newFixture(t, nlbID)
	privateIP, a, b := "ocid1.privateip.oc1.eu-frankfurt-1.ip", ocisim.InstanceID("a"), ocisim.InstanceID("b")
	f.cloud.Add("web", ocisim.Backend{Address: "10.0.0.1", Port: 80, TargetID: privateIP})
	added := node(2)
	added.InstanceID = a
	f.apply(f.adding(added))
	targets := func() []string {
		list := f.cloud.Backends("web")
		return []string{list[0].TargetID, list[1].TargetID}
	}

	read := f.web().Backends
	equal(t, "instance ids", []string{read[0].InstanceID, read[1].InstanceID}, []string{"", a})

	read[0].Drain, read[1].InstanceID = true, ""
	f.apply(f.stamp(provider.Write{Update: read}))
	equal(t, "targets after an update that names none", targets(), []string{privateIP, a})

	read[1].InstanceID = b
	f.apply(f.stamp(provider.Write{Update: read}))
	equal(t, "targets after an update that names another", targets(), []string{privateIP, b})
}

func TestSomeoneElsesEditSurvives(t *testing.T) {
	for _, moment := range []ocisim.Kind{ocisim.GetSet, ocisim.PutSet} {
		t.Run("before "+string(moment), func(t *testing.T) {
			onBothAPIs(t, func(f *fixture) {
				f.cloud.Before(moment, 1, func() { f.cloud.Add("web", unmanaged(9)) })
				wantError(f, f.tryWrite(f.adding(node(1))), provider.Conflict)
				f.apply(f.adding(node(1)))
				f.wantEndpoints("10.0.0.1:80", "10.0.0.9:80")
			})
		})
	}
}

func TestEditOfAnotherSet(t *testing.T) {
	f := newFixture(t, nlbID)
	editOther := func() { f.cloud.AddSet("other", ocisim.SetOptions{}) }

	f.cloud.Before(ocisim.GetSet, 1, editOther)
	f.apply(f.adding(node(1)))

	f.cloud.Before(ocisim.PutSet, ocisim.Always, editOther)
	wantError(t, f.tryWrite(f.adding(node(2))), provider.Conflict, "412")

	f.cloud.UseETagPerSet()
	f.apply(f.adding(node(3)))
	f.wantEndpoints("10.0.0.1:80", "10.0.0.3:80")
}

func TestBusyNLBIsAConflict(t *testing.T) {
	f := newFixture(t, nlbID)
	f.cloud.HoldWork()
	f.submit(f.adding(node(1)))
	wantError(t, f.tryWrite(f.adding(node(2))), provider.Conflict, "Updating")
	equal(t, "overlapped", f.cloud.Writes()[1].Overlapped, true)
}

func TestWriteWithALostAnswerIsNotMadeTwice(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		release := f.cloud.HoldWork()
		f.cloud.DropAnswer(1)
		w := f.adding(node(1))
		w.Token = strings.Repeat("too long/", 10)
		wantError(f, f.tryWrite(w), provider.Unavailable)

		receipt := f.submit(w)
		w.Add = []provider.Backend{node(2)}
		wantError(f, f.tryWrite(w), provider.Conflict, "InvalidatedRetryToken")

		release()
		f.await(receipt)
		equal(f, "work request", receipt.WorkID, f.cloud.Writes()[0].WorkID)
		f.wantEndpoints("10.0.0.1:80")
	})
}

func TestLateWriteCannotUndoANewerOne(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		late, ctx := f.adding(node(1)), f.untilCalled(ocisim.PutSet)
		release := f.cloud.DelayWrite()
		_, err := f.Write(ctx, late)
		wantError(f, err, provider.Unavailable)

		f.apply(f.adding(node(2)))
		release()
		check.Eventually(f, "the late write", func() error {
			if len(f.cloud.Writes()) < 2 {
				return errors.New("not yet looked at")
			}
			return nil
		})
		equal(f, "outcome", f.cloud.Writes()[1].Outcome, ocisim.Rejected)
		f.wantEndpoints("10.0.0.2:80")
	})
}

func TestWriteThatWasNeverSentCannotTakeEffect(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		d, err := f.Balancer.(*balancer).service.draft(sdkContext(f.Context()), "web")
		if err != nil {
			f.Fatal(err)
		}
		ended, cancel := context.WithCancel(f.Context())
		cancel()
		_, err = d.submit(sdkContext(ended), nil, nil)
		wantError(f, err, provider.Failed, "not sent")
		equal(f, "PUTs", f.cloud.Count(ocisim.PutSet), 0)
	})
}

func TestOfflineChangesOnlyWhenAsked(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1))
		for i, step := range []struct {
			setOffline *bool
			want       bool
		}{{new(true), true}, {nil, true}, {new(false), false}} {
			update := provider.Backend{Name: "10.0.0.1:80", Weight: i + 1, SetOffline: step.setOffline}
			f.apply(f.stamp(provider.Write{Update: []provider.Backend{update}}))
			equal(f, "offline", f.web().Backends[0].Offline, step.want)
		}
	})
}
