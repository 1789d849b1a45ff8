package plan_test

import (
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// balancer takes a write whole or not at all, and has no preconditions.
type balancer struct {
	sets  []*provider.Set
	limit int
	// latency is how long a write takes.
	latency time.Duration
	// health is Healthy if nil.
	health func(provider.Backend) provider.Health
	// refuses says which backends cannot be added, or given another machine.
	refuses func(provider.Backend) bool
	// refusesWrite refuses a write for any reason.
	refusesWrite func(provider.Write) bool
	// setsOffline makes it take SetOffline as HAProxy does, which hides the drain flag.
	setsOffline   bool
	setsCheckPort bool
	// started is when it last reloaded.
	started time.Time
	// fault is the answer to every write, if it is set.
	fault provider.Code
	// late has the writes that were answered with Unavailable, and may yet land.
	late []provider.Write
}

func newBalancer(sets ...string) *balancer {
	b := &balancer{}
	for _, name := range sets {
		b.sets = append(b.sets, &provider.Set{Name: name})
	}
	return b
}

func (b *balancer) set(name string) *provider.Set {
	return b.sets[slices.IndexFunc(b.sets, func(s *provider.Set) bool { return s.Name == name })]
}

func (b *balancer) total() (n int) {
	for _, set := range b.sets {
		n += len(set.Backends)
	}
	return n
}

func (b *balancer) read(names []string) provider.State {
	state := provider.State{Limit: b.limit, Total: b.total(), Started: b.started, OldWorkers: !b.started.IsZero()}
	state.Capabilities.SetsOffline, state.Capabilities.SetsCheckPort = b.setsOffline, b.setsCheckPort
	for _, set := range b.sets {
		if !slices.Contains(names, set.Name) {
			continue
		}
		view := *set
		view.Backends = slices.Clone(set.Backends)
		for i, backend := range view.Backends {
			view.Backends[i].Health = provider.Healthy
			if b.health != nil {
				view.Backends[i].Health = b.health(backend)
			}
		}
		state.Sets = append(state.Sets, view)
	}
	return state
}

func (b *balancer) write(w provider.Write) *provider.Error {
	if b.fault == provider.Unavailable {
		b.late = append(b.late, w)
	}
	if b.fault != "" {
		return &provider.Error{Code: b.fault, Message: "the balancer is unwell"}
	}
	if b.refusesWrite != nil && b.refusesWrite(w) {
		return &provider.Error{Code: provider.Refused, Message: "not allowed"}
	}
	return b.apply(w)
}

func (b *balancer) apply(w provider.Write) *provider.Error {
	set := b.set(w.Set)
	backends := slices.Clone(set.Backends)
	for _, gone := range w.Remove {
		backends = slices.DeleteFunc(backends, named(gone.Name))
	}
	for _, update := range w.Update {
		i := slices.IndexFunc(backends, named(update.Name))
		if i < 0 {
			return &provider.Error{Code: provider.Conflict, Message: "no such backend"}
		}
		have := &backends[i]
		if update.InstanceID != have.InstanceID && b.refuses != nil && b.refuses(update) {
			return &provider.Error{Code: provider.Refused, Message: "no such instance"}
		}
		have.Weight, have.Drain, have.InstanceID, have.Incomplete = update.Weight, update.Drain, update.InstanceID, false
		have.CheckPort = update.CheckPort
		if offline := update.SetOffline; offline != nil {
			have.Offline, have.Standby, have.Drain = *offline, *offline, have.Drain && !*offline
		}
	}
	for _, added := range w.Add {
		added.Name = netip.AddrPortFrom(added.Address, added.Port).String()
		if slices.ContainsFunc(backends, named(added.Name)) {
			return &provider.Error{Code: provider.Conflict, Message: "it is there already"}
		}
		if b.refuses != nil && b.refuses(added) {
			return &provider.Error{Code: provider.Refused, Message: "outside the subnet"}
		}
		backends = append(backends, added)
		set.Declared = slices.DeleteFunc(set.Declared, named(added.Name))
	}
	if set.Limit > 0 && len(backends) > set.Limit || b.limit > 0 && b.total()-len(set.Backends)+len(backends) > b.limit {
		return &provider.Error{Code: provider.Refused, Message: "limit exceeded"}
	}
	set.Backends = backends
	return nil
}

func named(name string) func(provider.Backend) bool {
	return func(b provider.Backend) bool { return b.Name == name }
}
