// Package status is the function that writes conditions, phases and Kubernetes Events.
//
// It derives everything from the ledgers and the snapshot. An event only says
// where to look. It patches only its own fields, and only when they change.
package status

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Function handles [bus.WakeRegistrar] and [bus.WakeNode].
type Function struct {
	Kube      *kube.Client
	Snapshots snapshots
	Now       func() time.Time
	Log       *slog.Logger

	cluster    atomic.Pointer[types.UID]
	registrars registrarCache
	eventLimit eventLimit
	// patching has a lock for each registrar, by a hash of its name.
	patching [64]sync.Mutex
}

type snapshots interface {
	Read(ctx context.Context) (*snapshot.Snapshot, error)
}

// Handle implements [event.Handler].
func (f *Function) Handle(ctx context.Context, e event.Event) (err error) {
	switch named := kube.IsName(e.Subject()); {
	case named && e.Type() == bus.WakeRegistrar:
		var wake bus.RegistrarWake
		if wake, err = event.DataOf[bus.RegistrarWake](e); err == nil {
			err = f.syncRegistrar(ctx, e.Subject(), wake.Balancers)
		}
	case named && e.Type() == bus.WakeNode:
		var wake bus.NodeWake
		if wake, err = event.DataOf[bus.NodeWake](e); err == nil {
			err = f.syncNode(ctx, e.Subject(),
				kube.Versions{Registrars: wake.RegistrarsVersion, Ledgers: wake.LedgersVersion})
		}
	default:
		err = fmt.Errorf("%w: status takes %s or %s with a name as the subject",
			event.ErrMalformed, bus.WakeRegistrar, bus.WakeNode)
	}
	switch {
	case kube.IsRace(err):
		return event.Again(50 * time.Millisecond)
	case apierrors.IsNotFound(err):
		return nil // deleted since it was read
	}
	return err
}

func (f *Function) clusterID(ctx context.Context) (types.UID, error) {
	if id := f.cluster.Load(); id != nil {
		return *id, nil
	}
	id, err := f.Kube.ClusterID(ctx)
	if err == nil {
		f.cluster.Store(&id)
	}
	return id, err
}
