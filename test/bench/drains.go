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
	work := map[trial.Action]string{trial.RebootOne: "kubectl drain", trial.Rollout: "A rollout of 3 replicas"}
	actions := []trial.Action{trial.RebootOne, trial.Rollout}
	for _, kind := range []struct {
		name    string
		trial   trial.Trial
		rollout float64
	}{
		{"under Local", trial.Trial{Policy: "Local"}, 120},
		{"under Cluster", trial.Trial{Policy: "Cluster"}, 120},
		{"with pods as backends", trial.Trial{Policy: "Cluster", Pods: true}, 90},
	} {
		targets := map[trial.Action]float64{trial.RebootOne: 45, trial.Rollout: kind.rollout}
		kind.trial.Steps = append(trial.Steps(trial.With, actions...), trial.Steps(trial.Without, actions...)...)
		logs := get(cluster.LogDir("bench " + kind.name))
		results := get(cluster.Run(b.ctx, kind.trial, logs, io.Discard))
		for i, with := range results[:len(actions)] {
			without := results[len(actions)+i]
			row{
				work: work[with.Action] + ", " + kind.name + "; the baseline has no admission", unit: secs,
				lbreg: with.Took.Seconds(), baseline: without.Took.Seconds(), target: targets[with.Action],
			}.print()
			note("The same: failed requests", "%d of %d; without admission, %d of %d",
				with.Failed, with.Sent, without.Failed, without.Sent)
		}
	}
}
