package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/ops"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// serveOps serves health, settings and metrics, unless LBREG_OPS_ADDR is empty.
func (p *process) serveOps(ctx context.Context, b *bus.Bus) (stop func(), err error) {
	if p.settings.OpsAddr == "" {
		return func() {}, nil
	}
	endpoints := ops.Endpoints{
		Live: []ops.Check{
			ops.Ping, {Name: "workers", Run: p.metrics.Handlers.Check},
			{Name: "nats", Run: func(ctx context.Context) error { return p.checkNats(ctx, b) }},
		},
		Ready:    []ops.Check{{Name: "kubernetes", Run: p.client.CheckInstalled}, {Name: "nats", Run: b.Check}},
		Settings: p.settings.configz(p.components.String()), Metrics: p.metrics.Handler(), Log: p.log,
	}
	if p.components.bridge {
		endpoints.Live = append(endpoints.Live, ops.Check{Name: "election", Run: p.candidate.Check})
		endpoints.Ready = append(endpoints.Ready, ops.Check{Name: "bridge", Run: p.checkBridge})
	}
	if p.admission != nil {
		endpoints.Ready = append(endpoints.Ready, ops.Check{Name: admissionComponent, Run: p.admission.Check})
	}
	if stop, err = ops.Listen(ctx, p.settings.OpsAddr, endpoints.Handler(), time.Second, p.log); err != nil {
		return nil, fmt.Errorf("cannot serve health and metrics "+
			"(choose another LBREG_OPS_ADDR, or stop the lbreg that has it): %w", err)
	}
	return stop, nil
}

// checkNats fails for what a restart would fix. That excludes an outage of an external server,
// and a full disk. It includes any lasting failure of the embedded server's streams in memory.
func (p *process) checkNats(ctx context.Context, b *bus.Bus) error {
	if p.embedded == nil {
		return b.CheckOpen(ctx)
	}
	return errors.Join(b.CheckOpen(ctx), p.embedded.Check(ctx), p.checkPublishing())
}

func (p *process) checkPublishing() error {
	if at := p.publishedAt.Load(); at != nil && time.Since(*at) > snapshot.MaxAge {
		return fmt.Errorf("the bridge has not published to the embedded NATS server for %s", snapshot.MaxAge)
	}
	return nil
}

// checkBridge passes for a standby, or a rollout would wait for it for ever.
func (p *process) checkBridge(context.Context) error {
	if p.standby.Load() {
		return nil
	}
	if head := p.stored.Load(); head != nil {
		return head.Fresh(time.Now())
	}
	return errors.New("no snapshot has been stored yet")
}

func serveProfiles(ctx context.Context, settings Settings, log *slog.Logger) (stop func(), err error) {
	if settings.ProfileAddr == "" {
		return func() {}, nil
	}
	if stop, err = ops.Listen(ctx, settings.ProfileAddr, ops.Profiles(), 0, log); err != nil {
		return nil, fmt.Errorf("cannot serve profiles (choose another LBREG_PROFILE_ADDR): %w", err)
	}
	return stop, nil
}
