// Command demo shows a drain and a rollout on real kubelets, with and without lbreg's admission.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"github.com/lbreg/lbreg/test/cluster"
	"github.com/lbreg/lbreg/test/cluster/trial"
)

const introduction = `Starting three nodes with real kubelets, and HAProxy with retries off.
Clients send 100 requests a second to an app that exits at once on SIGTERM.
A stock kubectl drains a node and restarts the app, first with lbreg holding it back, then without.
`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if err := cluster.Missing(); err != nil {
		return err
	}
	logs, err := cluster.LogDir("demo")
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	fmt.Print(introduction, "\n")
	steps := slices.Concat(trial.Steps(trial.With, trial.RebootOne, trial.Rollout),
		trial.Steps(trial.Without, trial.RebootOne, trial.Rollout))
	if _, err := cluster.Run(ctx, trial.Trial{Policy: "Local", Steps: steps}, logs, os.Stdout); err != nil {
		return err
	}
	fmt.Printf("\nWhat kubectl printed, and lbreg's history, are in %s/commands.log\n", logs)
	return nil
}
