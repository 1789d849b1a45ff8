// Package server runs the bridge and the functions in a process.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/internal/server/embedded"
	"github.com/lbreg/lbreg/internal/server/metrics"
	"github.com/lbreg/lbreg/internal/server/peers"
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
	// embedded is nil if LBREG_NATS_URL is set.
	embedded *embedded.Server
	// replica is nil unless other pods have embedded servers too.
	replica *peers.Replica
	// admission is nil unless the process serves webhooks.
	admission *admission.Server
	// stopWatching ends reconcile's watches of HAProxy.
	stopWatching func()
	// stores are the bridge's, while it runs.
	stores atomic.Pointer[kube.Stores]

	// The rest is what health checks read.
	stored  atomic.Pointer[snapshot.Head]
	standby atomic.Bool
	// publishedAt is when this term's bridge last completed a batch.
	publishedAt atomic.Pointer[time.Time]
}

// Run runs the components until ctx ends.
func Run(
	ctx context.Context, components Components, version string,
	settings Settings, client *kube.Client, log *slog.Logger,
) error {
	p := &process{
		settings: settings, components: components, client: client, log: log,
		metrics: metrics.New(version, settings.Resync),
		candidate: &election.Candidate{
			Client: client, Namespace: settings.Namespace, Identity: election.NewIdentity(),
			Log: log.With("component", bridgeComponent),
		},
	}
	if err := await(ctx, client.CheckInstalled); err != nil {
		return err
	}
	stopAdmission, err := p.serveAdmission(ctx)
	if err != nil {
		return err
	}
	defer stopAdmission()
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

	// A standby relays too, so that the history can be read while there is no leader.
	if err := b.RelayReads(ctx); err != nil {
		return err
	}
	// Consumers wait for a bridge. Otherwise, wake-ups left from the last run would find a stale snapshot.
	ownNats := p.embedded != nil
	p.candidate.Standby = func() {
		p.standby.Store(true)
		p.metrics.Cluster.StandBy()
		if ownNats {
			// Our snapshot stops changing, so nothing would tell a watch that its registrar is gone.
			// The end of our term is too early: reloads must be restored while the API server is away.
			p.stopWatching()
		} else {
			shared.start()
		}
	}
	lead := func(term context.Context) error {
		if !ownNats {
			return p.lead(term, b, shared.start)
		}
		// The next leader has its own NATS, so our functions must stop with our term.
		own := newConsumers(term, b, handlers)
		defer own.stop()
		return p.lead(term, b, own.start)
	}
	if settings.hasPeers() {
		return p.runAmongPeers(ctx, b, lead)
	}
	return p.candidate.Run(ctx, lead)
}

// connect reaches NATS, starting it first if none is named.
func (p *process) connect(ctx context.Context) (b *bus.Bus, disconnect func(), err error) {
	stopServer := func() {}
	options := p.settings.NatsOptions(p.settings.NatsUrl)
	if p.settings.NatsUrl == "" {
		if err := p.embed(ctx); err != nil {
			return nil, nil, err
		}
		stopServer, options = p.embedded.Stop, p.embedded.ClientOptions()
	}
	if b, err = bus.Connect(p.settings.NatsUrl, p.log, options...); err != nil {
		stopServer()
		return nil, nil, err
	}
	disconnect = func() { b.Close(); stopServer() }
	if err := await(ctx, b.Check); err != nil {
		disconnect()
		return nil, nil, fmt.Errorf("cannot use NATS "+
			"(check LBREG_NATS_URL and its credentials, or unset it to use the embedded server): %w", err)
	}
	return b, disconnect, nil
}

func (p *process) embed(ctx context.Context) error {
	cluster, err := p.client.ClusterID(ctx)
	if err != nil {
		return err
	}
	dir, err := p.settings.dataDir(string(cluster))
	if err != nil {
		return err
	}
	start := embedded.Start
	if p.settings.hasPeers() {
		start = embedded.StartReplica
	}
	if p.embedded, err = start(ctx, p.settings.NatsListen, dir, p.log); err != nil {
		return err
	}
	p.candidate.Identity = cmp.Or(p.embedded.Identity(), p.candidate.Identity)
	return nil
}

// await gives check some time to pass, and returns its last error if it does not.
func await(ctx context.Context, check func(context.Context) error) (last error) {
	const interval = 200 * time.Millisecond
	_ = wait.PollUntilContextTimeout(ctx, interval, startTimeout, true, func(ctx context.Context) (bool, error) {
		if err := check(ctx); err == nil || last == nil || ctx.Err() == nil {
			last = err
		}
		return last == nil, nil
	})
	return last
}
