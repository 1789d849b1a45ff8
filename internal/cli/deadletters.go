package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/internal/text/when"
)

func newDeadLetters(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deadletters",
		Short: "List, show and redrive the messages that a function could not handle",
		// Cobra checks the arguments only of a command that runs, so a mistyped subcommand would succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	server := addNATS(cmd, c)
	// Each subcommand is given the letters that its arguments name, or all.
	add := func(sub *cobra.Command, purpose incluster.Purpose, run func(*bus.Bus, []bus.Letter) error) {
		cmd.AddCommand(sub)
		sub.RunE = func(_ *cobra.Command, numbers []string) error {
			b, err := server.connect(sub, purpose)
			if err != nil {
				return err
			}
			defer b.Close()
			letters, err := b.DeadLetters(sub.Context())
			if err == nil && len(numbers) > 0 {
				letters, err = pickLetters(letters, numbers)
			}
			if err != nil {
				return err
			}
			return run(b.Bus, letters)
		}
	}

	list := &cobra.Command{Use: "list", Short: "List the dead letters", Args: cobra.NoArgs}
	listOutput := addOutput(list)
	add(list, incluster.Read, func(_ *bus.Bus, letters []bus.Letter) error {
		return render(list.OutOrStdout(), listOutput, letters, printLetters)
	})

	show := &cobra.Command{Use: "show NUMBER", Short: "Show a dead letter in full", Args: cobra.ExactArgs(1)}
	showOutput := addOutput(show)
	add(show, incluster.Read, func(_ *bus.Bus, letters []bus.Letter) error {
		return render(show.OutOrStdout(), showOutput, letters[0], printLetter)
	})

	redrive := &cobra.Command{Use: "redrive NUMBER... | --all", Short: "Send dead letters to their functions again"}
	all := redrive.Flags().Bool("all", false, "redrive every dead letter")
	redrive.Args = func(_ *cobra.Command, numbers []string) error {
		if *all == (len(numbers) > 0) {
			return errors.New("give the numbers that lbreg deadletters list shows, or --all")
		}
		return nil
	}
	add(redrive, incluster.Operate, func(b *bus.Bus, letters []bus.Letter) error {
		return redriveLetters(redrive, b, letters, *all)
	})
	return cmd
}

func pickLetters(all []bus.Letter, numbers []string) (picked []bus.Letter, err error) {
	for _, number := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		i := slices.IndexFunc(all, func(l bus.Letter) bool { return strconv.FormatUint(l.Number, 10) == number })
		if i < 0 {
			return nil, fmt.Errorf("no dead letter has the number %q: see lbreg deadletters list", number)
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}

func redriveLetters(cmd *cobra.Command, b *bus.Bus, letters []bus.Letter, all bool) error {
	if len(letters) == 0 {
		return printLetters(cmd.OutOrStdout(), letters)
	}
	var errs []error
	for _, letter := range letters {
		switch err := b.Redrive(cmd.Context(), letter); {
		case err == nil:
			say(cmd.OutOrStdout(), "Dead letter %d is queued for %s. If it fails again, it gets a new number.",
				letter.Number, letter.Function)
		case all && errors.Is(err, bus.ErrPluginLetter):
			say(cmd.OutOrStdout(), "Dead letter %d stays: %v.", letter.Number, err)
		default:
			errs = append(errs, fmt.Errorf("dead letter %d: %w", letter.Number, err))
		}
	}
	return errors.Join(errs...)
}

func printLetters(w io.Writer, letters []bus.Letter) error {
	if len(letters) == 0 {
		say(w, "No dead letters.")
		return nil
	}
	t := newTable(w, "NUMBER", "PARKED", "FUNCTION", "SUBJECT", "ERROR")
	for _, l := range letters {
		number := strconv.FormatUint(l.Number, 10)
		t.row(number, when.Format(l.Parked), l.Function, l.Subject, text.Truncate(l.Error, 100))
	}
	return t.Flush()
}

func printLetter(w io.Writer, l bus.Letter) error {
	say(w, "Parked:   %s", when.Format(l.Parked))
	say(w, "Function: %s", l.Function)
	say(w, "Subject:  %s", l.Subject)
	say(w, "Error:    %s", l.Error)
	say(w, "Message:  %s", l.Message)
	if l.Truncated {
		say(w, "Only the start of the message was kept.")
	}
	return nil
}
