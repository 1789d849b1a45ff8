// Package host runs the bridge and the functions in a process.
package host

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/bridge"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/functions/nodeevents"
	"github.com/lbreg/lbreg/functions/reconcile"
	"github.com/lbreg/lbreg/functions/status"
	"github.com/lbreg/lbreg/internal/balancers"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// startTimeout is how long each thing that lbreg needs gets to appear.
const startTimeout = 10 * time.Second

// workers is how many events each queue handles at once. Reconcile has many
// because a balancer that hangs holds one until its call times out.
var workers = map[bus.Queue]int{
	{Function: bus.Reconcile, Lane: bus.Urgent}:  64,
	{Function: bus.Reconcile, Lane: bus.Bulk}:    8,
	{Function: bus.NodeEvents, Lane: bus.Urgent}: 4,
	{Function: bus.NodeEvents, Lane: bus.Bulk}:   2,
	{Function: bus.Status, Lane: bus.Urgent}:     4,
	{Function: bus.Status, Lane: bus.Bulk}:       2,
}

// Run runs everything until ctx ends.
func Run(ctx context.Context, settings Settings, client *kube.Client, log *slog.Logger) error {
	if err := await(ctx, client.CheckInstalled); err != nil {
		return err
	}
	b, disconnect, err := connect(ctx, settings, client, log)
	if err != nil {
		return err
	}
	defer disconnect()

	var consumers sync.WaitGroup
	defer consumers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	// Wake-ups left from the last run would otherwise find its snapshot, gone stale.
	handlers := functions(settings, client, b, log)
	consume := sync.OnceFunc(func() {
		for _, queue := range bus.Queues() {
			consumers.Go(func() { b.Consume(ctx, queue, workers[queue], handlers[queue.Function]) })
		}
	})
	return (&bridge.Bridge{
		Kube: client, Bus: b, Resync: settings.Resync, Log: log.With("component", "bridge"),
		Storage:   bus.Storage{Replicas: settings.NatsReplicas, MaxAge: 7 * 24 * time.Hour, MaxBytes: 256 << 20},
		Published: func(*snapshot.Snapshot, []*v1alpha1.LBRegistrar) { consume() },
	}).Run(ctx)
}

func functions(settings Settings, client *kube.Client, b *bus.Bus, log *slog.Logger) map[bus.Function]event.Handler {
	snapshots := b.NewSnapshotReader()
	return map[bus.Function]event.Handler{
		bus.NodeEvents: &nodeevents.Function{Kube: client, Log: log.With("component", bus.NodeEvents)},
		bus.Reconcile: &reconcile.Function{
			Kube: client, Snapshots: snapshots, Bus: b, Now: time.Now, Log: log.With("component", bus.Reconcile),
			Balancers: balancers.NewOpener(client, settings.Namespace, settings.OciEndpoint),
		},
		bus.Status: &status.Function{Kube: client, Snapshots: snapshots, Now: time.Now, Log: log.With("component", bus.Status)},
	}
}

// connect reaches NATS, starting it first if none is named.
func connect(ctx context.Context, settings Settings, client *kube.Client, log *slog.Logger) (b *bus.Bus, disconnect func(), err error) {
	stopServer := func() {}
	var options []nats.Option
	if settings.NatsUrl == "" {
		cluster, err := client.ClusterID(ctx)
		if err != nil {
			return nil, nil, err
		}
		dir, err := settings.dataDir(string(cluster))
		if err != nil {
			return nil, nil, err
		}
		server, err := startEmbedded(settings.NatsListen, dir, log)
		if err != nil {
			return nil, nil, err
		}
		stopServer, options = server.stop, append(options, nats.InProcessServer(server))
	}
	if b, err = bus.Connect(settings.NatsUrl, log, options...); err != nil {
		stopServer()
		return nil, nil, err
	}
	disconnect = func() { b.Close(); stopServer() }
	if err := await(ctx, b.Check); err != nil {
		disconnect()
		return nil, nil, fmt.Errorf("cannot use NATS (check LBREG_NATS_URL, or unset it to use the embedded server): %w", err)
	}
	return b, disconnect, nil
}

// await gives check some time to pass, and returns its last error if it does not.
func await(ctx context.Context, check func(context.Context) error) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if err := check(ctx); err == nil || last == nil || ctx.Err() == nil {
			last = err
		}
		return last == nil, nil
	})
	return last
}
