package why

import (
	"cmp"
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
)

// Inference is the planner's word on a backend that was adopted, held or passed
// over. None of these is a write, so none is in the log. It rests on the input
// of the registrar's last decision at the balancer, with that write and the
// latest node and spec put in.
type Inference struct {
	event.Target
	plan.Note
	State history.State `json:"state"`
	// BasedOn is the time of that decision.
	BasedOn time.Time `json:"basedOn"`
}

func (q *query) infer(ctx context.Context, log history.Log) error {
	loader := inputs.NewLoader(log)
	for _, write := range slices.SortedFunc(maps.Values(q.latest.writes), func(a, b lastWrite) int {
		return cmp.Or(cmp.Compare(a.Registrar, b.Registrar), cmp.Compare(a.Balancer, b.Balancer))
	}) {
		var in *plan.Input
		p, err := loader.Plan(ctx, write.Input, func(loaded *plan.Input) error {
			in = loaded
			return q.latest.catchUp(in, write, q.At)
		})
		if errors.Is(err, inputs.ErrUnusable) || p.Inquiry != nil {
			continue
		}
		if err != nil {
			return err
		}
		for _, set := range p.Sets {
			q.inferFrom(set, in, write)
		}
	}
	return nil
}

func (q *query) inferFrom(set plan.Set, in *plan.Input, write lastWrite) {
	target := event.Target{Registrar: write.Registrar, Balancer: write.Balancer, Set: set.Name}
	written := slices.ContainsFunc(q.Backends, func(b *Backend) bool { return b.Target == target && len(b.Steps) > 0 })
	add := func(state history.State, notes ...plan.Note) {
		for _, note := range notes {
			if q.subject.is(note.Node, note.Address) || note.Address == "" && q.subject.isNode(in.Cluster.Node(note.Node)) {
				q.Inferred = append(q.Inferred, Inference{Target: target, Note: note, State: state, BasedOn: write.decided})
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
