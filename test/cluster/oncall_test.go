package cluster_test

import (
	"testing"

	"github.com/lbreg/lbreg/test/cluster/trial"
)

// The step itself checks each command's answer.
func TestOnCallNeedsOnlyAKubeconfig(t *testing.T) {
	onlyWithAll(t)
	run(t, trial.Trial{Policy: "Cluster", InCluster: true, Steps: trial.Steps(trial.With, trial.AskOnCall)})
}
