package traffic_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/process"
	"github.com/lbreg/lbreg/test/traffic"
)

// cleanups end what the tests share.
var cleanups []func()

func TestMain(m *testing.M) {
	m.Run()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

var startShared = sync.OnceValues(func() (*rig.Rig, error) {
	cluster, err := sandbox.Start(context.Background(), sandbox.Options{})
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, cluster.Stop)
	r, err := rig.New(context.Background(), cluster)
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, r.Close)
	controller, err := r.Run()
	if err == nil {
		cleanups = append(cleanups, controller.Kill)
	}
	return r, err
})

// shared returns the cluster and the lbreg of all tests that stop neither.
func shared(t *testing.T) *rig.Rig {
	t.Helper()
	haproxytest.Require(t)
	t.Parallel()
	r, err := startShared()
	check.NoError(t, err)
	return r
}

// startOwn is [shared] for a test that disturbs the cluster or lbreg.
func startOwn(t *testing.T) (*rig.Rig, *process.Process) {
	t.Helper()
	haproxytest.Require(t)
	t.Parallel()
	r, err := rig.New(t.Context(), sandbox.New(t, sandbox.Options{}))
	check.NoError(t, err)
	t.Cleanup(r.Close)
	controller, err := r.Run()
	check.NoError(t, err)
	t.Cleanup(controller.Kill)
	return r, controller
}

// site has a registrar and nodes of its own.
type site struct {
	*traffic.Site
	t     *testing.T
	rig   *rig.Rig
	nodes []string
}

var siteCount atomic.Int32

func newSite(t *testing.T, opts traffic.Options) *site {
	t.Helper()
	return newSiteOn(t, shared(t), opts)
}

func newSiteOn(t *testing.T, r *rig.Rig, opts traffic.Options) *site {
	t.Helper()
	opts.Name = fmt.Sprintf("site%02d", siteCount.Add(1))
	s, err := traffic.NewSite(t.Context(), r, opts)
	check.NoError(t, err)
	t.Cleanup(func() {
		_ = r.Kube.Registrars.Delete(context.WithoutCancel(t.Context()), s.Name, metav1.DeleteOptions{})
		s.Close()
		if !t.Failed() {
			return
		}
		log, _ := os.ReadFile(r.LogFile())
		for line := range strings.Lines(string(log)) {
			if strings.Contains(line, s.Name) || strings.Contains(line, s.Proxy.Address) {
				t.Log(strings.TrimSpace(line))
			}
		}
	})
	return &site{Site: s, t: t, rig: r}
}

func lines(lines ...string) func(*traffic.Site) []string {
	return func(*traffic.Site) []string { return lines }
}

func drainFor(timeout time.Duration) func(*v1alpha1.LBRegistrarSpec) {
	return func(spec *v1alpha1.LBRegistrarSpec) { spec.Drain.Timeout = &metav1.Duration{Duration: timeout} }
}

// nodeName is the name of a site's i-th node, from 0.
func nodeName(s *traffic.Site, i int) string { return fmt.Sprint(s.Name, "-node-", i) }

// join adds the site's next nodes, and waits until they are healthy.
func (s *site) join(count int) (nodes []string) {
	s.t.Helper()
	for i := range count {
		nodes = append(nodes, nodeName(s.Site, len(s.nodes)+i))
	}
	s.nodes = append(s.nodes, nodes...)
	check.NoError(s.t, s.Join(s.t.Context(), nodes...))
	return nodes
}

// run returns the output and the exit code of an lbreg command.
func (s *site) run(args ...string) (string, int) {
	cmd := s.rig.Command(s.t.Context(), args...)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func (s *site) lbreg(args ...string) string {
	s.t.Helper()
	output, code := s.run(args...)
	if code != 0 {
		s.t.Fatalf("lbreg %v exited with %d:\n%s", args, code, output)
	}
	return output
}

// awaitOutput runs an lbreg command until its output has the text, and returns its exit code.
func (s *site) awaitOutput(want string, args ...string) (code int) {
	s.t.Helper()
	check.Eventually(s.t, fmt.Sprintf("lbreg %v to say %q", args, want), func() error {
		var output string
		if output, code = s.run(args...); !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
			return fmt.Errorf("it says:\n%s", output)
		}
		return nil
	})
	return code
}

func (s *site) kubectl(args ...string) {
	s.t.Helper()
	_, err := s.rig.Kubectl(s.t.Context(), args...)
	check.NoError(s.t, err)
}

func (s *site) command(line string) string {
	s.t.Helper()
	reply, err := s.Proxy.Command(s.t.Context(), line)
	check.NoError(s.t, err)
	return reply
}

func (s *site) reload() {
	s.t.Helper()
	check.NoError(s.t, s.Proxy.Reload(s.t.Context()))
}

func (s *site) saveState() {
	s.t.Helper()
	check.NoError(s.t, s.Proxy.SaveState(s.t.Context()))
}

// get returns the node that answers a request on a new connection.
func (s *site) get() string {
	s.t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(s.URL())
	check.NoError(s.t, err)
	defer response.Body.Close()
	node, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("got %s (%v)", response.Status, err)
	}
	return string(node)
}

// statuses has HAProxy's word for each node's server.
type statuses map[string]string

func allUp(nodes []string) statuses {
	result := statuses{}
	for _, node := range nodes {
		result[node] = "UP"
	}
	return result
}

// awaitStatuses waits until HAProxy has these servers, and no others but free slots.
func (s *site) awaitStatuses(nodes statuses) {
	s.t.Helper()
	want := map[string]string{}
	for node, status := range nodes {
		want[s.Address(node).String()] = status
	}
	check.Eventually(s.t, "HAProxy's servers", func() error {
		servers, err := s.Proxy.Servers(s.t.Context(), traffic.Backend)
		got := map[string]string{}
		for _, server := range servers {
			if !strings.HasSuffix(server.Address, ":1") {
				got[server.Address] += server.Status
			}
		}
		if err == nil && !maps.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	})
}

func (s *site) startLoad(nodes ...string) *traffic.Load {
	s.t.Helper()
	load := traffic.StartLoad(s.t.Context(), s.URL())
	s.t.Cleanup(func() { load.Stop() })
	awaitServing(s.t, load, nodes...)
	return load
}

// awaitServing waits until each node has answered a request from now on.
func awaitServing(t *testing.T, load *traffic.Load, nodes ...string) {
	t.Helper()
	before := load.Tally().Served
	check.Eventually(t, "every node to serve", func() error {
		now := load.Tally().Served
		if i := slices.IndexFunc(nodes, func(node string) bool { return now[node] == before[node] }); i >= 0 {
			return fmt.Errorf("%s has answered nothing", nodes[i])
		}
		return nil
	})
}

func expectNoFailure(t *testing.T, load *traffic.Load) {
	t.Helper()
	tally := load.Stop()
	t.Log(tally)
	if tally.Failed != 0 {
		t.Errorf("%v; the first failure: %v", tally, tally.FirstFailure)
	}
}

func awaitRegistrar(t *testing.T, r *rig.Rig, name, what string, done func(v1alpha1.LBRegistrarStatus) bool) {
	t.Helper()
	check.Eventually(t, what, func() error {
		registrar, err := r.Kube.Registrars.Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && !done(registrar.Status) {
			status := registrar.Status
			return fmt.Errorf("its balancers are %v, and its conditions %v", status.Balancers, status.Conditions)
		}
		return err
	})
}
