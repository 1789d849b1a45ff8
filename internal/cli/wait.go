package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/cli/wait"
	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/internal/text"
)

// waitExitCodes leave 1 for errors.
var waitExitCodes = map[judge.State]int{judge.Failed: 2, judge.Deleted: 3, wait.TimedOut: 4, wait.NoActivity: 5}

// waitExit gives a wait that fell short its exit code. The feed has said why.
func waitExit(err error) error {
	if unmet, ok := errors.AsType[*wait.UnmetError](err); ok {
		return &exitError{code: waitExitCodes[unmet.State]}
	}
	return err
}

// textFeed prints a wait's feed for people.
func textFeed(cmd *cobra.Command) func(wait.Line) {
	return func(line wait.Line) { fmt.Fprintln(cmd.OutOrStdout(), line) }
}

type waitFlags struct {
	wait.Options
	goal, namespace, rules string
	output                 *output
}

func newWait(c *cluster) *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:   "wait KIND/NAME",
		Short: "Follow any object until it is ready or deleted, or a node or pod until it is clean",
		Long: `Follow an object, printing each change of state and each Kubernetes Event.

An object is judged by the rules in --rules, else by the built-in rules for its
kind, else by the usual conditions and phases. A node, or a pod that is a
backend, is clean once no registrar's ledger lists it.

Exit codes: 0 done, 1 error, 2 failed, 3 deleted, 4 timed out, 5 no activity.`,
		Example: `  lbreg wait lbr/web
  lbreg wait -n ingress deploy/nginx --no-activity-timeout 2m
  lbreg wait node/worker-3 --for=clean --timeout 5m`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one KIND/NAME, such as node/worker-1 or lbr/web")
			}
			return f.validate()
		},
		RunE: func(cmd *cobra.Command, args []string) error { return waitExit(f.run(cmd, c, args[0])) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.goal, "for", "ready", "what to wait for: ready, deleted, or for a node or pod clean")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace of the object (default the kubeconfig's)")
	flags.StringVar(&f.rules, "rules", "", "YAML or JSON `file` of rules that say when a kind is ready")
	f.output = addStreamOutput(cmd, "one object a line")
	flags.DurationVar(&f.Timeout, "timeout", 10*time.Minute, "give up after this long; 0 is never")
	flags.DurationVar(&f.NoActivityTimeout, "no-activity-timeout", 0,
		"give up after this long with no change of state and no Event; 0 is never")
	return cmd
}

func (f *waitFlags) validate() error {
	switch {
	case !slices.Contains([]string{"ready", "deleted", "clean"}, f.goal):
		return fmt.Errorf("--for is %q: give ready, deleted or clean", f.goal)
	case f.Timeout < 0 || f.NoActivityTimeout < 0:
		return errors.New("a timeout cannot be negative: give 0 for none")
	case f.rules != "" && f.goal != "ready":
		return fmt.Errorf("--rules say when an object is ready, so they do not go with --for=%s", f.goal)
	}
	return nil
}

func (f *waitFlags) run(cmd *cobra.Command, c *cluster, kindAndName string) error {
	rules, err := f.loadRules()
	if err != nil {
		return err
	}
	config, err := c.config()
	if err != nil {
		return err
	}
	namespace, _, err := c.loader().Namespace()
	if err != nil {
		return err
	}
	f.Feed = textFeed(cmd)
	if f.output.isJSON() {
		// As with text, a reader that has gone does not change how the wait ends.
		f.Feed = func(line wait.Line) { _ = text.WriteJSONLine(cmd.OutOrStdout(), line) }
	}
	tracker, err := wait.New(config, f.Options)
	if err != nil {
		return err
	}
	target, err := tracker.Resolve(cmd.Context(), kindAndName, cmp.Or(f.namespace, namespace))
	if err != nil {
		return err
	}
	switch f.goal {
	case "clean":
		return tracker.Clean(cmd.Context(), target)
	case "deleted":
		return tracker.Deleted(cmd.Context(), target)
	}
	return tracker.Ready(cmd.Context(), target, rules)
}

func (f *waitFlags) loadRules() (judge.Rules, error) {
	if f.rules == "" {
		return nil, nil
	}
	file, err := os.Open(f.rules)
	if err != nil {
		return nil, fmt.Errorf("--rules: %w", err)
	}
	defer file.Close()
	rules, err := judge.Load(file)
	if err != nil {
		return nil, fmt.Errorf("--rules %s: %w", f.rules, err)
	}
	return rules, nil
}
