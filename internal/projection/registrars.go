package projection

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func scopeOf(registrars []*v1alpha1.LBRegistrar) snapshot.Scope {
	specs := make([]*v1alpha1.LBRegistrarSpec, len(registrars))
	var pods []string
	for i, r := range registrars {
		specs[i], pods = &r.Spec, append(pods, snapshot.PodServices(r)...)
	}
	scope := snapshot.ScopeOf(specs...)
	slices.Sort(pods)
	scope.Pods = slices.Compact(pods)
	return scope
}

// projectRegistrars sees no status: if a change of status woke reconcile, a
// failure would cancel its own backoff.
func (s *step) projectRegistrars(registrars []*v1alpha1.LBRegistrar) {
	for i := range s.last.Registrars {
		before := &s.last.Registrars[i]
		if !slices.ContainsFunc(registrars, func(r *v1alpha1.LBRegistrar) bool { return r.UID == before.UID }) {
			s.registrarChanged(event.NewID(), event.RegistrarDeleted, before.Name,
				event.RegistrarChange{Before: before})
		}
	}
	s.next.Naming = map[string][]string{}
	for _, r := range registrars {
		for _, id := range r.Spec.BalancerIDs() {
			s.next.Naming[id] = append(s.next.Naming[id], r.Name)
		}
		after := event.Registrar{
			Name: r.Name, UID: r.UID, Generation: r.Generation, Deleting: r.DeletionTimestamp != nil,
			Suspended: r.Suspended(), SyncRequest: r.SyncRequest(),
		}
		eventType, before := event.RegistrarAdded, s.last.Registrar(r.Name)
		if before != nil && before.UID == r.UID {
			eventType, after.Cause = event.RegistrarChanged, before.Cause
		} else {
			before = nil
		}
		if before == nil || *before != after {
			after.Cause = event.NewID()
			s.registrarChanged(after.Cause, eventType, r.Name,
				event.RegistrarChange{Before: before, After: &after, Spec: &r.Spec})
		}
		s.next.Registrars = append(s.next.Registrars, after)
	}
}

func (s *step) registrarChanged(id, eventType, name string, change event.RegistrarChange) {
	s.Registrars = append(s.Registrars, change)
	announce(s, id, eventType, name, change)
}

// keepDeparted carries the causes of deletions along for as long as a ledger lists their nodes or pods.
func (s *step) keepDeparted(registrars []*v1alpha1.LBRegistrar) {
	if len(s.departed) == 0 {
		return
	}
	for _, r := range registrars {
		for _, backend := range r.Ledger.Backends() {
			s.keepCause(backend.NodeUID)
			s.keepCause(backend.PodUID)
		}
	}
}

func (s *step) keepCause(uid types.UID) {
	if cause, ok := s.departed[uid]; ok {
		if s.next.Departed == nil {
			s.next.Departed = map[types.UID]string{}
		}
		s.next.Departed[uid] = cause
	}
}
