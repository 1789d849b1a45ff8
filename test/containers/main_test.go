// Package containers tests deploy/knative in Docker: the real image, one
// container for each component, and three NATS servers, under the shipped
// permissions. The API server and the OCI simulator run on the host.
package containers

import (
	"flag"
	"testing"

	"github.com/testcontainers/testcontainers-go/log"

	"github.com/lbreg/lbreg/test/e2e/scenario"
)

// transport is how events reach the functions.
type transport string

const (
	pull     transport = "Pull"
	overHTTP transport = "HTTP"
)

func TestMain(m *testing.M) {
	// The installs mostly wait, so all run at once. -parallel still wins.
	_ = flag.Set("test.parallel", "4")
	log.SetDefault(log.NewNoopLogger())
	m.Run()
}

func TestContainers(t *testing.T) {
	d := newDocker(t)
	shipped := readManifests(t)
	scenarios := map[transport][]scenario.Scenario{pull: scenario.OverPull, overHTTP: scenario.OverHTTP}
	for _, transport := range []transport{pull, overHTTP} {
		t.Run("Scenarios"+string(transport), func(t *testing.T) {
			t.Parallel()
			runScenarios(t, newSite(t, d, shipped, transport), scenarios[transport])
		})
		t.Run("Faults"+string(transport), func(t *testing.T) { runFaults(t, newSite(t, d, shipped, transport)) })
	}
}

func runScenarios(t *testing.T, s *site, scenarios []scenario.Scenario) {
	suite := &scenario.Suite{Deployment: s, Cluster: s.clusterOptions()}
	for _, run := range scenarios {
		// A world's test is parallel. With a parent of its own, they use the site one at a time.
		t.Run(run.Name(), func(t *testing.T) {
			t.Run("World", func(t *testing.T) { run(suite.World(t)) })
		})
	}
}
