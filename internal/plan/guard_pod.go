package plan

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// toLetPodsLeave returns the held backends of leaving pods that the set can do without.
//
// The safeguards hold all backends or none. But a pod's replacement starts only once the pod has left, so
// pods must go a few at a time, while the other held backends serve.
func toLetPodsLeave(c *setCounts, rows []row) (released []*row) {
	var leaving []*row
	serving := tally{c.good, c.healthUnknown}
	for i := range rows {
		r := &rows[i]
		if r.held.Code == "" {
			continue
		}
		serving = serving.add(c, r, 1)
		if r.intent == intentDrain && r.pod != nil && r.pod.Leaving() {
			leaving = append(leaving, r)
		}
	}
	// Every set must keep the same pod, though each is planned at its own time. So the earlier event goes first.
	slices.SortStableFunc(leaving, func(a, b *row) int {
		return cmp.Or(patience(a.pod)-patience(b.pod), cmp.Compare(a.pod.Cause, b.pod.Cause))
	})
	for _, r := range leaving {
		left := serving.add(c, r, -1)
		cannotWait := r.pod.Terminating || r.pod.Hold.NoReplacement || r.drainIsOurs()
		if left.good >= c.Registrar.Spec.MinSize() || cannotWait && left.good+left.healthUnknown > 0 {
			serving, released = left, append(released, r)
		}
	}
	return released
}

// tally counts backends that take traffic. OCI reports no health for minutes after a set has changed its size.
type tally struct{ good, healthUnknown int }

func (t tally) add(c *setCounts, r *row, n int) tally {
	switch {
	case r.good(&c.Registrar.Spec):
		t.good += n
	case r.open() && r.observed.Health == provider.HealthUnknown:
		t.healthUnknown += n
	}
	return t
}

// patience orders leaving pods by how long they can wait. A terminating pod stops first, so it is the last to keep.
func patience(pod *event.Pod) int {
	switch {
	case pod.Terminating:
		return 0
	case pod.Hold.NoReplacement:
		return 1
	}
	return 2
}
