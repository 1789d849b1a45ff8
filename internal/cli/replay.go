package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/manifest"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/replay"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/internal/text/when"
)

const limitsOfWith = `Each decision starts from the recorded state, not from the result of the
previous replay. The log has no input for times when lbreg wrote nothing, so
what this spec would have done then cannot be known.`

func newReplay(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Run recorded decisions through the planner again, and compare",
		Long: `Run recorded decisions through this build's planner, and compare. It uses no
cluster and no balancer, and with --file no network at all.

It exits with 0 if every decision is the same, and with 1 if any differs. It
exits with 2 if there is no decision, if one cannot be replayed, or on an error.

With --with, a registrar's spec replaces the recorded one of the same name.
` + limitsOfWith,
		Example:     "  lbreg replay --since 24h\n  lbreg replay --file incident.jsonl --with registrar.yaml",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{compares: ""},
	}
	f := addFilteredLog(cmd, c)
	files := cmd.Flags().StringArray("with", nil, "decide with the registrars in this YAML or JSON file")
	o := addStreamOutput(cmd, "a line for each decision")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tally := &replayTally{w: cmd.OutOrStdout(), asJSON: o.isJSON(), counts: map[replay.Verdict]int{}}
		with, err := manifest.Load(*files, cmd.InOrStdin())
		if err == nil {
			tally.unused = slices.Clone(with)
			err = f.read(cmd, func(log history.Log, _ time.Time) error {
				return replay.Run(cmd.Context(), log, f.filter, with, tally.add)
			})
		}
		if err != nil {
			return err
		}
		return tally.finish(len(with) > 0)
	}
	return cmd
}

// replayTally prints results as they come, and counts them.
type replayTally struct {
	w      io.Writer
	asJSON bool
	counts map[replay.Verdict]int
	// unused are the registrars of --with that have made no decision so far.
	unused []*v1alpha1.LBRegistrar
}

func (t *replayTally) add(r replay.Result) error {
	t.counts[r.Verdict]++
	t.unused = slices.DeleteFunc(t.unused, func(with *v1alpha1.LBRegistrar) bool { return with.Name == r.Registrar })
	if t.asJSON {
		return text.WriteJSONLine(t.w, r)
	}
	if r.Verdict == replay.Gap {
		say(t.w, "%s  %-9s  %s", when.Format(r.Time), r.Verdict, r.Note)
		return nil
	}
	say(t.w, "%s  %-9s  %s/%s: %s", when.Format(r.Time), r.Verdict, r.Registrar, r.Set, history.Summarize(r.Recorded))
	if r.Note != "" {
		say(t.w, "    %s", r.Note)
	}
	for _, d := range r.Dropped {
		say(t.w, "    - would not %s", d.Change)
		if d.Instead != nil {
			say(t.w, "      %s: %s", d.Instead.Reason, d.Instead.Message)
		}
	}
	for _, d := range r.Added {
		details := "set " + d.Set
		if d.After != nil {
			details += fmt.Sprintf(", weight %d", d.After.Weight)
		}
		say(t.w, "    + would %s: %s (%s)", d.Change, d.Message, details)
	}
	return nil
}

func (t *replayTally) finish(respecified bool) error {
	same, different, unknown := t.counts[replay.Same], t.counts[replay.Different], t.counts[replay.Unknown]
	if !t.asJSON {
		fmt.Fprintf(t.w, "\nDecisions: %d the same, %d different, %d unknown. Gaps in the log: %d.\n",
			same, different, unknown, t.counts[replay.Gap])
		if respecified {
			fmt.Fprintln(t.w, "\n"+limitsOfWith)
		}
	}
	switch {
	case same+different+unknown == 0:
		return errors.New("there is no decision to replay: lbreg events --type write lists them")
	case len(t.unused) > 0:
		return fmt.Errorf("no decision here is by a registrar named %q: set metadata.name to the one it replaces",
			t.unused[0].Name)
	case different > 0:
		return &exitError{code: 1}
	case unknown > 0:
		return errors.New("not every decision could be replayed")
	}
	return nil
}
