package election

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lock is a Lease that creates its namespace, as the first run outside a cluster needs.
// A Lease in some other namespace would not exclude an lbreg that is installed later.
type lock struct {
	resourcelock.LeaseLock
	namespaces corev1client.NamespaceInterface
	log        *slog.Logger
	// refused gets an error that no retry would fix.
	refused chan<- error
	// transitions is set to the Lease's count of leader changes at each write.
	transitions *atomic.Int64
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	// A call that hangs would otherwise keep a standby from ever trying again.
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil {
		l.refused = nil
	}
	l.reportRefusal(err, "grant get, create and update on the Lease "+l.Describe())
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.transitions.Store(int64(record.LeaderTransitions))
	err := l.LeaseLock.Create(ctx, record)
	if apierrors.IsNotFound(err) {
		if err := l.createNamespace(ctx); err != nil {
			return err
		}
		err = l.LeaseLock.Create(ctx, record)
	}
	l.reportRefusal(err, "grant get, create and update on the Lease "+l.Describe())
	return err
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.transitions.Store(int64(record.LeaderTransitions))
	return l.LeaseLock.Update(ctx, record)
}

func (l *lock) createNamespace(ctx context.Context) error {
	name := l.LeaseMeta.Namespace
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := l.namespaces.Create(ctx, namespace, metav1.CreateOptions{})
	switch {
	case err == nil:
		l.log.InfoContext(ctx, "created the namespace of the Lease", "namespace", name)
	case apierrors.IsAlreadyExists(err):
		return nil
	}
	l.reportRefusal(err, "create the namespace "+name+" for lbreg's Lease")
	return err
}

func (l *lock) reportRefusal(err error, fix string) {
	if apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		select {
		case l.refused <- fmt.Errorf("%s, or set LBREG_NAMESPACE to where lbreg may hold one: %w", fix, err):
		default:
		}
	}
}
