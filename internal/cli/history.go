package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/text/when"
)

// logFlags choose a history, and a time range in it.
type logFlags struct {
	*natsServer
	file, since, until string
	follow             bool
	filter             history.Filter
}

func addLog(cmd *cobra.Command, c *cluster) *logFlags {
	f := &logFlags{natsServer: addNATS(cmd, c)}
	cmd.Flags().StringVar(&f.file, "file", "", "read this export of lbreg events -o json instead of NATS (- for stdin)")
	cmd.MarkFlagsMutuallyExclusive("file", "nats")
	return f
}

func addFilteredLog(cmd *cobra.Command, c *cluster) *logFlags {
	f := addLog(cmd, c)
	cmd.Flags().StringVar(&f.since, "since", "", "start at this time, such as 2h, 03:12 or 2026-03-01T03:12:00Z")
	cmd.Flags().StringVar(&f.until, "until", "", "stop after this time")
	cmd.Flags().StringVar(&f.filter.Registrar, "registrar", "", "only this registrar's edits and writes")
	return f
}

// read opens the history and parses the filter's times. For an export, now is when it was
// taken, so that 03:12 means the same on the day after.
func (f *logFlags) read(cmd *cobra.Command, use func(log history.Log, now time.Time) error) error {
	run := func(log history.Log, now time.Time) error {
		if err := f.parseTimes(now); err != nil {
			return err
		}
		return use(log, now)
	}
	if f.file == "" {
		c, err := f.connect(cmd, incluster.Read)
		if err != nil {
			return err
		}
		if f.follow && c.InCluster {
			log := &follower{c, f.natsServer, cmd}
			defer func() { log.Close() }() // by then it may have another connection
			return run(log, time.Now())
		}
		defer c.Close()
		return run(history.Live{Bus: c.Bus, Follow: f.follow}, time.Now())
	}
	name, r := "stdin", cmd.InOrStdin()
	if f.file != "-" {
		opened, err := os.Open(f.file)
		if err != nil {
			return err
		}
		defer opened.Close()
		name, r = f.file, opened
	}
	export, err := openRereadable(name, r)
	if err != nil {
		return err
	}
	defer export.Close()
	return run(export, export.Taken.Local())
}

func (f *logFlags) parseTimes(now time.Time) error {
	since, sinceErr := parseTime("--since", f.since, now)
	until, untilErr := parseTime("--until", f.until, now)
	if err := errors.Join(sinceErr, untilErr, f.filter.Check()); err != nil {
		return err
	}
	if until.Daily && f.since != "" {
		// Take the first such time that does not end before --since, even if it is in the future.
		if until, _ = when.Parse(f.until, since.First); until.Last.Before(since.First) {
			until, _ = when.Parse(f.until, since.First.AddDate(0, 0, 1).Add(-1))
		}
	}
	if f.until != "" && until.Last.Before(since.First) {
		return fmt.Errorf("--until (%s) is before --since (%s): swap them",
			when.Format(until.Last), when.Format(since.First))
	}
	f.filter.Since, f.filter.Until = since.First, until.Last
	return nil
}

func parseTime(flag, text string, now time.Time) (span when.Span, err error) {
	if text != "" {
		if span, err = when.Parse(text, now); err != nil {
			err = fmt.Errorf("%s: %w", flag, err)
		}
	}
	return span, err
}
