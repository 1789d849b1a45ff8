// Package reconcile is the function that changes balancers.
//
// One call syncs one balancer, under its lease, for every registrar that uses
// it. It never waits. While a write or a drain runs it asks to be called again,
// and the next call finds its place in the ledger.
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
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/parallel"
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
	Parallel  parallel.Runner
	Now       func() time.Time
	Log       *slog.Logger
	// Synced, if set, is told of each read that left a registrar nothing to write.
	Synced func(registrar, balancer string)
	// Observed, if set, is told what each read changed in the ledger. It must not wait.
	Observed func(context.Context, history.Sync)

	watches watches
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
	badName := slices.ContainsFunc(wake.Registrars, func(name string) bool { return !kube.IsName(name) })
	if e.Type() != bus.WakeBalancer || wake.Balancer == "" || badName {
		return fmt.Errorf("%w: reconcile takes %s with a balancer and the names of its registrars",
			event.ErrMalformed, bus.WakeBalancer)
	}

	if pause, idle := f.watches.idle(wake.Balancer, e.ID(), f.Now()); idle {
		return event.Again(pause)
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
	return f.watches.end(wake.Balancer, e.ID(), f.sync(ctx, wake), f.Now())
}

// sync is one sync of one balancer. One registrar's error does not stop the others.
//
// The order of record, confirm and submit keeps the promises. The ledger is
// saved first, so a crash leaks no backend. The registrar and the nodes are read
// after that, so an edit or a deletion either stops the write or finds it in the ledger.
func (f *Function) sync(ctx context.Context, wake bus.BalancerWake) error {
	s, err := f.load(ctx, wake)
	if err != nil {
		return err
	}
	active := s.prepare(ctx)
	s.watch(ctx)
	s.balancerChanged = f.watches.begin(s.balancer)
	finished := s.follow(ctx, active)

	var written []string
	for _, group := range readOrder(active, finished) {
		if s.writeInFlight(active) {
			break
		}
		for _, read := range s.read(ctx, group) {
			d := s.plan(ctx, read)
			if d == nil {
				continue
			}
			if s.writeInFlight(active) || d.readsAny(written) {
				continue // a write has outdated the read, and brings the next sync
			}
			if err := s.record(ctx, d); err != nil {
				d.err = err
				continue
			}
			if err := s.confirm(ctx, d); err != nil {
				d.err = s.withdraw(ctx, d, err)
				continue
			}
			d.err = s.submit(ctx, d)
			written = append(written, d.set.Name)
		}
	}

	s.finish(ctx, active)
	s.watch(ctx)
	return s.result(ctx)
}
