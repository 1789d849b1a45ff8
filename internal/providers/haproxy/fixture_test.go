package haproxy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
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
	balancer *haproxy.Balancer
}

func newFixture(t *testing.T, config haproxy.Config, lines ...string) *fixture {
	t.Helper()
	proxy := haproxytest.New(t, optionsWith(lines))
	config.Address = proxy.Address
	return &fixture{T: t, proxy: proxy, balancer: connect(t, config)}
}

func optionsWith(lines []string) haproxytest.Options {
	lines = slices.Concat([]string{"option httpchk GET /healthz", "timeout check 10s"}, lines)
	return haproxytest.Options{Backends: []haproxytest.Backend{{Name: web, Lines: lines}}}
}

// connect returns a provider that shares nothing with any other, as in another process.
func connect(t *testing.T, config haproxy.Config) *haproxy.Balancer {
	t.Helper()
	balancer, err := haproxy.NewWatchers().New(config)
	check.NoError(t, err)
	return balancer
}

// reloadWith changes the backend's lines in the file, and reloads.
func (f *fixture) reloadWith(lines ...string) {
	f.Helper()
	check.NoError(f.T, f.proxy.Configure(optionsWith(lines)))
	f.reload()
}

func (f *fixture) reload() {
	f.Helper()
	check.NoError(f.T, f.proxy.Reload(f.Context()))
}

func (f *fixture) saveState() {
	f.Helper()
	check.NoError(f.T, f.proxy.SaveState(f.Context()))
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

func (f *fixture) remove(b ...provider.Backend) {
	f.Helper()
	check.NoError(f.T, f.write(provider.Write{Remove: b}))
}

// join adds the nodes, and gives each the name that HAProxy has for it.
func (f *fixture) join(nodes ...*node) {
	f.Helper()
	f.add(backendsOf(nodes)...)
	for _, n := range nodes {
		n.Name = f.at(n).Name
	}
}

func (f *fixture) read() provider.State {
	f.Helper()
	state, err := f.balancer.Read(f.Context(), []string{web})
	check.NoError(f.T, err)
	return state
}

func (f *fixture) set() provider.Set {
	f.Helper()
	return f.read().Sets[0]
}

// at returns the zero value if the node is not in the set.
func (f *fixture) at(n *node) provider.Backend {
	f.Helper()
	for _, b := range f.set().Backends {
		if b.Address == n.Address && b.Port == n.Port {
			return b
		}
	}
	return provider.Backend{}
}

func (f *fixture) awaitHealth(want provider.Health, nodes ...*node) {
	f.Helper()
	for _, n := range nodes {
		check.Eventually(f, n.String()+" to be "+string(want), func() error {
			if b := f.at(n); b.Health != want {
				return fmt.Errorf("got %+v", b)
			}
			return nil
		})
	}
}

// expectWarnings checks the reasons of the set's warnings.
func (f *fixture) expectWarnings(want ...string) {
	f.Helper()
	got := f.set().Warnings
	if !slices.EqualFunc(got, want, func(w provider.Warning, reason string) bool { return w.Reason == reason }) {
		f.Errorf("got warnings %+v, want %q", got, want)
	}
}

// operate runs a command as an operator would.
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
	hasStatus := func(s haproxytest.Server, status string) bool { return s.Status == status }
	if !slices.EqualFunc(servers, want, hasStatus) {
		f.Fatalf("got servers %+v, want statuses %q", servers, want)
	}
}

// get sends a request through HAProxy, and returns the address of the node that answered.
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
		answered := func(n *node) bool { return n.String() == name }
		if !slices.ContainsFunc(want, answered) {
			f.Fatalf("%s got a request", name)
		}
		silent = slices.DeleteFunc(silent, answered)
	}
	for _, n := range silent {
		f.Fatalf("%s got no request", n)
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
	message := fmt.Sprint(err)
	if err == nil || provider.CodeOf(err) != code || !strings.Contains(message, advice) ||
		strings.Contains(message, "\n") {
		t.Errorf("got %q (%s), want one line with %q (%s)", err, provider.CodeOf(err), advice, code)
	}
}
