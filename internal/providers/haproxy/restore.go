package haproxy

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/internal/providers/watch"
	"github.com/lbreg/lbreg/provider"
)

// memoryLifetime is how long a worker may run unseen before someone else may have written to it.
const memoryLifetime = 3 * time.Second

// owners has the options of the registrar that owns each address of a backend.
type owners map[netip.AddrPort]options

// restore gives a new worker what the last one had.
func (w *watcher) restore(ctx context.Context) error {
	subscribers := slices.DeleteFunc(w.subscribers(), func(s *subscription) bool { return s.Mode == watch.Observe })
	sets := slices.DeleteFunc(setsOf(subscribers), func(name string) bool { return len(w.memory[name]) == 0 })
	backends, err := w.session.readBackends(ctx, sets)
	if err != nil {
		return err
	}
	outdated := min(time.Since(w.lastContact), w.session.worker.uptime) > memoryLifetime
	for _, b := range backends {
		// Outdated memory is still better than no servers at all.
		if outdated && slices.ContainsFunc(b.servers, (*server).present) {
			delete(w.lastReload, b.name)
			continue
		}
		w.lastReload[b.name] = compareSlots(w.memory[b.name], b.servers)
		owned := owners{}
		for _, s := range subscribers {
			for _, backend := range s.Sets[b.name] {
				owned[addressOf(backend)] = s.balancer.options
			}
		}
		e := newEditor(w.session, b, options{})
		e.restore(w.memory[b.name], owned)
		if err := w.send(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func compareSlots(before, after []*server) slotsAfterReload {
	filled := func(s *server) bool { return s.kind == slot && !s.free }
	switch {
	case !slices.ContainsFunc(before, filled):
		return slotsUnseen
	case slices.ContainsFunc(after, filled):
		return slotsKept
	}
	return slotsLost
}

// refill adds the backends that went missing before this process saw them.
func (w *watcher) refill(ctx context.Context, subscribers []*subscription) error {
	for _, s := range subscribers {
		if s.Mode != watch.Refill {
			continue
		}
		seen := func(name string) bool { _, known := w.memory[name]; return known }
		backends, err := w.session.readBackends(ctx, slices.DeleteFunc(setsOf([]*subscription{s}), seen))
		if err != nil {
			return err
		}
		for _, b := range backends {
			e := newEditor(w.session, b, s.balancer.options)
			e.refill(s.Sets[b.name])
			if err := w.send(ctx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// send only logs a refusal. The next sync meets it too, and reports it.
func (w *watcher) send(ctx context.Context, e *editor) error {
	changes := len(e.creations) + len(e.lines)
	switch err := e.flush(ctx); {
	case err != nil && provider.CodeOf(err) == provider.Unavailable:
		return err
	case err != nil:
		w.log.WarnContext(ctx, "cannot restore every server after HAProxy reloaded", "set", e.name, "error", err)
	case changes > 0:
		w.log.InfoContext(ctx, "restored servers after HAProxy reloaded", "set", e.name, "changes", changes)
	}
	return nil
}

func (e *editor) refill(backends []provider.Backend) {
	if slices.ContainsFunc(backends, func(b provider.Backend) bool { return e.present[addressOf(b)] != nil }) {
		return
	}
	backends = slices.DeleteFunc(sortedByAddress(backends), func(b provider.Backend) bool {
		return b.Incomplete || validate(provider.Write{Add: []provider.Backend{b}}) != nil
	})
	e.expect(backends)
	weight := max(e.defaultWeight(), 1)
	for _, want := range backends {
		want.Weight = weight
		e.add(want)
	}
}

// restore collects the changes that undo a reload, and keeps those made in the file.
func (e *editor) restore(before []*server, owned owners) {
	e.discardStale(before)
	var moved []*server
	for _, old := range before {
		options, isOwned := owned[old.address]
		if !isOwned || !old.present() || old.incomplete() {
			continue
		}
		e.options = options
		now := e.byName[old.name]
		switch same := now != nil && now.address == old.address; {
		case same && now.present():
			e.restoreState(now, old)
		case same && now.removed():
			e.send(e.enable(now, wantedAs(old, now)))
		case old.kind == slot && now != nil && now.fillable():
			e.fill(now, wantedAs(old, now))
		case e.present[old.address] != nil:
			// The file now has a line for it.
			e.restoreState(e.present[old.address].primary(), old)
		case old.kind == dynamicServer && len(e.slots) == 0:
			e.create(old.name, wantedAs(old, nil))
		case old.kind != fileServer || !old.inMaintenance():
			moved = append(moved, old)
		}
	}
	// These come last, so that they take no slot that another is returning to.
	for _, g := range groupByAddress(moved, (*server).present) {
		e.options = owned[g[0].address]
		e.add(wantedAs(g.primary(), nil))
	}
	e.closeFreeSlots()
}

// discardStale takes out what the file or an old state file brought back. Open requests may finish.
func (e *editor) discardStale(before []*server) {
	for _, old := range before {
		now := e.byName[old.name]
		if now == nil || !now.present() {
			continue
		}
		switch {
		case now.kind == slot && (old.free || old.address != now.address):
			delete(e.present, now.address)
			e.takeOut(now)
		case old.removed() && old.address == now.address:
			e.takeOut(now)
		}
	}
}

// restoreState takes a server that survived the reload.
func (e *editor) restoreState(now, old *server) {
	want := wantedAs(old, now)
	editedInFile := now.kind == fileServer && (now.admin|old.admin)&adminDisabledInFile != 0
	if editedInFile {
		want.SetOffline = nil
	}
	if now.name != old.name {
		want.Weight = now.weight
	}
	wasDown := !old.up() && !old.offline() && old.checked()
	if wasDown && now.up() && now.checked() {
		e.send(line{e.set(now, "health down")})
	}
	e.change(now, want)
}

// wantedAs describes a server as it was. If it still exists, a new weight in the file wins.
func wantedAs(old, now *server) provider.Backend {
	want := provider.Backend{
		Address: old.address.Addr(), Port: old.address.Port(), Weight: old.weight,
		Drain: old.draining(), SetOffline: new(old.inMaintenance()), Health: provider.Unhealthy,
	}
	if old.up() {
		want.Health = provider.Healthy
	}
	if now != nil && now.initialWeight != old.initialWeight {
		want.Weight = now.initialWeight
	}
	// So does its check port. If lbreg had set another, the next sync sets it again.
	want.CheckPort = uint16(cmp.Or(now, old).checkPort)
	return want
}
