package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/text"
)

// registrars has those that the log names.
type registrars struct {
	// only is the one that was asked about, if any.
	only string
	// deleted has every registrar. Its time is zero if it exists at the time that was asked about.
	deleted map[string]time.Time
}

// leavesOut notes an event's registrar, and reports whether that is another than the one that was asked about.
func (r registrars) leavesOut(e history.Entry, at time.Time) bool {
	switch e.Type {
	case event.RegistrarAdded, event.RegistrarChanged, event.RegistrarDeleted, event.WriteDecided,
		event.WriteConfirmed, event.WriteFailed, event.HealthChanged, event.BalancerReloaded, event.BalancerNamed:
	default:
		return false
	}
	switch _, known := r.deleted[e.Subject]; {
	case e.Type == event.RegistrarDeleted && !e.Time.After(at):
		r.deleted[e.Subject] = e.Time
	case !known || e.IsAboutRegistrar() && !e.Time.After(at):
		r.deleted[e.Subject] = time.Time{}
	}
	// Another registrar's edit can be the cause of this one's write.
	return r.only != "" && e.Subject != r.only && !e.IsAboutRegistrar()
}

func (q *query) checkRegistrar() error {
	if _, known := q.registrars.deleted[q.registrars.only]; known || q.registrars.only == "" {
		return nil
	}
	return fmt.Errorf("the log has no registrar %q%s: check the spelling",
		q.registrars.only, text.ItHas(slices.Collect(maps.Keys(q.registrars.deleted))))
}

// putDeletedLast keeps the order within the live registrars, and within the deleted ones.
func (q *query) putDeletedLast() {
	q.Deleted = map[string]time.Time{}
	for _, target := range q.Targets() {
		if at := q.registrars.deleted[target.Registrar]; !at.IsZero() {
			q.Deleted[target.Registrar] = at
		}
	}
	rank := func(b *Backend) int {
		if q.Deleted[b.Registrar].IsZero() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(q.Backends, func(a, b *Backend) int { return cmp.Compare(rank(a), rank(b)) })
}
