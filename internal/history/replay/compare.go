package replay

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/plan"
)

// Difference is a change that only the recorded decision or only the replay makes.
type Difference struct {
	Set string `json:"set"`
	event.Change
	// Instead is why the replay leaves the backend as it is, if the plan gives a reason.
	Instead *plan.Note `json:"instead,omitempty"`
}

// effect is the part of a change that is compared. Its message and its cause are not.
type effect struct {
	set, address, node, instance string
	action                       v1alpha1.Action
	reason                       v1alpha1.Reason
	weight                       int
	drain                        bool
}

func effectOf(set string, c event.Change) effect {
	e := effect{set: set, address: c.Address, node: c.Owner(), action: c.Action, reason: c.Reason}
	if c.After != nil {
		e.instance, e.weight, e.drain = c.After.InstanceID, c.After.Weight, c.After.Drain
	}
	return e
}

// compare checks the recorded write against the one that the plan would make.
func (r Result) compare(p *plan.Plan) Result {
	recorded, replayed := &plan.Set{Name: r.Set, Changes: r.Recorded}, p.Next()
	if replayed == nil {
		replayed = &plan.Set{}
	}
	r.Verdict, r.Dropped, r.Added = Same, onlyIn(recorded, replayed), onlyIn(replayed, recorded)
	if len(r.Dropped)+len(r.Added) > 0 {
		r.Verdict = Different
	}
	for _, set := range p.Sets {
		if set.Name != r.Set || len(r.Dropped) == 0 {
			continue
		}
		notes := slices.Concat(set.Held, set.Kept, set.Skipped)
		for i, dropped := range r.Dropped {
			about := func(n plan.Note) bool {
				return n.Address == dropped.Address || n.Address == "" && n.Owner() == dropped.Owner()
			}
			if j := slices.IndexFunc(notes, about); j >= 0 {
				r.Dropped[i].Instead = &notes[j]
			}
		}
	}
	return r
}

func onlyIn(set, other *plan.Set) (differences []Difference) {
	shared := map[effect]bool{}
	for _, change := range other.Changes {
		shared[effectOf(other.Name, change)] = true
	}
	for _, change := range set.Changes {
		if !shared[effectOf(set.Name, change)] {
			differences = append(differences, Difference{Set: set.Name, Change: change})
		}
	}
	return differences
}
