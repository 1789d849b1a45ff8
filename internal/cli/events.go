package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/text/when"
)

func newEvents(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Print the event log, or export it",
		Long: `Print one line for each event: changes in the cluster, lbreg's writes, changes
of health, and reloads of a balancer.

With -o json it writes an export: CloudEvents in JSON Lines, which why, replay
and timeline read with --file. Gaps in the log are shown whatever the filter.`,
		Example: `  lbreg events --since 2h --node worker-2
  lbreg events --follow --type write
  lbreg events -o json > incident.jsonl`,
		Args: cobra.NoArgs,
	}
	f := addFilteredLog(cmd, c)
	cmd.Flags().StringVar(&f.filter.Node, "node", "",
		"only the changes, writes and health of this node, or of this NAMESPACE/POD")
	cmd.Flags().StringSliceVar(&f.filter.Types, "type", nil, "only these types, such as node.deleted or write")
	cmd.Flags().BoolVar(&f.follow, "follow", false, "keep printing events as they come")
	cmd.MarkFlagsMutuallyExclusive("follow", "file")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	o := addStreamOutput(cmd, "an export")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return f.read(cmd, func(log history.Log, now time.Time) error {
			if o.isJSON() {
				return history.Export(cmd.Context(), log, f.filter, now, cmd.OutOrStdout())
			}
			return printEvents(cmd, log, f)
		})
	}
	return cmd
}

func printEvents(cmd *cobra.Command, log history.Log, f *logFlags) error {
	none := true
	err := history.Scan(cmd.Context(), log, f.filter, func(e history.Entry) error {
		text, err := history.Describe(e, f.filter.Node)
		if err == nil {
			none = false
			say(cmd.OutOrStdout(), "%s  %-17s  %-12s  %s", when.Format(e.Time), e.ShortType(), e.Subject, text)
		}
		return err
	})
	switch {
	case f.follow && cmd.Context().Err() != nil:
		return nil //nolint:nilerr // Ctrl-C is how following ends
	case err == nil && none:
		say(cmd.ErrOrStderr(), "No events match.")
	}
	return err
}
