package cluster_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/lbreg/lbreg/test/cluster"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var all = flag.Bool("all", false, "run every trial, as make test-drains does")

var everyAction = []trial.Action{trial.RebootAll, trial.Rollout, trial.DeletePod, trial.ScaleIn}

// withAndWithout has a control for each action. It reboots one node, which is enough to fail requests.
func withAndWithout(actions ...trial.Action) []trial.Step {
	controls := slices.Clone(actions)
	if i := slices.Index(controls, trial.RebootAll); i >= 0 {
		controls[i] = trial.RebootOne
	}
	return slices.Concat(trial.Steps(trial.With, actions...), trial.Steps(trial.Without, controls...))
}

func TestOrdinaryWorkFailsNoRequest(t *testing.T) {
	for _, policy := range []string{"Local", "Cluster"} {
		t.Run(policy, func(t *testing.T) {
			steps := append(trial.Steps(trial.With, trial.RebootOne), withAndWithout(trial.Rollout)...)
			if *all {
				steps = withAndWithout(everyAction...)
			}
			run(t, trial.Trial{Policy: policy, Steps: steps})
		})
	}
}

// Their controllers do not ask again for a pod whose deletion was refused.
func TestRolloutsOfOtherWorkloadsFailNoRequest(t *testing.T) {
	onlyWithAll(t)
	for _, workload := range []string{"StatefulSet", "DaemonSet"} {
		for _, policy := range []string{"Local", "Cluster"} {
			t.Run(workload+"/"+policy, func(t *testing.T) {
				run(t, trial.Trial{Workload: workload, Policy: policy, Steps: withAndWithout(trial.Rollout)})
			})
		}
	}
}

func TestSlowBalancerFailsNoRequest(t *testing.T) {
	onlyWithAll(t)
	run(t, trial.Trial{Policy: "Local", SlowWrites: true, Steps: withAndWithout(everyAction...)})
}

func TestDrainingLbregsOwnNodeFailsNoRequest(t *testing.T) {
	onlyWithAll(t)
	steps := trial.Steps(trial.With, trial.RebootAll, trial.Rollout)
	run(t, trial.Trial{Policy: "Cluster", InCluster: true, Budget: true, Steps: steps})
}

func TestWorkFinishesWhenLbregIsKilled(t *testing.T) {
	onlyWithAll(t)
	steps := slices.Concat(trial.Steps(trial.KilledDuring, trial.Rollout, trial.RebootOne),
		trial.Steps(trial.KilledBefore, trial.Rollout, trial.RebootOne))
	run(t, trial.Trial{Policy: "Cluster", Budget: true, Steps: steps})
}

func onlyWithAll(t *testing.T) {
	if !*all {
		t.Skip("make test-drains runs this")
	}
}

// run fails unless every step finishes.
func run(t *testing.T, tr trial.Trial) {
	check.Integration(t)
	check.Require(t, cluster.Missing())
	logs, err := cluster.LogDir(t.Name())
	check.NoError(t, err)
	results, err := cluster.Run(t.Context(), tr, logs, t.Output())
	if err != nil {
		t.Error(err)
	}
	for _, r := range results {
		switch {
		case r.Mode == trial.With && r.Failed > 0:
			t.Errorf("%s. The first: %s. The logs are in %s", r, r.FirstFailure, logs)
		case r.Mode == trial.Without && r.Failed == 0:
			t.Errorf("%s, so the trial proves nothing", r)
		}
	}
}
