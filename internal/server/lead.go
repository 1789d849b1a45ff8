package server

import (
	"context"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/bridge"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/metrics"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// lead runs the bridge for one term, and calls published for each snapshot.
func (p *process) lead(term context.Context, b *bus.Bus, published func()) error {
	// A term often begins as the API server comes back, when it may refuse for a moment.
	if err := await(term, func(ctx context.Context) error { _, err := p.client.ClusterID(ctx); return err }); err != nil {
		return err
	}
	p.standby.Store(false)
	p.metrics.Cluster.Lead(true)
	defer p.metrics.Cluster.Lead(false)
	queues := metrics.Queues{Bus: b}
	p.metrics.MustRegister(queues)
	defer p.metrics.Unregister(queues)
	if err := b.HearReports(term, p.metrics.Cluster.Hear); err != nil {
		return err
	}
	stopPlugins, err := p.feedPlugins(term, b)
	if err != nil {
		return err
	}
	defer stopPlugins()
	return (&bridge.Bridge{
		Kube: p.client, Bus: b, Resync: p.settings.Resync, Log: p.log.With("component", bridgeComponent),
		Storage: bus.Storage{Replicas: p.settings.NatsReplicas, MaxAge: p.settings.HistoryMaxAge, MaxBytes: p.settings.HistoryMaxMib << 20},
		Published: func(s *snapshot.Snapshot, registrars []*v1alpha1.LBRegistrar) {
			p.stored.Store(new(s.Head))
			p.metrics.Cluster.Published(s, registrars)
			published()
		},
	}).Run(term)
}
