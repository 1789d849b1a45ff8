// Package scenario is the end-to-end harness, and the scenarios that hold
// however lbreg is deployed.
//
//	var suite = &scenario.Suite{Deployment: scenario.Process{}}
//
//	func TestMain(m *testing.M)      { suite.Main(m) }
//	func TestScenarios(t *testing.T) { suite.Run(t, scenario.All()...) }
package scenario

import (
	"cmp"
	"flag"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// Scenario is a test that needs no more of lbreg than a [Deployment] gives.
type Scenario func(*World)

// Name is that of the function, as a test's.
func (s Scenario) Name() string {
	name := path.Ext(runtime.FuncForPC(reflect.ValueOf(s).Pointer()).Name())[1:]
	return strings.ToUpper(name[:1]) + name[1:]
}

// All returns every scenario.
func All() []Scenario {
	return slices.Concat(Following, Talking, Credentials, Deleting, Safety, Gates, Records)
}

// Suite runs tests against one kind of deployment, on a pool of clusters.
type Suite struct {
	Deployment Deployment
	Cluster    sandbox.Options
	// Parallel is how many tests run at once, and so the most clusters in the pool. The
	// default is 6, whatever the number of cores: tests mostly wait.
	Parallel int

	starting sync.Mutex

	mu   sync.Mutex
	idle []*sandbox.Cluster
}

// Main runs the package's tests, then stops the pool.
func (s *Suite) Main(m *testing.M) {
	// m.Run parses the command line afterwards, so -parallel still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(cmp.Or(s.Parallel, 6)))
	m.Run()
	for _, cluster := range s.idle {
		cluster.Stop()
	}
}

// Run runs each scenario as a parallel subtest.
func (s *Suite) Run(t *testing.T, scenarios ...Scenario) {
	t.Parallel()
	for _, scenario := range scenarios {
		t.Run(scenario.Name(), func(t *testing.T) { scenario(s.World(t)) })
	}
}

// World makes the test parallel, and gives it an empty cluster from the pool.
func (s *Suite) World(t *testing.T) *World {
	t.Helper()
	check.Integration(t)
	t.Parallel()
	cluster := s.takeIdle()
	if cluster == nil {
		cluster = s.grow(t)
	}
	t.Cleanup(func() {
		// A test that failed may have left the cluster in any state.
		if t.Failed() {
			cluster.Stop()
		} else if err := wipe(cluster); err != nil {
			t.Errorf("wipe the cluster: %v", err)
			cluster.Stop()
		} else {
			s.putIdle(cluster)
		}
	})
	return newWorld(t, cluster, s.Deployment)
}

// OwnWorld is [Suite.World] on a new cluster, for a test that removes or replaces the CRDs.
func (s *Suite) OwnWorld(t *testing.T, options sandbox.Options) *World {
	t.Helper()
	t.Parallel()
	return newWorld(t, sandbox.New(t, options), s.Deployment)
}

// grow starts one cluster at a time, and none if one has come back meanwhile.
func (s *Suite) grow(t *testing.T) *sandbox.Cluster {
	t.Helper()
	s.starting.Lock()
	defer s.starting.Unlock()
	if cluster := s.takeIdle(); cluster != nil {
		return cluster
	}
	cluster, err := sandbox.Start(t.Context(), s.Cluster)
	if err != nil {
		t.Fatalf("start the sandbox: %v", err)
	}
	return cluster
}

func (s *Suite) takeIdle() (cluster *sandbox.Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) > 0 {
		cluster, s.idle = s.idle[0], s.idle[1:]
	}
	return cluster
}

func (s *Suite) putIdle(cluster *sandbox.Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, cluster)
}
