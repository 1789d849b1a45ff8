package cluster_test

import (
	"testing"

	"github.com/lbreg/lbreg/test/cluster/trial"
)

func TestPodsAsBackendsFailNoRequest(t *testing.T) {
	steps := trial.Steps(trial.With, trial.Rollout)
	if *all {
		steps = append(trial.Steps(trial.With, trial.SwitchTargets), withAndWithout(everyAction...)...)
	}
	run(t, trial.Trial{Pods: true, Policy: "Cluster", Steps: steps})
}

func TestRolloutsOfOtherPodBackendsFailNoRequest(t *testing.T) {
	onlyWithAll(t)
	t.Run("StatefulSet", func(t *testing.T) {
		run(t, trial.Trial{Pods: true, Policy: "Cluster", Workload: "StatefulSet", Steps: withAndWithout(trial.Rollout)})
	})
	// Each new pod has the address of the one before it, and no drain evicts it. The eviction of another pod drains it.
	t.Run("DaemonSet", func(t *testing.T) {
		steps := append(trial.Steps(trial.With, trial.RebootOne), withAndWithout(trial.Rollout)...)
		run(t, trial.Trial{Pods: true, HostNetwork: true, Workload: "DaemonSet", Steps: steps})
	})
}

func TestRolloutsOfPodBackendsConvergeOnOCI(t *testing.T) {
	onlyWithAll(t)
	for _, workload := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(workload, func(t *testing.T) {
			steps := trial.Steps(trial.With, trial.Rollout)
			run(t, trial.Trial{Pods: true, OCI: true, Policy: "Cluster", Workload: workload, Steps: steps})
		})
	}
}
