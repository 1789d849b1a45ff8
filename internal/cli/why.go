package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/why"
	"github.com/lbreg/lbreg/internal/text/when"
)

func newWhy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why NODE|ADDRESS",
		Short: "Explain why a backend is in, out or draining",
		Long: `Explain why a backend is in, out or draining: the change in the cluster, the
rule that it set off, and the balancer's answer.

It reads only the event log, so the node need not exist any more.`,
		Example: "  lbreg why worker-2\n  lbreg why 10.0.0.2:30080 --at 03:12\n  lbreg why worker-2 --file incident.jsonl",
		Args:    cobra.ExactArgs(1),
	}
	f := addLog(cmd)
	atText := cmd.Flags().String("at", "now", "answer as of this time, such as 2h, 03:12 or 2026-03-01T03:12:00Z")
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		subject := strings.TrimSpace(args[0])
		if subject == "" {
			return errors.New("give a node's name or a backend's address")
		}
		return f.read(cmd, func(log history.Log, now time.Time) error {
			at, err := parseTime("--at", cmp.Or(*atText, "now"), now)
			if err != nil {
				return err
			}
			answer, err := why.Explain(cmd.Context(), log, subject, at.Last, !cmd.Flags().Changed("at"))
			if err == nil {
				err = render(cmd.OutOrStdout(), o, answer, printAnswer)
			}
			if err == nil && answer.Empty() {
				err = fmt.Errorf("the log has nothing on %q up to %s: check the spelling; if nothing has changed since the log starts, lbreg status shows how it stands", subject, when.Format(answer.At))
			}
			return err
		})
	}
	return cmd
}

var standing = map[history.State]string{history.In: "in", history.Draining: "draining in", history.Out: "out of"}

func printAnswer(w io.Writer, a *why.Answer) error {
	var targets []event.Target
	for _, b := range a.Backends {
		targets = append(targets, b.Target)
	}
	for _, inferred := range a.Inferred {
		targets = append(targets, inferred.Target)
	}
	// A balancer's id is long, so it is named only where it tells two sets apart.
	place := func(t event.Target) string {
		text := fmt.Sprintf("set %s of registrar %s", t.Set, t.Registrar)
		if slices.ContainsFunc(targets, func(other event.Target) bool { return other.Registrar == t.Registrar && other.Balancer != t.Balancer }) {
			text += " at " + t.Balancer
		}
		return text
	}
	if !a.Empty() {
		say(w, "As of %s:", when.Format(a.At))
	}
	for _, b := range a.Backends {
		since := ""
		if !b.Since.IsZero() {
			since = ", since " + when.Format(b.Since)
		}
		fmt.Fprintln(w)
		say(w, "%s is %s %s%s", backendName(b.Node, b.Address), standing[b.State], place(b.Target), since)
		printChain(w, b)
	}
	for _, inferred := range a.Inferred {
		fmt.Fprintln(w)
		say(w, "%s is %s %s", backendName(inferred.Node, inferred.Address), standing[inferred.State], place(inferred.Target))
		say(w, "  %s: %s", inferred.Reason, inferred.Message)
		say(w, "  No write shows this. It is inferred from what was read at %s.", when.Format(inferred.BasedOn))
	}
	printNotes(w, "No write has followed:", "change", a.Unanswered)
	printNotes(w, "The log is not whole, so this may not be all:", "gap", a.Gaps)
	if a.MoreGaps > 0 {
		say(w, "  and %d more: lbreg events --type log.gap lists them", a.MoreGaps)
	}
	return nil
}

func backendName(node, address string) string {
	if node == "" || address == "" {
		return node + address
	}
	return node + " (" + address + ")"
}

func link(w io.Writer, at time.Time, kind, format string, args ...any) {
	say(w, "  %s  %-9s  %s", when.Format(at), kind, fmt.Sprintf(format, args...))
}

func printChain(w io.Writer, b *why.Backend) {
	cause := ""
	for _, step := range b.Steps {
		if step.Cause != nil && step.Cause.ID != cause {
			cause = step.Cause.ID
			link(w, step.Cause.Time, "cause", "%s", step.Cause.Text)
		}
		link(w, step.Decided, "decided", "%s", decisionText(step.Change))
		switch outcome := step.Outcome; {
		case outcome == nil:
			link(w, step.Decided, "unknown", "the log has no outcome of this write")
		case outcome.Failure == nil:
			link(w, step.Ended, "confirmed", "%s", history.Receipt(*outcome))
		case step.Repeats > 0:
			link(w, step.Ended, "failed", "%d times, the last with %s", step.Repeats+1, history.Receipt(*outcome))
		default:
			link(w, step.Ended, "failed", "%s", history.Receipt(*outcome))
		}
	}
	if b.Next != nil {
		link(w, b.Next.Decided, "later", "%s", decisionText(b.Next.Change))
	}
}

func decisionText(c event.Change) string {
	action := strings.ToLower(string(c.Action))
	if c.Action == v1alpha1.ActionRemove && history.StateOf(c.Before) == history.Draining {
		action += " after draining"
	}
	return fmt.Sprintf("%s, rule %s: %s", action, c.Reason, c.Message)
}

func printNotes(w io.Writer, title, kind string, notes []why.Note) {
	if len(notes) > 0 {
		fmt.Fprintln(w, "\n"+title)
	}
	for _, note := range notes {
		link(w, note.Time, kind, "%s", note.Text)
	}
}
