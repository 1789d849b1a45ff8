package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/provider"
)

// Inference is the planner's word on a backend that was adopted, held or passed
// over, or whose write is still due. None of these is in the log. It rests on the
// input of the registrar's last decision at the balancer, with that write and the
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
		if errors.Is(err, inputs.ErrUnusable) {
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
	add := func(notes ...plan.Note) {
		for _, note := range notes {
			if q.subject.is(note.Node, note.Address) || note.Address == "" && q.subject.isNode(in.Cluster.Node(note.Node)) {
				state := stateIn(in.Observed, set.Name, note.Address)
				q.Inferred = append(q.Inferred, Inference{Target: target, Note: unasked(note), State: state, BasedOn: write.decided})
			}
		}
	}
	add(set.Held...)
	for _, change := range set.Changes {
		if note, news := q.due(change, target, in, write); news {
			add(note)
		}
	}
	written := slices.ContainsFunc(q.Backends, func(b *Backend) bool { return b.Target == target && len(b.Steps) > 0 })
	if written && len(q.Unanswered) == 0 {
		return // the writes say the rest
	}
	add(set.Skipped...)
	if written {
		return
	}
	add(set.Kept...)
	for _, address := range set.NotOurs {
		add(plan.Note{Address: address, Reason: v1alpha1.ReasonNotOurs, Message: "no registrar owns it, so lbreg leaves it alone"})
	}
}

// due words a change that has yet to be made. It is no news if the last write tried it, and nothing stops another.
func (q *query) due(change event.Change, target event.Target, in *plan.Input, write lastWrite) (note plan.Note, news bool) {
	note = plan.Note{Node: change.Node, Address: change.Address, Reason: change.Reason}
	note.Message = fmt.Sprintf("%s, so a write to %s it is due", change.Message, strings.ToLower(string(change.Action)))
	switch edited := q.latest.edits[write.Registrar]; {
	case edited.After != nil && edited.After.Suspended:
		note.Reason, note.Message = v1alpha1.ReasonSuspended, note.Message+", but the registrar is suspended"
	case in.Registrar.Spec.DryRun:
		note.Reason, note.Message = v1alpha1.ReasonDryRun, note.Message+", but spec.dryRun is set"
	default:
		b := q.backends[backendKey{target, change.Address}]
		return note, b == nil || !slices.ContainsFunc(b.Steps, func(s *Step) bool { return s.Decision == write.ID && s.Change.Action == change.Action })
	}
	return note, true
}

// unasked keeps a hook that only this plan has not heard from, from reading as one that was down.
func unasked(note plan.Note) plan.Note {
	if note.Unanswered != "" {
		note.Message = fmt.Sprintf("the hook %s decides, and its answer is not in the log", note.Unanswered)
	}
	return note
}

func stateIn(observed provider.State, set, address string) history.State {
	for _, s := range observed.Sets {
		for _, b := range s.Backends {
			if s.Name == set && netip.AddrPortFrom(b.Address, b.Port).String() == address {
				return history.StateOf(&b)
			}
		}
	}
	return history.Out
}
