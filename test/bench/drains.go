package main

import (
	"io"

	"github.com/lbreg/lbreg/test/cluster"
	"github.com/lbreg/lbreg/test/cluster/trial"
)

// drains times kubectl on real kubelets, with and without admission.
func drains(b *bench) {
	if err := cluster.Missing(); err != nil {
		note("Drains and rollouts on real kubelets", "**not measured**: %v", err)
		return
	}
	b.StopAPIServer() // the test cluster has its own
	targets := map[trial.Action]float64{trial.RebootOne: 45, trial.Rollout: 120}
	work := map[trial.Action]string{trial.RebootOne: "kubectl drain", trial.Rollout: "A rollout of 3 replicas"}
	actions := []trial.Action{trial.RebootOne, trial.Rollout}
	for _, policy := range []string{"Local", "Cluster"} {
		steps := append(trial.Steps(trial.With, actions...), trial.Steps(trial.Without, actions...)...)
		logs := get(cluster.LogDir("bench-" + policy))
		results := get(cluster.Run(b.ctx, trial.Trial{Policy: policy, Steps: steps}, logs, io.Discard))
		for i, with := range results[:len(actions)] {
			without := results[len(actions)+i]
			row{
				work: work[with.Action] + ", under " + policy + "; the baseline has no admission", unit: secs,
				lbreg: with.Took.Seconds(), baseline: without.Took.Seconds(), target: targets[with.Action],
			}.print()
			note("The same: failed requests", "%d of %d; without admission, %d of %d",
				with.Failed, with.Sent, without.Failed, without.Sent)
		}
	}
}
