package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/functions/nodeevents"
	"github.com/lbreg/lbreg/functions/reconcile"
	"github.com/lbreg/lbreg/functions/status"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/internal/server/metrics"
)

// functions makes the functions of one process, which share a reader of the snapshot.
// With no bus, it makes only nodeevents.
func functions(settings Settings, client *kube.Client, b *bus.Bus, log *slog.Logger) map[bus.Function]event.Handler {
	nodeEvents := &nodeevents.Function{Kube: client, Log: log.With("component", bus.NodeEvents)}
	if b == nil {
		return map[bus.Function]event.Handler{bus.NodeEvents: nodeEvents}
	}
	snapshots, reporter := b.NewSnapshotReader(), metrics.Reporter{Bus: b}
	opener := providers.NewOpener(client, settings.Namespace, settings.OciEndpoint)
	opener.Plugins = plugins.On(b)
	recorder := &history.Recorder{Append: b.Log, Log: log.With("component", bus.Reconcile)}
	return map[bus.Function]event.Handler{
		bus.NodeEvents: nodeEvents,
		bus.Reconcile: &reconcile.Function{
			Kube: client, Snapshots: snapshots, Bus: reporter, Synced: reporter.Synced, Now: time.Now,
			Log:       log.With("component", bus.Reconcile),
			Balancers: watchedOpener{opener, reporter}, Plugins: opener.Plugins, Observed: recorder.Record,
		},
		bus.Status: &status.Function{
			Kube: client, Snapshots: snapshots, Now: time.Now, Log: log.With("component", bus.Status),
		},
	}
}

// watchedOpener opens balancers whose calls are counted.
type watchedOpener struct {
	*providers.Opener
	reporter metrics.Reporter
}

func (o watchedOpener) Open(ctx context.Context, spec *v1alpha1.LBRegistrarSpec, id string) (providers.Opened, error) {
	opened, err := o.Opener.Open(ctx, spec, id)
	if err == nil {
		opened.Balancer = o.reporter.Watch(id, opened.Balancer)
	}
	return opened, err
}
