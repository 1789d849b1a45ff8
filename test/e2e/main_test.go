// Package e2e tests the real lbreg binary, as one local process.
package e2e

import (
	"testing"

	"github.com/lbreg/lbreg/test/e2e/scenario"
)

var suite = &scenario.Suite{Deployment: scenario.Process{}}

func TestMain(m *testing.M) { suite.Main(m) }

func TestScenarios(t *testing.T) { suite.Run(t, scenario.All()...) }
