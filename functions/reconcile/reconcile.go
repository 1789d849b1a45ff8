// Package reconcile is the function that changes balancers.
//
// A call takes one balancer, under its lease, and gives each of its registrars
// a turn: read, plan, record, confirm, submit. It never waits. While a write or
// a drain runs it asks to be called again, and finds its place in the ledger.
package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/internal/snapshot"
)

const source = "reconcile"

// Function handles [bus.WakeBalancer].
type Function struct {
	Kube      *kube.Client
	Snapshots snapshots
	Bus       messageBus
	Balancers opener
	Plugins   plugins.Client
	Now       func() time.Time
	Log       *slog.Logger
	// Synced, if set, is told of each read that left a registrar nothing to write.
	Synced func(registrar, balancer string)
}

type snapshots interface {
	Read(ctx context.Context) (*snapshot.Snapshot, error)
}

type messageBus interface {
	Lease(ctx context.Context, name string) (release func(), err error)
	// Log returns once the events are stored.
	Log(ctx context.Context, events ...event.Event) error
	StoreInput(ctx context.Context, writer string, parts []bus.Part) error
}

type opener interface {
	Open(ctx context.Context, spec *v1alpha1.LBRegistrarSpec, id string) (providers.Opened, error)
}

// Handle implements [event.Handler].
func (f *Function) Handle(ctx context.Context, e event.Event) error {
	wake, err := event.DataOf[bus.BalancerWake](e)
	if err != nil {
		return err
	}
	if e.Type() != bus.WakeBalancer || wake.Balancer == "" || slices.ContainsFunc(wake.Registrars, func(name string) bool { return !kube.IsName(name) }) {
		return fmt.Errorf("%w: reconcile takes %s with a balancer and the names of its registrars", event.ErrMalformed, bus.WakeBalancer)
	}

	release, err := f.Bus.Lease(ctx, wake.Balancer)
	if errors.Is(err, bus.ErrLeaseHeld) {
		// Its holder may have read the state before this event's cause, so the event must stay.
		return event.Again(wait.Jitter(50*time.Millisecond, 2))
	}
	if err != nil {
		return err
	}
	defer release()

	p := &pass{Function: f, balancer: wake.Balancer, started: f.Now()}
	if err := p.load(ctx, wake.Registrars); err != nil {
		return err
	}
	if err := p.run(ctx); err != nil {
		return err
	}
	if p.againAt.IsZero() {
		return nil
	}
	return event.Again(p.againAt.Sub(f.Now()))
}
