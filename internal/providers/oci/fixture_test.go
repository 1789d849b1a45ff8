package oci

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var (
	lbID  = ocisim.LoadBalancerID("web")
	nlbID = ocisim.NetworkLoadBalancerID("web")
)

// fixture is the provider, and a simulated balancer with an empty set "web".
type fixture struct {
	*testing.T
	provider.Balancer
	sim    *ocisim.Sim
	cloud  *ocisim.Balancer
	config Config
	writes int
}

func newFixture(t *testing.T, id string) *fixture {
	t.Helper()
	sim := ocisim.New()
	f := &fixture{T: t, sim: sim, cloud: sim.AddBalancer(id), config: keyConfig(id, serve(t, sim))}
	t.Cleanup(sim.Close)
	f.cloud.AddSet("web", ocisim.SetOptions{})
	f.cloud.SetWriteDuration(0)
	f.Balancer = mustNew(t, f.config)
	return f
}

func onBothAPIs(t *testing.T, test func(*fixture)) {
	for _, id := range []string{lbID, nlbID} {
		t.Run(ocidType(id), func(t *testing.T) { test(newFixture(t, id)) })
	}
}

func serve(t *testing.T, h http.Handler) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func keyConfig(id, endpoint string) Config {
	key := ocisim.DefaultKey()
	return Config{
		BalancerID: id, Region: ocisim.Region, Endpoint: endpoint,
		Tenancy: key.Tenancy, User: key.User, PrivateKey: key.PEM,
	}
}

func mustNew(t *testing.T, cfg Config) provider.Balancer {
	t.Helper()
	b, err := New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// node returns a backend to add, at 10.0.0.n:80.
func node(n byte) provider.Backend {
	return provider.Backend{Address: netip.AddrFrom4([4]byte{10, 0, 0, n}), Port: 80, Weight: 1}
}

// unmanaged is the same backend as node(n), to add by hand.
func unmanaged(n byte) ocisim.Backend {
	return ocisim.Backend{Address: node(n).Address.String(), Port: 80}
}

func (f *fixture) state(sets ...string) provider.State {
	f.Helper()
	state, err := f.Read(f.Context(), sets)
	if err != nil {
		f.Fatal(err)
	}
	return state
}

func (f *fixture) web() provider.Set {
	f.Helper()
	return f.state("web").Sets[0]
}

// stamp aims w at set "web" as it is now, with a new token.
func (f *fixture) stamp(w provider.Write) provider.Write {
	f.Helper()
	f.writes++
	w.Set, w.Version, w.Token = "web", f.web().Version, fmt.Sprint("token-", f.writes)
	return w
}

func (f *fixture) adding(backends ...provider.Backend) provider.Write {
	f.Helper()
	return f.stamp(provider.Write{Add: backends})
}

func (f *fixture) submit(w provider.Write) provider.Receipt {
	f.Helper()
	receipt, err := f.Write(f.Context(), w)
	if err != nil {
		f.Fatal(err)
	}
	return receipt
}

func (f *fixture) tryWrite(w provider.Write) error {
	_, err := f.Write(f.Context(), w)
	return err
}

func (f *fixture) await(receipt provider.Receipt) (progress provider.Progress) {
	f.Helper()
	check.Eventually(f, "the work request", func() (err error) {
		if progress, err = f.Progress(f.Context(), receipt.WorkID); err == nil && !progress.Done {
			return errors.New("not done")
		}
		return err
	})
	return progress
}

func (f *fixture) apply(w provider.Write) {
	f.Helper()
	if failure := f.await(f.submit(w)).Failure; failure != nil {
		f.Fatal(failure)
	}
}

func (f *fixture) wantEndpoints(want ...string) {
	f.Helper()
	equal(f, "backends", f.cloud.Endpoints("web"), want)
}

// untilCalled returns a context that ends when the next call of a kind arrives.
func (f *fixture) untilCalled(kind ocisim.Kind) context.Context {
	ctx, cancel := context.WithCancel(f.Context())
	f.cloud.Before(kind, 1, cancel)
	return ctx
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantError checks for one line, of a known code, that holds each phrase.
func wantError(t testing.TB, err error, code provider.Code, phrases ...string) {
	t.Helper()
	e, _ := errors.AsType[*provider.Error](err)
	if e == nil {
		t.Fatalf("got %v, want an error with code %s", err, code)
	}
	if e.Code != code || strings.ContainsAny(e.Error(), "\r\n") {
		t.Errorf("got %s %q, want one line with code %s", e.Code, e, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(e.Error(), phrase) {
			t.Errorf("%q does not say %q", e, phrase)
		}
	}
}
