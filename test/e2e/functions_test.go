package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/bridge"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/functions/reconcile"
	"github.com/lbreg/lbreg/functions/status"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/providers"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/rig"
)

// functions runs only the bridge, and leaves each call of a function to the
// test, which can so move a worker's clock on in place of waiting for minutes.
type functions struct {
	w          *World
	bus        *bus.Bus
	js         jetstream.JetStream
	log        *slog.Logger
	stopBridge func()
	// now is the clock of the workers.
	now func() time.Time
}

func startFunctions(w *World) *functions {
	f := &functions{w: w, log: slog.New(slog.NewTextHandler(w.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	f.now = time.Now
	f.bus, f.js = connect(w, startNATS(w).url())
	f.startBridge()
	w.Cleanup(func() { f.stopBridge() })
	return f
}

func (f *functions) startBridge() {
	ctx, cancel := context.WithCancel(f.w.Context())
	var running sync.WaitGroup
	running.Go(func() {
		b := &bridge.Bridge{
			Kube: f.w.Kube, Bus: f.bus, Storage: bus.Storage{Replicas: 1}, Resync: time.Hour, Log: f.log,
		}
		if err := b.Run(ctx); err != nil && ctx.Err() == nil {
			f.w.Error(err)
		}
	})
	f.stopBridge = func() { cancel(); running.Wait() }
}

// awaitSnapshot waits until the snapshot has the registrar, and exactly these nodes.
func (f *functions) awaitSnapshot(nodes ...int) {
	f.w.Helper()
	reader := f.bus.NewSnapshotReader()
	f.w.Eventually("the snapshot", func() error {
		s, err := reader.Read(f.w.Context())
		if err == nil && (s.Registrar(Web) == nil ||
			!slices.EqualFunc(s.Nodes, nodes, func(node *event.Node, n int) bool { return node.Name == Name(n) })) {
			return fmt.Errorf("it has %d nodes and %d registrars", len(s.Nodes), len(s.Registrars))
		}
		return err
	})
}

func (f *functions) clock(ahead time.Duration) func() time.Time {
	return func() time.Time { return f.now().Add(ahead) }
}

func (f *functions) status(ahead time.Duration) *status.Function {
	return &status.Function{Kube: f.w.Kube, Snapshots: f.bus.NewSnapshotReader(), Now: f.clock(ahead), Log: f.log}
}

// sync has a cold worker reconcile the balancer once, and status report on it.
func (f *functions) sync(ahead time.Duration) error {
	w := f.w
	worker := &reconcile.Function{
		Kube: w.Kube, Snapshots: f.bus.NewSnapshotReader(), Bus: f.bus, Now: f.clock(ahead), Log: f.log,
		Balancers: providers.NewOpener(w.Kube, rig.Namespace, w.Rig.OCIEndpoint()),
	}
	wake := event.New(event.NewID(), "test", bus.WakeRegistrar, Web, time.Now(), struct{}{})
	for _, err := range []error{
		worker.Handle(w.Context(), balancerWake(w, Web)), f.status(ahead).Handle(w.Context(), wake),
	} {
		if _, again := errors.AsType[event.AgainError](err); err != nil && !again {
			return err
		}
	}
	return nil
}

// settle syncs until the set holds the nodes, and no write or failure is outstanding.
func (f *functions) settle(ahead time.Duration, nodes ...int) {
	w := f.w
	w.Helper()
	w.Eventually("the balancer to settle", func() error {
		w.Must(f.sync(ahead))
		r := w.Registrar(Web)
		record := r.Ledger.Balancer(w.LB.ID)
		if got := w.LB.Endpoints(Web); !slices.Equal(got, At(Port, nodes...)) || record.Write != nil ||
			record.Failure != nil || record.ConfirmedGeneration != r.Generation {
			return fmt.Errorf("it holds %q, and the ledger %+v", got, record)
		}
		return nil
	})
}

// serveByHand is [World.Serve] with the one node 1.
func serveByHand(w *World) *functions {
	w.AddNode(1)
	w.Register(Web)
	f := startFunctions(w)
	f.awaitSnapshot(1)
	f.settle(0, 1)
	return f
}

// ledgerNodes returns the nodes in the ledger of the registrar [Web].
func ledgerNodes(w *World) (nodes []string) {
	for _, backend := range w.Registrar(Web).Ledger.Backends() {
		nodes = append(nodes, backend.Node)
	}
	return nodes
}
