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

func newWhy(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why NODE|NAMESPACE/POD|ADDRESS|BACKEND/SERVER",
		Short: "Explain why a backend is in, out or draining",
		Long: `Explain why a backend is in, out or draining: the change in the cluster, the
rule that it triggered, and the balancer's answer. It also shows the latest
changes of health, reloads, and evictions and deletions that were held.

A pod's UID tells it from others of its name. A node's answer has its pods.
BACKEND/SERVER is a name from HAProxy's log. A slot passes from one address to
another, so give the time of the log line with --at.

It reads only the event log, so the node or pod need not exist any more. If the log
has a gap since the backend was last seen, its state is unknown.`,
		Example: `  lbreg why worker-2
  lbreg why shop/web-0
  lbreg why 10.0.0.2:30080 --at 03:12
  lbreg why web/lbreg12 --at 03:12:07 --context prod
  lbreg why worker-2 --registrar web --file incident.jsonl`,
		Args: cobra.ExactArgs(1),
	}
	f := addLog(cmd, c)
	atText := cmd.Flags().String("at", "now", "answer as of this time, such as 2h, 03:12 or 2026-03-01T03:12:00Z")
	registrar := cmd.Flags().String("registrar", "", "only this registrar's backends")
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		subject := strings.TrimSpace(args[0])
		if subject == "" {
			return errors.New("give a node's name, NAMESPACE/POD, or a backend's address or name")
		}
		if strings.HasSuffix(subject, "/<NOSRV>") {
			return errors.New("<NOSRV> means that HAProxy chose no server: " +
				"lbreg timeline shows which were in the backend at the time")
		}
		return f.read(cmd, func(log history.Log, now time.Time) error {
			at, err := parseTime("--at", cmp.Or(*atText, "now"), now)
			if err != nil {
				return err
			}
			answer, err := why.Explain(cmd.Context(), log, why.Question{
				Subject: subject, Registrar: *registrar, At: at.Last, ToEnd: !cmd.Flags().Changed("at"),
			})
			if err == nil {
				err = render(cmd.OutOrStdout(), o, answer, printAnswer)
			}
			if err == nil && answer.Empty() {
				err = fmt.Errorf("the log has nothing on %q up to %s: "+
					"check the spelling, give a pod as NAMESPACE/POD, or run lbreg status",
					subject, when.Format(answer.At))
			}
			return err
		})
	}
	return cmd
}

func printAnswer(w io.Writer, a *why.Answer) error {
	place := placeNamer(a.Targets())
	if !a.Empty() {
		say(w, "As of %s:", when.Format(a.At))
	}
	for _, b := range a.Backends {
		if _, deleted := a.Deleted[b.Registrar]; !deleted {
			printBackend(w, b, place(b.Target))
		}
	}
	for _, inferred := range a.Inferred {
		name := history.BackendName(inferred.Owner(), inferred.Address)
		fmt.Fprintln(w)
		say(w, "%s %s", name, membershipText(inferred.Membership, place(inferred.Target)))
		say(w, "  %s: %s", inferred.Reason, inferred.Message)
		say(w, "  No write shows this. It is inferred from what was read at %s.", when.Format(inferred.BasedOn))
	}
	for _, b := range a.Backends {
		if at, deleted := a.Deleted[b.Registrar]; deleted {
			printBackend(w, b, place(b.Target))
			printEvent(w, at, "deleted", "registrar %s, so the log has nothing later on this set", b.Registrar)
		}
	}
	var names, health, reloads []why.Note
	for _, n := range a.Names {
		backend := history.BackendName(cmp.Or(n.Pod, n.Node), n.Address)
		text := fmt.Sprintf("%s/%s is %s, in %s", n.Set, n.Name, backend, place(n.Target))
		names = append(names, why.Note{Time: n.Time, Text: text})
	}
	for _, c := range a.Health {
		backend := history.BackendName(c.Pod, c.Address)
		text := fmt.Sprintf("%s in %s %s", backend, place(c.Target), history.DescribeHealth(c.HealthChange))
		health = append(health, why.Note{Time: c.Time, Text: text})
	}
	for _, r := range a.Reloads {
		text := fmt.Sprintf("%s of registrar %s reloaded or restarted", r.Balancer, r.Registrar)
		reloads = append(reloads, why.Note{Time: r.Started, Text: text})
	}
	printNotes(w, "Names in the balancer:", "name", names)
	printNotes(w, "Latest evictions and deletions that were held:", "hold", a.Holds)
	printNotes(w, "Latest changes of health:", "health", health)
	printNotes(w, "Latest reloads:", "reload", reloads)
	printNotes(w, "No write has followed:", "change", a.Unanswered)
	printNotes(w, "The log has gaps, so events may be missing:", "gap", a.Gaps)
	if a.MoreGaps > 0 {
		say(w, "  and %d more: lbreg events --type log.gap lists them", a.MoreGaps)
	}
	return nil
}

