// Package cli is the lbreg command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lbreg/lbreg/internal/text"
)

// Main runs one command, and returns its exit code.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code := 1
	if _, ok := cmd.Annotations[compares]; ok {
		code = 2
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	}
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			if line = strings.TrimSpace(line); line != "" {
				fmt.Fprintln(stderr, "lbreg:", text.Clean(line))
			}
		}
	}
	return code
}

// exitError ends the program with a chosen code. With no err it prints nothing.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.err) }

// compares annotates a command whose exit code 1 can mean "there is a difference". Its errors exit with 2.
const compares = "compares"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "lbreg",
		Short:         "Keep the backends of existing load balancers in step with a cluster's nodes or pods",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && bad.GetFlag().Value.Type() == "duration" {
			return fmt.Errorf("--%s is %q: %s", bad.GetFlag().Name, bad.GetValue(), text.DurationHint(bad.GetValue()))
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	c := &cluster{}
	flags := root.PersistentFlags()
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "path of the kubeconfig file (default as for kubectl)")
	flags.StringVar(&c.context, "context", "", "name of the kubeconfig context to use")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Inspect", newPlan(c), newStatus(c), newPhases(c), newWait(c), newPlugins(c), newDoctor(c))
	group("History", newEvents(c), newWhy(c), newReplay(c), newTimeline(c), newDeadLetters(c))
	group("Operate", newDrain(c), newResume(c), newRetry(c), newSuspend(c), newUnsuspend(c), newRelease(c))
	group("Run", newRun(c), newServe(c), newCredentials(c), newCleanup(c), newHAProxy())
	root.AddCommand(newVersion())
	return root
}
