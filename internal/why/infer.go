package why

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/inputs"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// Inference is the planner's word on a backend that was adopted, held or passed
// over. None of these is a write, so none is in the log. It rests on the input
// of the registrar's last decision, with that write and the latest node and spec put in.
type Inference struct {
	event.Target
	plan.Note
	State history.State `json:"state"`
	// BasedOn is the time of that decision.
	BasedOn time.Time `json:"basedOn"`
}

// latest has the last event of each kind, by registrar, and the subject's node as it last was.
type latest struct {
	decisions, outcomes, specs map[string]history.Entry
	node                       *event.Node
	nodeEvent                  history.Entry
}

func (l *latest) note(e history.Entry) {
	switch {
	case e.Type == event.WriteDecided:
		l.decisions[e.Subject] = e
		delete(l.outcomes, e.Subject)
	case e.Type == event.RegistrarDeleted:
		delete(l.decisions, e.Subject)
		delete(l.outcomes, e.Subject)
		delete(l.specs, e.Subject)
	case e.IsOutcome():
		l.outcomes[e.Subject] = e
	case e.IsAboutRegistrar():
		l.specs[e.Subject] = e
	}
}

func (q *query) infer(ctx context.Context, log history.Log) error {
	loader := inputs.NewLoader(log)
	for _, registrar := range slices.Sorted(maps.Keys(q.latest.decisions)) {
		e := q.latest.decisions[registrar]
		decision, err := history.DataOf[event.Decision](e)
		if err != nil {
			return err
		}
		var in *plan.Input
		p, err := loader.Plan(ctx, decision.Input, func(loaded *plan.Input) error {
			in = loaded
			return q.catchUp(in, e)
		})
		if errors.Is(err, inputs.ErrUnusable) || p.Inquiry != nil {
			continue
		}
		if err != nil {
			return err
		}
		for _, set := range p.Sets {
			decision.Set = set.Name
			q.inferFrom(set, decision.Target, in, e.Time)
		}
	}
	return nil
}

// catchUp brings a decision's input up to the time asked about, as far as the log allows.
func (q *query) catchUp(in *plan.Input, decided history.Entry) error {
	p := plan.Make(in)
	if set := p.Next(); set != nil && q.latest.outcomes[decided.Subject].Type == event.WriteConfirmed {
		in.Registrar.Record = p.Begin(set, decided.ID, in.Now)
		plan.Succeed(&in.Registrar.Record, 0, in.Now)
		apply(&in.Observed, set)
	}
	if q.latest.nodeEvent.Time.After(in.Now) {
		nodes := slices.DeleteFunc(slices.Clone(in.Cluster.Nodes), func(n *event.Node) bool { return n.Name == q.latest.nodeEvent.Subject })
		if q.latest.node != nil {
			nodes = append(nodes, q.latest.node)
		}
		in.Cluster = snapshot.Join(in.Cluster.Head, []snapshot.Shard{{Nodes: nodes}})
	}
	if e := q.latest.specs[decided.Subject]; e.Time.After(in.Now) {
		change, err := history.DataOf[event.RegistrarChange](e)
		if err != nil {
			return err
		}
		if change.Spec == nil || change.After == nil {
			return inputs.ErrUnusable
		}
		if err := inputs.Respecify(in, map[string]*v1alpha1.LBRegistrarSpec{decided.Subject: change.Spec}); err != nil {
			return err
		}
		in.Registrar.Generation = change.After.Generation
	}
	in.Now = q.At
	return nil
}

func apply(state *provider.State, write *plan.Set) {
	for i := range state.Sets {
		set := &state.Sets[i]
		if set.Name != write.Name {
			continue
		}
		backends := slices.Clone(set.Backends) // the changes point into the original
		for _, change := range write.Changes {
			if before := change.Before; before != nil {
				backends = slices.DeleteFunc(backends, func(b provider.Backend) bool { return b == *before })
			}
			if change.After != nil {
				backends = append(backends, *change.After)
			}
		}
		set.Backends = backends
	}
}

func (q *query) inferFrom(set plan.Set, target event.Target, in *plan.Input, basedOn time.Time) {
	written := slices.ContainsFunc(q.Backends, func(b *Backend) bool { return b.Target == target && len(b.Steps) > 0 })
	add := func(state history.State, notes ...plan.Note) {
		for _, note := range notes {
			if q.subject.is(note.Node, note.Address) || note.Address == "" && q.subject.isNode(in.Cluster.Node(note.Node)) {
				q.Inferred = append(q.Inferred, Inference{Target: target, Note: note, State: state, BasedOn: basedOn})
			}
		}
	}
	add(history.In, set.Held...)
	if written && len(q.Unanswered) == 0 {
		return // the writes say it all
	}
	add(history.Out, set.Skipped...)
	if written {
		return
	}
	for _, note := range set.Kept {
		if note.Reason == v1alpha1.ReasonDraining || note.Reason == v1alpha1.ReasonDrained {
			add(history.Draining, note)
		} else {
			add(history.In, note)
		}
	}
	for _, address := range set.NotOurs {
		add(history.In, plan.Note{Address: address, Reason: "NotOurs", Message: "no registrar owns it, so lbreg leaves it alone"})
	}
}
