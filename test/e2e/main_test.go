// Package e2e tests the real lbreg binary, as one local process.
package e2e

import (
	"flag"
	"testing"

	"github.com/lbreg/lbreg/test/e2e/scenario"
)

var suite = &scenario.Suite{Deployment: scenario.Process{}}

func TestMain(m *testing.M) { suite.Main(m) }

var all = flag.Bool("all", false, "also run the scenarios that test/containers runs")

func TestScenarios(t *testing.T) {
	if *all {
		suite.Run(t, scenario.All()...)
	} else {
		suite.Run(t, scenario.InOneProcess()...)
	}
}
