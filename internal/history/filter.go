package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

// Filter chooses events. The zero value takes all.
type Filter struct {
	Since, Until time.Time
	// Node may also name a pod, as namespace/name.
	Node, Registrar string
	// Types are short types, or their first words, as in node.added or write.
	Types []string
}

// Check refuses a type that no event has.
func (f Filter) Check() error {
	for _, name := range f.Types {
		if !slices.ContainsFunc(bus.Logged, func(t string) bool { return isOfType(t, name) }) {
			known := strings.ReplaceAll(strings.Join(bus.Logged, ", "), typePrefix, "")
			return fmt.Errorf("no event has the type %q: give one of %s, or its first word", name, known)
		}
	}
	return nil
}

func isOfType(eventType, name string) bool {
	return strings.HasPrefix(eventType+".", typePrefix+strings.TrimPrefix(name, typePrefix)+".")
}

// admits checks the time and type. It accepts any gap that may hide a match.
// That includes one logged after Until, since a gap is logged when it ends.
func (f Filter) admits(e Entry) bool {
	switch {
	case e.Time.Before(f.Since):
		return false
	case e.Type == event.LogGap:
		gap, _ := DataOf[event.Gap](e) // a damaged one is reported when it is shown
		return f.Until.IsZero() || !gap.From.After(f.Until)
	case !f.Until.IsZero() && e.Time.After(f.Until):
		return false
	}
	return len(f.Types) == 0 || slices.ContainsFunc(f.Types, func(name string) bool { return isOfType(e.Type, name) })
}

// concerns checks the node and registrar.
func (f Filter) concerns(e Entry) (bool, error) {
	switch {
	case e.Type == event.LogGap:
		return true, nil
	case e.IsAboutNode() && f.Node != "":
		return e.Subject == f.Node, nil
	case e.IsAboutPod() && f.Node != "":
		pod, err := DataOf[event.PodChange](e)
		return e.Subject == f.Node || cmp.Or(pod.After, pod.Before, &event.Pod{}).Node == f.Node, err
	case f.Registrar != "" && (e.Subject != f.Registrar || e.IsAboutNode()):
		return false, nil
	case f.Node == "":
		return true, nil
	case e.Type == event.WriteDecided:
		decision, err := DataOf[event.Decision](e)
		isAbout := func(c event.Change) bool { return c.Node == f.Node || c.Pod == f.Node }
		return slices.ContainsFunc(decision.Changes, isAbout), err
	case e.Type == event.BalancerNamed:
		report, err := DataOf[event.NameReport](e)
		isAbout := func(n event.BackendName) bool { return n.Node == f.Node || n.Pod == f.Node }
		return slices.ContainsFunc(report.Names, isAbout), err
	case e.Type == event.HealthChanged:
		report, err := DataOf[event.HealthReport](e)
		isAbout := func(c event.HealthChange) bool { return c.Node == f.Node || c.Pod == f.Node }
		return slices.ContainsFunc(report.Changes, isAbout), err
	}
	return false, nil
}

// String gives the filter as flags.
func (f Filter) String() string {
	var flags []string
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, "--"+name+" "+value)
		}
	}
	stamp := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	add("since", stamp(f.Since))
	add("until", stamp(f.Until))
	add("node", f.Node)
	add("registrar", f.Registrar)
	add("type", strings.Join(f.Types, ","))
	return strings.Join(flags, " ")
}
