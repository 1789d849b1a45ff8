package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/internal/providers/watch"
	"github.com/lbreg/lbreg/provider"
)

// openTimeout bounds reading a registrar's Secrets for a watch.
const openTimeout = 5 * time.Second

// watch makes the balancer's watches match its registrars and their records.
func (s *balancerSync) watch(ctx context.Context) {
	var requests []registrarWatch
	for _, r := range s.registrars {
		mode, wanted := s.watchMode(r)
		if !wanted {
			continue
		}
		request := watch.Request{Mode: mode, Sets: r.watchedSets(), Log: s.Log.With("balancer", s.balancer)}
		if balancer := s.watchable(ctx, r); balancer != nil && len(request.Sets) > 0 {
			requests = append(requests, registrarWatch{
				name: r.Name, uid: r.UID, generation: r.Generation, balancer: balancer, request: request,
			})
		}
	}
	s.watches.replace(s.balancer, requests, s.Snapshots)
}

func (s *balancerSync) watchMode(r *registrar) (mode watch.Mode, wanted bool) {
	released := r.DeletionTimestamp != nil && !slices.Contains(r.Finalizers, v1alpha1.DeregisterFinalizer)
	switch {
	case !providers.CanWatch(&r.Spec) || !r.BelongsTo(s.cluster.Cluster) || released:
		return 0, false
	case r.Spec.DryRun:
		return watch.Observe, true
	case r.Suspended():
		return watch.Refill, true
	}
	return watch.Restore, true
}

// watchable returns nil if the balancer has never been opened, and cannot be.
func (s *balancerSync) watchable(ctx context.Context, r *registrar) watch.Balancer {
	last := s.watches.find(s.balancer, r.UID)
	// A registrar that is not suspended is opened for its reads, which picks up a new Secret.
	if last.balancer == nil || last.generation != r.Generation || r.Suspended() {
		ctx, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
		_ = s.open(ctx, r) // a read meets the same error, and records it
	}
	if r.opened.Watchable != nil {
		return r.opened.Watchable
	}
	return last.balancer
}

// watchedSets includes the backends of a write in flight, since the ledger has them first.
func (r *registrar) watchedSets() map[string][]provider.Backend {
	sets := map[string][]provider.Backend{}
	for _, name := range r.setNames() {
		sets[name] = nil
	}
	for set, b := range r.record.Backends() {
		if _, watched := sets[set]; watched {
			address := b.AddrPort()
			sets[set] = append(sets[set], provider.Backend{
				Address: address.Addr(), Port: address.Port(), Node: b.Node, Pod: b.Pod,
				Health: provider.Health(b.Health),
				Drain:  b.OwnsDrain, SetOffline: new(b.OwnsOffline), Incomplete: !b.Registered,
			})
		}
	}
	return sets
}
