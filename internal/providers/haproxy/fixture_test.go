package haproxy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

const (
	web = "web"
	// The interval is also the check's timeout, unless "timeout check" is set.
	oftenChecked = 200 * time.Millisecond
	neverChecked = time.Hour
)

// fixture is a real HAProxy with one backend, and the provider that drives it.
type fixture struct {
	*testing.T
	proxy    *haproxytest.HAProxy
	balancer provider.Balancer
}

func newFixture(t *testing.T, config haproxy.Config, lines ...string) *fixture {
	t.Helper()
	lines = append(lines, "option httpchk GET /healthz", "timeout check 10s")
	proxy := haproxytest.New(t, haproxytest.Options{Backends: []haproxytest.Backend{{Name: web, Lines: lines}}})
	config.Address = proxy.Address
	return &fixture{T: t, proxy: proxy, balancer: connect(t, config)}
}

func connect(t *testing.T, config haproxy.Config) provider.Balancer {
	t.Helper()
	balancer, err := haproxy.New(config)
	check.NoError(t, err)
	return balancer
}

func (f *fixture) write(w provider.Write) error {
	w.Set = web
	_, err := f.balancer.Write(f.Context(), w)
	return err
}

func (f *fixture) add(b ...provider.Backend) {
	f.Helper()
	check.NoError(f.T, f.write(provider.Write{Add: b}))
}

func (f *fixture) update(b ...provider.Backend) {
	f.Helper()
	check.NoError(f.T, f.write(provider.Write{Update: b}))
}

// remove tries again on a Conflict, as lbreg does.
func (f *fixture) remove(b ...provider.Backend) {
	f.Helper()
	check.Eventually(f, "the removal", func() error {
		err := f.write(provider.Write{Remove: b})
		if err != nil && provider.CodeOf(err) != provider.Conflict {
			f.Fatal(err)
		}
		return err
	})
}

func (f *fixture) backends() []provider.Backend {
	f.Helper()
	state, err := f.balancer.Read(f.Context(), []string{web})
	check.NoError(f.T, err)
	return state.Sets[0].Backends
}

// backend returns the zero value if there is none of that name.
func (f *fixture) backend(name string) provider.Backend {
	f.Helper()
	backends := f.backends()
	if i := slices.IndexFunc(backends, func(b provider.Backend) bool { return b.Name == name }); i >= 0 {
		return backends[i]
	}
	return provider.Backend{}
}

func (f *fixture) awaitHealth(name string, want provider.Health) {
	f.Helper()
	check.Eventually(f, name+" to be "+string(want), func() error {
		if b := f.backend(name); b.Health != want {
			return fmt.Errorf("got %+v", b)
		}
		return nil
	})
}

// operate runs a command as a person would.
func (f *fixture) operate(format string, args ...any) {
	f.Helper()
	reply, err := f.proxy.Command(f.Context(), fmt.Sprintf(format, args...))
	if err != nil || reply != "" && !strings.HasPrefix(reply, "IP changed") {
		f.Fatalf("%s: %q, %v", format, reply, err)
	}
}

// expectStatuses checks HAProxy's own word for each server, oldest first.
func (f *fixture) expectStatuses(want ...string) {
	f.Helper()
	servers, err := f.proxy.Servers(f.Context(), web)
	check.NoError(f.T, err)
	if !slices.EqualFunc(servers, want, func(s haproxytest.Server, status string) bool { return s.Status == status }) {
		f.Fatalf("got servers %+v, want statuses %q", servers, want)
	}
}

// get sends a request through HAProxy, and returns the name of the node that answered.
func (f *fixture) get(path string) (string, error) {
	response, err := http.Get(f.proxy.URL(web) + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return string(body), err
}

// expectTraffic checks that these nodes answer, and no others.
func (f *fixture) expectTraffic(want ...*node) {
	f.Helper()
	silent := slices.Clone(want)
	for range 20 {
		name, err := f.get("/")
		check.NoError(f.T, err)
		answered := func(n *node) bool { return n.Name == name }
		if !slices.ContainsFunc(want, answered) {
			f.Fatalf("%s got a request", name)
		}
		silent = slices.DeleteFunc(silent, answered)
	}
	for _, n := range silent {
		f.Fatalf("%s got no request", n.Name)
	}
}

// node is an HTTP server, and the backend that leads to it.
type node struct {
	provider.Backend
	sick atomic.Bool
}

func newNode(t *testing.T) *node {
	n := &node{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/hang":
			<-r.Context().Done()
		case n.sick.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, n.Name)
		}
	}))
	n.Backend = backendAt(netip.MustParseAddrPort(server.Listener.Addr().String()))
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return n
}

func backendAt(address netip.AddrPort) provider.Backend {
	return provider.Backend{
		Name:    fmt.Sprintf("lbreg-%s:%d", address.Addr(), address.Port()),
		Address: address.Addr(), Port: address.Port(), Weight: 1,
	}
}

// unused returns an address where nothing will listen unless the test does.
func unused(t *testing.T) netip.AddrPort {
	t.Helper()
	r, err := port.Reserve(port.Loopback)
	check.NoError(t, err)
	t.Cleanup(r.Release)
	return r.AddrPort
}

func expectFailure(t *testing.T, err error, code provider.Code, advice string) {
	t.Helper()
	if err == nil || provider.CodeOf(err) != code || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q (%s), want one line with %q (%s)", err, provider.CodeOf(err), advice, code)
	}
}
