package election

import (
	"context"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lock is a Lease that counts as won while its namespace does not exist. No
// install can be running there, and lbreg has no business making namespaces.
type lock struct {
	resourcelock.LeaseLock
	log     *slog.Logger
	refused chan<- error
	// homeless means that the namespace was missing at the last try.
	homeless bool
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	// A call that hangs would otherwise keep a standby from ever trying again.
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil {
		l.homeless, l.refused = false, nil
	}
	return record, raw, l.note(err)
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.LeaseLock.Create(ctx, record)
	if !apierrors.IsNotFound(err) {
		l.homeless = l.homeless && err != nil
		return l.note(err)
	}
	if !l.homeless {
		l.log.InfoContext(ctx, "leading without a Lease until its namespace exists: run no second lbreg meanwhile", "namespace", l.LeaseMeta.Namespace)
	}
	l.homeless = true
	return nil
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.homeless {
		return l.Create(ctx, record)
	}
	return l.LeaseLock.Update(ctx, record)
}

// note passes on a refusal, which no retry would mend.
func (l *lock) note(err error) error {
	if apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		select {
		case l.refused <- fmt.Errorf("grant get, create and update on the Lease %s, or set LBREG_NAMESPACE to where that is allowed: %w", l.Describe(), err):
		default:
		}
	}
	return err
}
