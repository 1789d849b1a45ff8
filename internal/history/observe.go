package history

import (
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// A backend whose health changes more than maxHealthChanges times in one window is flapping. It then gets one
// summary for each window. Windows follow the clock, so all the summaries of a set share an event.
const (
	healthWindow     = 5 * time.Minute
	maxHealthChanges = 3
)

// Flaps counts the recent changes of health of one registrar's backends at one balancer. It only limits what is
// logged, so starting again from the zero value loses nothing but counts.
type Flaps struct {
	window   time.Time
	backends map[backendKey]flap
}

type backendKey struct{ set, address string }

type flap struct {
	// changes counts those in this window. If the backend is flapping, it counts only those that were not logged.
	changes  int
	flapping bool
}

// Sync is one registrar's sync with one balancer.
type Sync struct {
	Registrar string
	// Before and After are the ledger's record of the balancer.
	Before, After *v1alpha1.BalancerRecord
	// Observed is the read that led from one to the other. It has the reasons for failed health checks.
	Observed provider.State
	Time     time.Time
}

func (s Sync) reloaded() bool {
	return s.Before.Started != nil && s.After.Started != nil && s.After.Started.After(s.Before.Started.Time)
}

// Observe returns the events for what a sync saw: a reload, changes of health, and the names of backends.
// It takes the Flaps that it returned last time, and changes neither argument.
func Observe(s Sync, earlier Flaps) (events []event.Event, flaps Flaps) {
	source, registrar, before, after, now := string(bus.Reconcile), s.Registrar, s.Before, s.After, s.Time
	if s.reloaded() {
		reload := event.Reload{Registrar: registrar, Balancer: after.ID, Started: after.Started.Time}
		events = append(events, event.New(event.NewID(), source, event.BalancerReloaded, registrar, now, reload))
	}

	previous := map[backendKey]*v1alpha1.BackendRecord{}
	for set, b := range before.Backends() {
		previous[backendKey{set, b.Address}] = b
	}
	flaps = Flaps{window: now.Truncate(healthWindow), backends: map[backendKey]flap{}}
	newWindow := !flaps.window.Equal(earlier.window)
	for _, set := range after.Sets {
		var changes []event.HealthChange
		for i := range set.Backends {
			b := &set.Backends[i]
			key := backendKey{set.Name, b.Address}
			count, change := earlier.backends[key].next(previous[key], b, newWindow)
			if count != (flap{}) {
				flaps.backends[key] = count
			}
			if change != nil {
				changes = append(changes, *change)
			}
		}
		addDetails(changes, s.Observed, set.Name)
		target := event.Target{Registrar: registrar, Balancer: after.ID, Set: set.Name}
		for _, list := range splitBySize(changes) {
			report := event.HealthReport{Target: target, Changes: list}
			events = append(events, event.New(event.NewID(), source, event.HealthChanged, registrar, now, report))
		}
	}
	return append(events, observeNames(s, previous)...), flaps
}

// next counts one read of a backend, and returns what to log for it, if anything.
func (f flap) next(before, after *v1alpha1.BackendRecord, newWindow bool) (flap, *event.HealthChange) {
	if !after.Registered {
		return f, nil
	}
	if newWindow && !f.flapping {
		f.changes = 0
	}
	changed := healthChanged(before, after)
	if changed {
		f.changes++
	}
	switch {
	case f.flapping && newWindow:
		summary := healthOf(after)
		summary.Flapping, summary.Skipped = f.changes > 0, f.changes
		return flap{flapping: summary.Flapping}, summary
	case f.flapping || !changed:
		return f, nil
	case f.changes > maxHealthChanges:
		change := healthOf(after)
		change.Flapping = true
		return flap{flapping: true}, change
	default:
		return f, healthOf(after)
	}
}

// healthChanged expects a backend that has just joined to be healthy or not yet checked, and logs neither.
func healthChanged(before, after *v1alpha1.BackendRecord) bool {
	if before == nil || !before.Registered {
		return provider.Health(after.Health) == provider.Unhealthy
	}
	return before.Health != after.Health
}

func healthOf(b *v1alpha1.BackendRecord) *event.HealthChange {
	return &event.HealthChange{Address: b.Address, Node: b.Node, Pod: b.Pod, Health: provider.Health(b.Health)}
}

func addDetails(changes []event.HealthChange, observed provider.State, set string) {
	const maxLength = 200
	i := slices.IndexFunc(observed.Sets, func(s provider.Set) bool { return s.Name == set })
	if i < 0 || len(changes) == 0 {
		return
	}
	details := map[string]string{}
	for _, b := range observed.Sets[i].Backends {
		details[netip.AddrPortFrom(b.Address, b.Port).String()] = b.HealthDetail
	}
	for i := range changes {
		changes[i].Detail = text.Truncate(details[changes[i].Address], maxLength)
	}
}
