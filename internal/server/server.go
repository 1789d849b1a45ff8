// Package server runs the bridge and the functions in a process.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/internal/server/metrics"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// startTimeout is how long each thing that lbreg needs gets to appear.
const startTimeout = 10 * time.Second

// process is one "lbreg run".
type process struct {
	settings   Settings
	components Components
	client     *kube.Client
	log        *slog.Logger
	metrics    *metrics.Registry
	candidate  *election.Candidate
	// identity is the process's name in the election.
	identity string

	// The rest is what health checks read.
	stored  atomic.Pointer[snapshot.Head]
	standby atomic.Bool
}

// Run runs the components until ctx ends.
func Run(ctx context.Context, components Components, version string, settings Settings, client *kube.Client, log *slog.Logger) error {
	p := &process{
		settings: settings, components: components, client: client, log: log,
		metrics: metrics.New(version, settings.Resync), identity: election.NewIdentity(),
		candidate: &election.Candidate{Client: client, Namespace: settings.Namespace, Log: log.With("component", bridgeComponent)},
	}
	if err := await(ctx, client.CheckInstalled); err != nil {
		return err
	}
	b, disconnect, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer disconnect()
	handlers, err := p.handlers(b)
	if err != nil {
		return err
	}
	stopOps, err := p.serveOps(ctx, b)
	if err != nil {
		return err
	}
	defer stopOps()
	stopProfiles, err := serveProfiles(ctx, settings, log)
	if err != nil {
		return err
	}
	defer stopProfiles()

	shared := newConsumers(ctx, b, handlers)
	defer shared.stop()
	if !components.bridge {
		shared.start()
		<-ctx.Done()
		return nil
	}

	// Consumers wait for some bridge, or wake-ups left from the last run would find its snapshot, gone stale.
	ownNats := settings.NatsUrl == ""
	p.candidate.Standby = func() {
		p.standby.Store(true)
		p.metrics.Cluster.StandBy()
		if !ownNats {
			shared.start()
		}
	}
	return p.candidate.Run(ctx, p.identity, func(term context.Context) error {
		if !ownNats {
			return p.lead(term, b, shared.start)
		}
		// The next leader has a NATS of its own, and ours must not go on beside it.
		own := newConsumers(term, b, handlers)
		defer own.stop()
		return p.lead(term, b, own.start)
	})
}

// connect reaches NATS, starting it first if none is named.
func (p *process) connect(ctx context.Context) (b *bus.Bus, disconnect func(), err error) {
	stopServer := func() {}
	options := p.settings.NatsOptions(p.settings.NatsUrl)
	if p.settings.NatsUrl == "" {
		server, err := p.embed(ctx)
		if err != nil {
			return nil, nil, err
		}
		stopServer, options = server.stop, []nats.Option{nats.InProcessServer(server)}
	}
	if b, err = bus.Connect(p.settings.NatsUrl, p.log, options...); err != nil {
		stopServer()
		return nil, nil, err
	}
	disconnect = func() { b.Close(); stopServer() }
	if err := await(ctx, b.Check); err != nil {
		disconnect()
		return nil, nil, fmt.Errorf("cannot use NATS (check LBREG_NATS_URL and its credentials, or unset it to use the embedded server): %w", err)
	}
	return b, disconnect, nil
}

func (p *process) embed(ctx context.Context) (*embedded, error) {
	cluster, err := p.client.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := p.settings.dataDir(string(cluster))
	if err != nil {
		return nil, err
	}
	server, err := startEmbedded(p.settings.NatsListen, dir, p.log)
	if err != nil {
		return nil, err
	}
	if p.identity, err = lastingIdentity(dir); err != nil {
		server.stop()
		return nil, err
	}
	return server, nil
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
