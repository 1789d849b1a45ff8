package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

const (
	// maxMessage bounds what an error's message adds to the status.
	maxMessage = 1024
	// notFoundAttempts is how often a former balancer must be missing to count as deleted.
	notFoundAttempts = 5
)

var reasons = map[provider.Code]v1alpha1.Reason{
	provider.Conflict:        v1alpha1.ReasonBalancerBusy,
	provider.Refused:         v1alpha1.ReasonWriteFailed,
	provider.NotFound:        v1alpha1.ReasonBalancerNotFound,
	provider.Unauthenticated: v1alpha1.ReasonCredentialsInvalid,
	provider.Misconfigured:   v1alpha1.ReasonInvalidSpec,
	provider.Throttled:       v1alpha1.ReasonThrottled,
	provider.Unavailable:     v1alpha1.ReasonBalancerUnavailable,
}

func unavailable(message string) *provider.Error {
	return &provider.Error{Code: provider.Unavailable, Message: message}
}

func asProviderError(err error) *provider.Error {
	if known, ok := errors.AsType[*provider.Error](err); ok {
		return known
	}
	return unavailable(err.Error())
}

// fail records an error, and when to try again. Set is empty unless a write
// failed. The count is in the ledger because a new wake-up resets JetStream's own.
func (s *balancerSync) fail(ctx context.Context, r *registrar, reason v1alpha1.Reason, set, message string) {
	attempts := int32(1)
	if r.record.Generation != r.Generation {
		r.record.Generation, r.record.Notices = r.Generation, nil // they were about an earlier spec
	} else if last := r.record.Failure; last != nil {
		attempts += last.Attempts
	}
	now := s.now()
	notBefore := now.Add(backoff.After(int(attempts))).Truncate(time.Microsecond)
	r.record.Failure = &v1alpha1.Failure{
		Reason: reason, Message: text.Truncate(text.Clean(message), maxMessage), Set: set, Attempts: attempts,
		At: metav1.NewMicroTime(now), NotBefore: metav1.NewMicroTime(notBefore),
		SyncRequest: r.SyncRequest(),
	}
	s.againBy(notBefore)
	s.Log.WarnContext(ctx, "sync failed",
		"registrar", r.Name, "balancer", s.balancer, "reason", reason, "attempts", attempts, "error", message)
}

// balancerFailed records a failure to reach or read the balancer.
func (s *balancerSync) balancerFailed(ctx context.Context, r *registrar, err error) {
	code, last := provider.CodeOf(err), r.record.Failure
	s.fail(ctx, r, cmp.Or(reasons[code], v1alpha1.ReasonBalancerUnavailable), "", err.Error())

	// A balancer that was replaced must block nothing. A 404 may only mean
	// "forbidden", though, so it has to repeat, and what may be left is named.
	repeated := code == provider.NotFound && last != nil && last.Reason == v1alpha1.ReasonBalancerNotFound
	former := !r.namesBalancer() && r.DeletionTimestamp == nil
	if repeated && former && r.record.Failure.Attempts >= notFoundAttempts {
		r.record = v1alpha1.BalancerRecord{ID: s.balancer, Generation: r.Generation, Notices: []v1alpha1.Notice{{
			Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonFormerBalancerFailed,
			Message: fmt.Sprintf("the former balancer %s was not found; if it still exists, remove %s from it by hand",
				s.balancer, ledger.LeftBehind(&r.record)),
		}}}
	}
}

// backingOff reports whether it is too soon after a failure. A person's edit or
// request cuts the wait short, and so does the end of the cause. Changes in the cluster do not.
func (s *balancerSync) backingOff(r *registrar) bool {
	failure := r.record.Failure
	if failure == nil || !s.Now().Before(failure.NotBefore.Time) {
		return false
	}
	edited := r.record.Generation != r.Generation
	requested := failure.SyncRequest != r.SyncRequest()
	retried := slices.ContainsFunc(s.cluster.Nodes, func(n *event.Node) bool {
		return n.Retry != nil && n.Retry.Seen.After(failure.At.Time)
	})
	recovered := failure.Reason == v1alpha1.ReasonClusterUnknown && s.cluster.Fresh(s.Now()) == nil
	// Only after a failed read: a failed write may itself be what the watch saw.
	reachable := failure.Reason == v1alpha1.ReasonBalancerUnavailable && failure.Set == "" && s.balancerChanged
	return !edited && !requested && !retried && !recovered && !reachable
}
