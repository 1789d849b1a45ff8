package server

import (
	"context"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/bridge"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/knative"
	"github.com/lbreg/lbreg/internal/server/metrics"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// lead runs the bridge for one term, and calls published for each snapshot.
func (p *process) lead(term context.Context, b *bus.Bus, published func()) error {
	// A term often begins as the API server comes back, when it may refuse for a moment.
	answers := func(ctx context.Context) error { _, err := p.client.ClusterID(ctx); return err }
	if err := await(term, answers); err != nil {
		return err
	}
	leadership, endTerm := p.beginTerm(term)
	defer endTerm()
	p.standby.Store(false)
	p.metrics.Cluster.Lead(true)
	defer p.metrics.Cluster.Lead(false)
	monitor := &knative.Monitor{Client: p.client, Namespace: p.settings.Namespace, Log: p.log}
	if len(p.components.remote) > 0 {
		go monitor.Run(term)
	}
	go p.watchComponents(term, b, monitor)
	activators := metrics.Activators{Ready: func() (int, bool) { a := monitor.Activators(); return a.Ready, a.Found }}
	p.metrics.MustRegister(activators)
	defer p.metrics.Unregister(activators)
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
	history := metrics.NewHistory()
	p.metrics.MustRegister(history)
	defer p.metrics.Unregister(history)
	defer p.publishedAt.Store(nil)
	observe, stopHolding := p.startHolding(term)
	defer stopHolding()
	defer p.stores.Store(nil)
	return (&bridge.Bridge{
		Kube: p.client, Bus: b, Resync: p.settings.Resync, Log: p.log.With("component", bridgeComponent),
		Storage:         p.storage(),
		Leadership:      leadership,
		HistoryWritable: history.SetWritable,
		Watching:        p.stores.Store,
		Observed:        observe,
		Published: func(s *snapshot.Snapshot, registrars []*v1alpha1.LBRegistrar) {
			p.stored.Store(new(s.Head))
			p.publishedAt.Store(new(time.Now()))
			p.metrics.Cluster.Published(s, registrars)
			published()
		},
	}).Run(term)
}

func (p *process) storage() bus.Storage {
	storage := bus.Storage{
		Replicas: p.settings.NatsReplicas, MaxAge: p.settings.HistoryMaxAge, MaxBytes: p.settings.HistoryMaxMib << 20,
	}
	if p.embedded != nil {
		storage.Room = p.embedded.Room
	}
	return storage
}
