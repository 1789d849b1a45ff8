package ocisim_test

import (
	"context"
	"crypto/rsa"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/lbreg/lbreg/test/ocisim"
)

// The provider's tests cover what a correct client sees. These cover what the
// simulator does to an incorrect one, on which those tests rely.

type signingKey struct{ ocisim.Key }

func (k signingKey) PrivateRSAKey() (*rsa.PrivateKey, error) { return k.Private, nil }
func (k signingKey) KeyID() (string, error) {
	return k.Tenancy + "/" + k.User + "/" + k.Fingerprint, nil
}

type fixture struct {
	*testing.T
	*ocisim.Balancer
	sim *ocisim.Sim
	url string // of set "web"
}

func newFixture(t *testing.T, network bool) fixture {
	id, path := ocisim.LoadBalancerID("a"), "20170115/loadBalancers"
	if network {
		id, path = ocisim.NetworkLoadBalancerID("a"), "20200501/networkLoadBalancers"
	}
	sim := ocisim.New()
	f := fixture{t, sim.AddBalancer(id), sim, fmt.Sprintf("http://sim.test/%s/%s/backendSets/web", path, id)}
	f.AddSet("web", ocisim.SetOptions{})
	return f
}

func (f fixture) sign(r *http.Request, at time.Time) {
	r.Header.Set("Date", at.UTC().Format(http.TimeFormat))
	if err := common.DefaultRequestSigner(signingKey{ocisim.DefaultKey()}).Sign(r); err != nil {
		f.Fatal(err)
	}
}

// put returns the status of a signed PUT, which tamper may change first.
func (f fixture) put(body string, tamper ...func(*http.Request)) int {
	r, w := httptest.NewRequest(http.MethodPut, f.url, strings.NewReader(body)), httptest.NewRecorder()
	r.RequestURI = r.URL.RequestURI()
	r.Header.Set("Content-Type", "application/json")
	f.sign(r, time.Now())
	for _, change := range tamper {
		change(r)
	}
	f.sim.ServeHTTP(w, r)
	return w.Code
}

// awaitChanges returns the first n changes.
func (f fixture) awaitChanges(n int) (changes []ocisim.Change) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	for c := range f.sim.Changes(ctx) {
		if changes = append(changes, c); len(changes) == n {
			return changes
		}
	}
	f.Fatalf("got %d changes, want %d", len(changes), n)
	return nil
}

func lbBody(backends string) string {
	return `{"policy": "ROUND_ROBIN", "healthChecker": {"protocol": "TCP"}, "backends": [` + backends + `]}`
}

func TestBadSignaturesAreRejected(t *testing.T) {
	f := newFixture(t, false)
	for name, tamper := range map[string]func(*http.Request){
		"unsigned":     func(r *http.Request) { r.Header.Del("Authorization") },
		"another host": func(r *http.Request) { r.Host = "other.test" },
		"another body": func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("{}")) },
		"skewed clock": func(r *http.Request) { f.sign(r, time.Now().Add(-6*time.Minute)) },
	} {
		if got := f.put(lbBody(""), tamper); got != http.StatusUnauthorized {
			t.Errorf("%s: got %d, want 401", name, got)
		}
	}
	if got := f.put(lbBody("")); got != http.StatusNoContent {
		t.Errorf("well signed: got %d, want 204", got)
	}
}

func TestBadWritesAreRejected(t *testing.T) {
	f := newFixture(t, false)
	f.AddSet("other", ocisim.SetOptions{})
	f.Add("other", ocisim.Backend{Address: "10.0.0.9", Port: 80})
	f.SetLimits(10, 3)
	const one = `{"ipAddress": "10.0.0.1", "port": 80}`
	for name, body := range map[string]string{
		"no policy":       `{"healthChecker": {"protocol": "TCP"}, "backends": []}`,
		"no backends":     `{"policy": "ROUND_ROBIN", "healthChecker": {"protocol": "TCP"}}`,
		"weight 0":        lbBody(`{"ipAddress": "10.0.0.1", "port": 80, "weight": 0}`),
		"IPv6":            lbBody(`{"ipAddress": "fd00::1", "port": 80}`),
		"a low cap":       lbBody(`{"ipAddress": "10.0.0.1", "port": 80, "maxConnections": 5}`),
		"a duplicate":     lbBody(one + "," + one),
		"too many in all": lbBody(one + `,{"ipAddress": "10.0.0.2", "port": 80},{"ipAddress": "10.0.0.3", "port": 80}`),
	} {
		if got := f.put(body); got != http.StatusBadRequest {
			t.Errorf("%s: got %d, want 400", name, got)
		}
	}
}

func TestOmittedFieldsAreReset(t *testing.T) {
	f := newFixture(t, true)
	f.AddSet("plain", ocisim.SetOptions{PreserveSource: true})
	f.AddSet("web", ocisim.SetOptions{HealthPort: 9, Settings: `{"isFailOpen": true, "fromTheFuture": 1}`})
	f.Add("web", ocisim.Backend{Address: "10.0.0.1", Port: 80, Weight: 5, Offline: true})

	f.put(`{"backends": [{"ipAddress": "10.0.0.1", "port": 80}]}`)
	got := f.awaitChanges(2)[1].After
	want := []ocisim.Backend{{Name: "10.0.0.1:80", Address: "10.0.0.1", Port: 80, Weight: 1}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got, want := f.Settings("web"), f.Settings("plain"); got != want {
		t.Errorf("got settings %s, want %s", got, want)
	}
}

func TestQueuedWriteOverwritesTheOneAhead(t *testing.T) {
	f := newFixture(t, false)
	release := f.HoldWork()
	f.put(lbBody(`{"ipAddress": "10.0.0.1", "port": 80}`))
	f.put(lbBody(`{"ipAddress": "10.0.0.2", "port": 80}`))
	if got := f.Backends("web"); len(got) != 0 {
		t.Errorf("got %v while the work is held", got)
	}
	release()
	f.awaitChanges(2)

	var got []string
	for _, w := range f.Writes() {
		got = append(got, fmt.Sprintf("%s overlapped=%t %d -> %s",
			w.Outcome, w.Overlapped, len(w.Before), w.After[0].Name))
	}
	want := []string{"Succeeded overlapped=false 0 -> 10.0.0.1:80", "Succeeded overlapped=true 1 -> 10.0.0.2:80"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDeletedBalancerIsNotFound(t *testing.T) {
	f := newFixture(t, false)
	f.Delete()
	if got := f.put(lbBody("")); got != http.StatusNotFound || f.Count(ocisim.PutSet) != 1 {
		t.Errorf("got %d and calls %v, want one 404", got, f.Calls())
	}
}
