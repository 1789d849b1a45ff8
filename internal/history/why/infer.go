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

// Inference is the planner's reason for a backend that was adopted, held or skipped, or whose write is still
// due. The log has no event for these. The plan is made from the input of the registrar's last decision at the
// balancer, updated with that write and the latest node and spec.
type Inference struct {
	event.Target
	plan.Note
	Membership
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
			q.noteNamesIn(in.Observed, write)
			q.applyRead(in, write)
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

// applyRead updates backends from the read that preceded a later write. That read shows what happened in a gap,
// and what someone else has changed.
func (q *query) applyRead(in *plan.Input, write lastWrite) {
	for _, b := range q.backends {
		if b.Registrar != write.Registrar || b.Balancer != write.Balancer || !write.decided.After(b.seen) {
			continue
		}
		state := stateIn(in.Observed, b.Set, b.Address)
		if state == history.Unknown || q.subject.holders != nil && !q.subject.is(backendKey{b.Target, b.Address}) {
			continue
		}
		byAddress := q.subject.addr.IsValid() || q.subject.holders != nil
		if (!byAddress || b.PodUID != "") && addressReused(in, b) {
			state = history.Out
		}
		if state != b.State || q.gap.Hides(b.seen, write.decided) {
			b.Read, b.Since = write.decided, time.Time{}
		}
		b.State, b.seen = state, write.decided
	}
}

// addressReused reports whether a backend at b's address would no longer be that of b's node or pod.
func addressReused(in *plan.Input, b *Backend) bool {
	for set, record := range in.Registrar.Record.Backends() {
		if set == b.Set && record.Address == b.Address {
			return record.Node != b.Node || record.PodUID != b.PodUID
		}
	}
	if b.PodUID != "" {
		return in.Cluster.Pod(b.Pod, b.PodUID) == nil
	}
	return in.Cluster.Node(b.Node) == nil
}

func (q *query) inferFrom(set plan.Set, in *plan.Input, write lastWrite) {
	target := event.Target{Registrar: write.Registrar, Balancer: write.Balancer, Set: set.Name}
	add := func(notes ...plan.Note) {
		for _, note := range notes {
			if q.isAbout(note, target, in) {
				q.Inferred = append(q.Inferred, newInference(target, note, in, write.decided))
			}
		}
	}
	add(set.Held...)
	for _, change := range set.Changes {
		if note, show := q.due(change, target, in, write); show {
			add(note)
		}
	}
	explained := q.explainedByWrites(target, in)
	if explained && len(q.Unanswered) == 0 {
		return
	}
	add(set.Skipped...)
	if explained {
		return
	}
	add(set.Kept...)
	for _, address := range set.NotOurs {
		const message = "no registrar owns it, so lbreg does not change it"
		add(plan.Note{Address: address, Reason: v1alpha1.ReasonNotOurs, Message: message})
	}
}

func (q *query) isAbout(note plan.Note, target event.Target, in *plan.Input) bool {
	switch {
	case q.subject.is(backendKey{target, note.Address}, note.Node, note.Pod):
		return true
	case note.Pod == "":
		return note.Address == "" && q.subject.isNode(in.Cluster.Node(note.Node))
	case note.Address != "" && (q.subject.addr.IsValid() || q.subject.holders != nil):
		return false // it is another port or set of the pod
	}
	i := slices.IndexFunc(in.Cluster.Pods, func(p *event.Pod) bool { return p.Name == note.Pod })
	return i >= 0 && q.subject.isPod(in.Cluster.Pods[i])
}

// explainedByWrites does not count the writes for a pod that has gone, since its successor may have none.
func (q *query) explainedByWrites(target event.Target, in *plan.Input) bool {
	for _, b := range q.backends {
		gone := b.PodUID != "" && in.Cluster.Pod(b.Pod, b.PodUID) == nil
		if b.Target == target && len(b.Steps) > 0 && b.Read.IsZero() && !gone {
			return true
		}
	}
	return false
}

func newInference(target event.Target, note plan.Note, in *plan.Input, read time.Time) Inference {
	if note.Unanswered != "" {
		// The hook was not down. Only this plan has not asked it.
		note.Message = fmt.Sprintf("the hook %s decides, and its answer is not in the log", note.Unanswered)
	}
	// A node that would not be added now may still be in the set.
	for set, record := range in.Registrar.Record.Backends() {
		same := record.Owner() == note.Owner() && (record.Pod == "" || in.Cluster.Pod(record.Pod, record.PodUID) != nil)
		if note.Address == "" && set == target.Set && same && record.Registered {
			note.Address = record.Address
		}
	}
	state := history.Out
	if note.Address != "" {
		state = stateIn(in.Observed, target.Set, note.Address)
	}
	return Inference{Target: target, Note: note, Membership: Membership{State: state}, BasedOn: read}
}

// due describes a change that has not been made yet. It is not shown if the last write tried it, and nothing
// blocks a retry.
func (q *query) due(change event.Change, target event.Target, in *plan.Input, write lastWrite) (plan.Note, bool) {
	note := plan.Note{Node: change.Node, Pod: change.Pod, Address: change.Address, Reason: change.Reason}
	note.Message = fmt.Sprintf("%s, so a write to %s it is due", change.Message, strings.ToLower(string(change.Action)))
	switch edited := q.latest.edits[write.Registrar]; {
	case edited.After != nil && edited.After.Suspended:
		note.Reason, note.Message = v1alpha1.ReasonSuspended, note.Message+", but the registrar is suspended"
	case in.Registrar.Spec.DryRun:
		note.Reason, note.Message = v1alpha1.ReasonDryRun, note.Message+", but spec.dryRun is set"
	default:
		tried := func(s *Step) bool { return s.Decision == write.ID && s.Change.Action == change.Action }
		b := q.backends[backendKey{target, change.Address}]
		return note, b == nil || !slices.ContainsFunc(b.Steps, tried)
	}
	return note, true
}

// stateIn is unknown if the set was not read, or if it lists a backend by machine and not by address.
func stateIn(observed provider.State, set, address string) history.State {
	i := slices.IndexFunc(observed.Sets, func(s provider.Set) bool { return s.Name == set })
	if i < 0 {
		return history.Unknown
	}
	state := history.Out
	for _, b := range observed.Sets[i].Backends {
		switch {
		case !b.Address.IsValid():
			state = history.Unknown
		case netip.AddrPortFrom(b.Address, b.Port).String() == address:
			return history.StateOf(&b)
		}
	}
	return state
}
