package why

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/provider"
)

// Naming says that a backend had a name in the balancer at one time.
type Naming struct {
	Time time.Time `json:"time"`
	event.Target
	event.BackendName

	// seen is the last time that the log shows the name.
	seen time.Time
}

// names has what the log says of the balancer's own names, as far as they concern the subject.
type names struct {
	// holders has, for each set, the last few backends whose name was the subject. The latest is last.
	holders map[event.Target][]Naming
	// current has the latest name of each of the subject's backends.
	current map[backendKey]Naming
}

func (q *query) takeNames(e history.Entry) error {
	report, err := history.DataOf[event.NameReport](e)
	for _, name := range report.Names {
		q.noteName(Naming{Time: e.Time, Target: report.Target, BackendName: name})
	}
	return err
}

// noteNamesIn takes the read before a write. Nothing else has the names of unmanaged backends, or of old ones.
func (q *query) noteNamesIn(observed provider.State, write lastWrite) {
	for _, set := range observed.Sets {
		target := event.Target{Registrar: write.Registrar, Balancer: write.Balancer, Set: set.Name}
		for _, name := range history.NamesIn(observed, set.Name) {
			q.noteName(Naming{Time: write.decided, Target: target, BackendName: name})
		}
	}
}

func (q *query) noteName(n Naming) {
	if n.Name == "" || n.Name == n.Address || n.Time.After(q.At) {
		return
	}
	n.seen = n.Time
	switch holders := q.names.holders[n.Target]; {
	case !q.subject.isName(n.Set, n.Name) || len(holders) > 0 && !n.Time.After(holders[len(holders)-1].seen):
	case len(holders) > 0 && sameHolder(holders[len(holders)-1], n):
		holders[len(holders)-1].seen = n.Time
	default:
		q.names.holders[n.Target] = last(append(holders, n), maxNotes)
	}
	key := backendKey{n.Target, n.Address}
	if !q.subject.is(key, n.Node, n.Pod) {
		return
	}
	if known := q.names.current[key]; (known.Name != n.Name || !sameHolder(known, n)) && n.Time.After(known.Time) {
		q.names.current[key] = n
	}
	// A reload has moved the backend to another slot.
	if holder, byName := q.subject.holders[key]; byName && n.Time.After(holder.seen) && n.Name != holder.Name {
		q.dropHolder(key, n.Time)
	}
}

// dropHolder stops following an address that no longer has the name that was asked about.
func (q *query) dropHolder(key backendKey, at time.Time) {
	delete(q.subject.holders, key)
	if b := q.backends[key]; b != nil && b.State != history.Out {
		b.State, b.Since, b.Read, b.seen = history.Out, time.Time{}, at, at
	}
}

// sameHolder allows for a source that does not know the node.
func sameHolder(a, b Naming) bool {
	return a.Address == b.Address && (a.Node == b.Node && a.Pod == b.Pod || b.Node == "")
}

// leavesName reports whether a change adds the address of the subject's last holder again, under another name.
func (q *query) leavesName(key backendKey, change event.Change, at time.Time) bool {
	holder, byName := q.subject.holders[key]
	return byName && change.Action == v1alpha1.ActionAdd && at.After(holder.seen) && !at.After(q.At)
}

// addAdopted adds the backends that were in their sets already, of a registrar that has never had to write.
func (q *query) addAdopted() {
	for key, n := range q.names.current {
		inferred := func(i Inference) bool { return i.Target == key.Target && i.Address == key.address }
		if q.backends[key] == nil && !slices.ContainsFunc(q.Inferred, inferred) {
			q.backends[key] = &Backend{
				Target: n.Target, Address: n.Address, Node: n.Node, Pod: n.Pod, Steps: []*Step{},
				Membership: q.carryForward(history.In, n.Time), Read: n.Time,
			}
		}
	}
}

// listNames fills in the answer's names: who had the name that was asked about, and what each backend is called.
func (q *query) listNames(holders map[event.Target][]Naming) {
	q.Names = slices.Concat(slices.Collect(maps.Values(holders))...)
	for key, n := range q.names.current {
		listed := slices.ContainsFunc(q.Names, func(o Naming) bool {
			return o.Target == n.Target && o.Name == n.Name && o.Address == n.Address
		})
		if b := q.backends[key]; !listed && (b == nil || slices.Contains(q.Backends, b)) {
			q.Names = append(q.Names, n)
		}
	}
	slices.SortFunc(q.Names, func(a, b Naming) int {
		return cmp.Or(a.Time.Compare(b.Time), compareTargets(a.Target, b.Target), cmp.Compare(a.Name, b.Name))
	})
}