func printBackend(w io.Writer, b *why.Backend, place string) {
	since := ""
	if !b.Since.IsZero() {
		since = ", since " + when.Format(b.Since)
	}
	fmt.Fprintln(w)
	say(w, "%s %s%s", history.BackendName(cmp.Or(b.Pod, b.Node), b.Address), membershipText(b.Membership, place), since)
	if b.PodUID != "" {
		say(w, "  This is the pod with the UID %s, on node %s.", b.PodUID, b.Node)
	}
	printSteps(w, b)
}

// placeNamer returns a function that names a set. A balancer's id is long, so it is included only if the
// registrar has several among the targets.
func placeNamer(targets []event.Target) func(event.Target) string {
	return func(t event.Target) string {
		text := fmt.Sprintf("set %s of registrar %s", t.Set, t.Registrar)
		elsewhere := func(o event.Target) bool { return o.Registrar == t.Registrar && o.Balancer != t.Balancer }
		if slices.ContainsFunc(targets, elsewhere) {
			text += " at " + t.Balancer
		}
		return text
	}
}

var prepositions = map[history.State]string{history.In: "in", history.Draining: "draining in", history.Out: "out of"}

func membershipText(m why.Membership, place string) string {
	switch {
	case m.State != history.Unknown:
		return fmt.Sprintf("is %s %s", prepositions[m.State], place)
	case m.LastKnown == "":
		return "has an unknown state in " + place
	}
	return fmt.Sprintf("has an unknown state: it was %s %s before a gap in the log, and lbreg status shows the present",
		prepositions[m.LastKnown], place)
}

func printEvent(w io.Writer, at time.Time, kind, format string, args ...any) {
	say(w, "  %s  %-9s  %s", when.Format(at), kind, fmt.Sprintf(format, args...))
}

func printSteps(w io.Writer, b *why.Backend) {
	cause := ""
	for _, step := range b.Steps {
		if step.Cause != nil && step.Cause.ID != cause {
			cause = step.Cause.ID
			printEvent(w, step.Cause.Time, "cause", "%s", step.Cause.Text)
		}
		printEvent(w, step.Decided, "decided", "%s", decisionText(step.Change))
		switch outcome := step.Outcome; {
		case outcome == nil:
			printEvent(w, step.Decided, "unknown", "the log has no outcome of this write")
		case outcome.Failure == nil:
			printEvent(w, step.Ended, "confirmed", "%s", history.Receipt(*outcome))
		case step.Repeats > 0:
			printEvent(w, step.Ended, "failed", "%d times, the last with %s", step.Repeats+1, history.Receipt(*outcome))
		default:
			printEvent(w, step.Ended, "failed", "%s", history.Receipt(*outcome))
		}
	}
	if !b.Read.IsZero() {
		state := cmp.Or(b.LastKnown, b.State)
		printEvent(w, b.Read, "read", "the balancer showed the backend %s the set", prepositions[state])
	}
	if b.Next != nil {
		printEvent(w, b.Next.Decided, "later", "%s", decisionText(b.Next.Change))
	}
}

func decisionText(c event.Change) string {
	action := strings.ToLower(string(c.Action))
	if c.Action == v1alpha1.ActionRemove && history.StateOf(c.Before) == history.Draining {
		action += " after draining"
	}
	if c.Action == v1alpha1.ActionDrain && c.After != nil && c.After.SetOffline != nil && *c.After.SetOffline {
		action = "take offline"
	}
	return fmt.Sprintf("%s, rule %s: %s", action, c.Reason, c.Message)
}

func printNotes(w io.Writer, title, kind string, notes []why.Note) {
	if len(notes) > 0 {
		fmt.Fprintln(w, "\n"+title)
	}
	for _, note := range notes {
		printEvent(w, note.Time, kind, "%s", note.Text)
	}
}
