package server

import (
	"context"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/metrics"
	"github.com/lbreg/lbreg/internal/server/peers"
)

// hasPeers reports whether other pods have embedded servers too. Replicas that share a NATS have nothing to copy.
func (s Settings) hasPeers() bool { return s.Peers != "" && s.NatsUrl == "" }

func (s Settings) checkPeers() error {
	if _, err := labels.Parse(s.Peers); err != nil {
		return fmt.Errorf("LBREG_PEERS=%q is not a label selector: give one such as app.kubernetes.io/name=lbreg",
			s.Peers)
	}
	return nil
}

// runAmongPeers stands for election as one of several replicas, until ctx ends.
func (p *process) runAmongPeers(ctx context.Context, b *bus.Bus, lead func(term context.Context) error) error {
	// A rollout stops the pod that has the folder only once this one is ready.
	if !p.embedded.AwaitFolder(ctx, p.candidate.Standby) {
		return nil
	}
	// Taking over the folder restarts the server.
	if err := await(ctx, b.Check); err != nil {
		return err
	}
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	p.replica = &peers.Replica{
		Client: p.client, Namespace: p.settings.Namespace, Pod: pod, Selector: p.settings.Peers,
		Listen: p.settings.PeersAddr, Server: p.embedded, Bus: b, Storage: p.storage(),
		Log: p.log.With("component", "peers"),
	}
	stop, err := p.replica.Start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	p.metrics.MustRegister(metrics.NewPeers(p.replica.OnOtherNodes))
	campaign := func(ctx context.Context) error { return p.candidate.Run(ctx, lead) }
	return p.replica.Stand(ctx, p.candidate.Standby, campaign)
}

// beginTerm returns the leadership of a term, once any other replica's log has been copied.
func (p *process) beginTerm(term context.Context) (leadership bus.Leadership, end func()) {
	leadership, end = bus.Leadership{Term: p.candidate.Term(), Confirm: p.candidate.Confirm}, func() {}
	if p.replica != nil {
		leadership.CaughtUp, end = p.replica.BeginTerm(term)
	}
	return leadership, end
}
