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

// maxMessage bounds what a provider's message adds to the status.
const maxMessage = 1024

var reasons = map[provider.Code]v1alpha1.Reason{
	provider.Conflict:        v1alpha1.ReasonBalancerBusy,
	provider.Refused:         v1alpha1.ReasonWriteFailed,
	provider.NotFound:        v1alpha1.ReasonBalancerNotFound,
	provider.Unauthenticated: v1alpha1.ReasonCredentialsInvalid,
	provider.Misconfigured:   v1alpha1.ReasonInvalidSpec,
	provider.Throttled:       v1alpha1.ReasonThrottled,
	provider.Unavailable:     v1alpha1.ReasonBalancerUnavailable,
}

func asProviderError(err error) *provider.Error {
	if known, ok := errors.AsType[*provider.Error](err); ok {
		return known
	}
	return &provider.Error{Code: provider.Unavailable, Message: err.Error()}
}

// fail records an error, and when to try again. The count is in the ledger
// because a new wake-up resets JetStream's own.
func (t *turn) fail(ctx context.Context, reason v1alpha1.Reason, message, set string) {
	attempts := int32(1)
	if last := t.record.Failure; last != nil && t.record.Generation == t.registrar.Generation {
		attempts += last.Attempts
	}
	if t.record.Generation != t.registrar.Generation {
		t.record.Notices = nil // they were about an earlier spec
	}
	now := t.now()
	notBefore := now.Add(backoff.After(int(attempts))).Truncate(time.Microsecond)
	t.record.Generation = t.registrar.Generation
	t.record.Failure = &v1alpha1.Failure{
		Reason: reason, Message: text.Truncate(text.Clean(message), maxMessage), Set: set, Attempts: attempts,
		At: metav1.NewMicroTime(now), NotBefore: metav1.NewMicroTime(notBefore),
		SyncRequest: t.registrar.Annotations[v1alpha1.SyncAnnotation],
	}
	t.settled = true
	t.againBy(notBefore)
	t.Log.WarnContext(ctx, "sync failed", "registrar", t.registrar.Name, "balancer", t.balancer, "reason", reason, "attempts", attempts, "error", message)
}

// balancerFailed records a failure to reach or read the balancer.
func (t *turn) balancerFailed(ctx context.Context, err error) {
	code, last := provider.CodeOf(err), t.record.Failure
	t.fail(ctx, cmp.Or(reasons[code], v1alpha1.ReasonBalancerUnavailable), err.Error(), "")

	// A balancer that was replaced must block nothing. A 404 may only mean
	// "forbidden", though, so it has to repeat, and what may be left is named.
	const patience = 5
	repeated := code == provider.NotFound && last != nil && last.Reason == v1alpha1.ReasonBalancerNotFound
	if repeated && !t.named() && t.registrar.DeletionTimestamp == nil && t.record.Failure.Attempts >= patience {
		t.record = v1alpha1.BalancerRecord{ID: t.balancer, Generation: t.registrar.Generation, Notices: []v1alpha1.Notice{{
			Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonFormerBalancerFailed,
			Message: fmt.Sprintf("the former balancer %s was not found; if it still exists, remove %s from it by hand", t.balancer, ledger.LeftBehind(&t.record)),
		}}}
	}
}

func (t *turn) writeFailed(ctx context.Context, write *v1alpha1.Write, failure *provider.Error, backendsBlamed bool) {
	reason := cmp.Or(reasons[failure.Code], v1alpha1.ReasonWriteFailed)
	if backendsBlamed {
		reason = v1alpha1.ReasonRefused
	}
	t.fail(ctx, reason, fmt.Sprintf("could not %s in set %q: %v", write.Summary, write.Set, failure), write.Set)
}

// backingOff reports whether it is too soon after a failure, and if so asks for
// a pass when it is not. A person's edit or request cuts the wait short; churn does not.
func (t *turn) backingOff() bool {
	failure := t.record.Failure
	if failure == nil || !t.Now().Before(failure.NotBefore.Time) {
		return false
	}
	retried := slices.ContainsFunc(t.cluster.Nodes, func(n *event.Node) bool { return n.Retry != nil && n.Retry.Seen.After(failure.At.Time) })
	recovered := failure.Reason == v1alpha1.ReasonClusterUnknown && t.cluster.Fresh(t.Now()) == nil
	if retried || recovered || t.record.Generation != t.registrar.Generation || failure.SyncRequest != t.registrar.Annotations[v1alpha1.SyncAnnotation] {
		return false
	}
	t.againBy(failure.NotBefore.Time)
	return true
}
