package cluster_test

import (
	"testing"

	"github.com/lbreg/lbreg/test/cluster/trial"
)

// The steps themselves check their deadlines, admission and the history.

func TestStandaloneSurvivesItsLeadersNode(t *testing.T) {
	onlyWithAll(t)
	// The second cut hands the Lease back.
	steps := trial.Steps(trial.Unplanned, trial.CutLeadersNode, trial.CutLeadersNode)
	run(t, trial.Trial{Policy: "Cluster", InCluster: true, Steps: steps})
}

func TestStandaloneRunsOnOneNode(t *testing.T) {
	onlyWithAll(t)
	run(t, trial.Trial{Policy: "Cluster", InCluster: true, Steps: trial.Steps(trial.With, trial.MoveToOneNode)})
}

func TestKnativeSurvivesReconcilesNode(t *testing.T) {
	onlyWithAll(t)
	// The cut is last. For minutes after one, the other nodes can still route a reused port to the dead pods.
	steps := []trial.Step{
		{Action: trial.DrainNATSNode, Mode: trial.With}, {Action: trial.CutReconcileNode, Mode: trial.Unplanned},
	}
	run(t, trial.Trial{Policy: "Cluster", InCluster: true, Knative: true, Steps: steps})
}

func TestUpgradeFromTheReleaseFailsNoRequest(t *testing.T) {
	onlyWithAll(t)
	steps := trial.Steps(trial.With, trial.UpgradeLbreg, trial.Rollout, trial.RestartLbreg)
	run(t, trial.Trial{Policy: "Local", InCluster: true, Released: true, Steps: steps})
}
