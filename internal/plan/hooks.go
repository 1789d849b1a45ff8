package plan

import (
	"fmt"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/plugin/hook"
)

// weighing is a wanted backend's weight, after the Weight hooks.
type weighing struct {
	weight int
	// credit tells what the hooks said, as the end of a message.
	credit string
	// cause is the node's last event, if a hook had to be asked anew.
	cause string
	// objection is why the weight is unknown.
	objection verdict
}

func (s *setPlanner) weigh(b *backend) weighing {
	w := weighing{weight: b.want.port.weight}
	for _, c := range s.hooks {
		if c.hook.Type != v1alpha1.WeightHook {
			break
		}
		question := s.describe(b, b.want.node, c)
		question.Weight = w.weight
		switch answer, answerState := consult(c, aboutBackend(s.name, &b.record), question); answerState {
		case unanswered:
			return weighing{objection: c.silence()}
		case waived:
			w.credit += c.waiver()
		case answered:
			if _, fresh := c.fresh[answer.About]; fresh {
				w.cause = b.want.node.Cause
			}
			w.weight = int(answer.Weight)
			w.credit += fmt.Sprintf("; the hook %s gave it the weight %d", c.hook.Name, w.weight)
		}
	}
	return w
}

func (s *setPlanner) describe(b *backend, node *event.Node, c *hookPlanner) hook.Backend {
	described := hook.Backend{Set: s.name, Address: b.record.Address, Node: b.record.Node, Labels: map[string]string{}}
	if node == nil {
		return described
	}
	described.Zone = node.Zone
	for _, key := range c.hook.NodeLabels {
		if value, labelled := node.Labels[key]; labelled {
			described.Labels[key] = value
		}
	}
	return described
}

func (c *hookPlanner) silence() verdict {
	return because(v1alpha1.ReasonHeldByHook, "the hook %s has not answered", c.hook.Name)
}

func (c *hookPlanner) waiver() string {
	return fmt.Sprintf("; the hook %s failed, and was ignored", c.hook.Name)
}

// permit asks the hooks of one type in turn, until one objects.
func permit[Q any](p *planner, kind v1alpha1.HookType, about string, question func(*hookPlanner) Q) (credit string, objection verdict) {
	for _, c := range p.hooks {
		if c.hook.Type != kind {
			continue
		}
		switch answer, answerState := consult(c, about, question(c)); {
		case answerState == unanswered:
			return "", c.silence()
		case answerState == waived:
			credit += c.waiver()
		case answer.Refusal != "":
			if c.running(answer) {
				p.recheckAt(answer.Until.Time)
			} else {
				p.recheckAt(p.Now.Add(hookRetry))
			}
			return "", because(v1alpha1.ReasonHeldByHook, "the hook %s says: %s", c.hook.Name, answer.Refusal)
		case c.last[about].Refusal != "":
			credit += fmt.Sprintf("; the hook %s allowed it, having said: %s", c.hook.Name, c.last[about].Refusal)
		default:
			credit += fmt.Sprintf("; the hook %s allowed it", c.hook.Name)
		}
	}
	return credit, verdict{}
}

// removeDrained removes a backend whose drain is over, unless a hook holds it. Then it stays drained.
func (s *setPlanner) removeDrained(l leaver) {
	if !l.request().Force {
		credit, objection := permit(s.planner, v1alpha1.RemovalHook, aboutBackend(s.name, &l.record), func(c *hookPlanner) hook.Removal {
			return hook.Removal{Backend: s.describe(l.backend, l.node, c), Reason: l.why.reason, Since: l.record.Since.UTC()}
		})
		if objection.reason != "" {
			l.record.Held = objection.reason
			s.result.Held = append(s.result.Held, l.note(because(objection.reason, "%s, but %s", l.why.message, objection.message)))
			return
		}
		l.why.message += credit
	}
	s.change(l.backend, v1alpha1.ActionRemove, l.why, l.record.Cause, nil)
}

func (p *planner) hasHook(kind v1alpha1.HookType) bool {
	return slices.ContainsFunc(p.hooks, func(c *hookPlanner) bool { return c.hook.Type == kind })
}

// admit puts the set's write to the Write hooks, and cuts it down to what they have no say in if one objects.
func (s *setPlanner) admit() {
	if !s.hasHook(v1alpha1.WriteHook) {
		return
	}
	write := hook.Write{Set: s.name}
	for _, change := range s.result.Changes {
		if !s.beyondHooks(change) {
			write.Changes = append(write.Changes, hook.Change{Action: change.Action, Address: change.Address, Node: change.Node, Reason: change.Reason})
		}
	}
	if len(write.Changes) == 0 {
		return
	}
	credit, objection := permit(s.planner, v1alpha1.WriteHook, s.name, func(*hookPlanner) hook.Write { return write })
	var admitted []event.Change
	for _, change := range s.result.Changes {
		switch {
		case s.beyondHooks(change):
			admitted = append(admitted, change)
		case objection.reason == "":
			change.Message += credit
			admitted = append(admitted, change)
		default:
			s.withheld = append(s.withheld, change)
			s.result.Held = append(s.result.Held, Note{Node: change.Node, Address: change.Address, Reason: objection.reason, Message: change.Message + ", but " + objection.message})
		}
	}
	s.result.Changes = admitted
	if objection.reason != "" {
		s.notify(v1alpha1.SeverityWarning, objection.reason, "set %q waits to %s: %s", s.name, summarize(s.withheld), objection.message)
	}
}

// beyondHooks reports whether a change removes an address that is no longer the
// node's, and may soon be anyone's, or one that an operator has forced out.
func (s *setPlanner) beyondHooks(change event.Change) bool {
	if change.Action != v1alpha1.ActionRemove {
		return false
	}
	forced := leaver{node: s.Cluster.Machine(change.Node, change.NodeUID)}.request().Force
	return forced || change.Reason == v1alpha1.ReasonNodeGone || change.Reason == v1alpha1.ReasonAddressChanged
}
