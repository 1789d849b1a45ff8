package why

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
)

func (q *query) takeHealth(e history.Entry) error {
	report, err := history.DataOf[event.HealthReport](e)
	if err != nil || e.Time.After(q.At) {
		return err
	}
	for _, change := range report.Changes {
		if key := (backendKey{report.Target, change.Address}); q.subject.is(key, change.Node, change.Pod) {
			q.health[key] = last(append(q.health[key], HealthChange{e.Time, report.Target, change}), maxNotes)
		}
	}
	return nil
}

func (q *query) takeReload(e history.Entry) error {
	reload, err := history.DataOf[event.Reload](e)
	if err == nil && !reload.Started.After(q.At) {
		key := history.Writer{Registrar: reload.Registrar, Balancer: reload.Balancer}
		q.reloads[key] = last(append(q.reloads[key], reload), maxNotes)
	}
	return err
}

// addBalancerEvents adds the changes of health, and the reloads of the balancers that the answer names.
func (q *query) addBalancerEvents() {
	for _, changes := range q.health {
		q.Health = append(q.Health, changes...)
	}
	slices.SortStableFunc(q.Health, func(a, b HealthChange) int {
		return cmp.Or(a.Time.Compare(b.Time), compareTargets(a.Target, b.Target), cmp.Compare(a.Address, b.Address))
	})
	for _, target := range q.Targets() {
		key := history.Writer{Registrar: target.Registrar, Balancer: target.Balancer}
		q.Reloads = append(q.Reloads, q.reloads[key]...)
		delete(q.reloads, key)
	}
	slices.SortStableFunc(q.Reloads, func(a, b event.Reload) int { return a.Started.Compare(b.Started) })
}
