package cli

import (
	"bytes"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/timeline"
)

func newTimeline(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "timeline -o FILE.html",
		Short:   "Draw each backend's history as one self-contained page",
		Example: "  lbreg timeline --since 03:00 --until 04:00 -o incident.html",
		Args:    cobra.NoArgs,
	}
	f := addFilteredLog(cmd, c)
	path := cmd.Flags().StringP("output", "o", "", "write the page to this file (- for stdout)")
	_ = cmd.MarkFlagRequired("output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if sameFile(*path, f.file) {
			return errors.New("the page would replace the export: give -o another name")
		}
		return f.read(cmd, func(log history.Log, now time.Time) error {
			page, err := timeline.Draw(cmd.Context(), log, f.filter, now)
			if err != nil {
				return err
			}
			if *path == "-" {
				return page.Write(cmd.OutOrStdout())
			}
			var html bytes.Buffer
			if err := page.Write(&html); err != nil {
				return err
			}
			if err := os.WriteFile(*path, html.Bytes(), 0o666); err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "Wrote %s: %s.", *path, page.Summary())
			return nil
		})
	}
	return cmd
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
