// Package hold decides when an eviction or a deletion that lbreg holds may pass.
//
// It does no I/O. It does not decide which backends drain either: a hold's status
// reaches the planner through the snapshot, and the ledger shows the result.
package hold

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

const (
	// writeTime is what a hold gets on top of drain.timeout, for the balancer's writes.
	// By default that makes 105 s, and cluster-autoscaler gives up after 120 s.
	writeTime = 45 * time.Second
	// longest bounds a hold, whatever drain.timeout says.
	longest = 15 * time.Minute
	// minLapse is longer than the pause between the attempts of any known caller.
	minLapse = 30 * time.Second
)

// The users that the garbage collector deletes pods as: its own, or the one that all controllers share.
const (
	GarbageCollector  = "system:serviceaccount:kube-system:generic-garbage-collector"
	ControllerManager = "system:kube-controller-manager"
)

const replicaSetController = "system:serviceaccount:kube-system:replicaset-controller"

// Name returns the name of the hold for a pod or a node.
func Name(uid types.UID) string { return string(uid) }

// Limit returns how long a request that concerns the registrars may be held.
func Limit(registrars []*v1alpha1.LBRegistrar) time.Duration {
	var timeout time.Duration
	for _, r := range registrars {
		timeout = max(timeout, r.Spec.DrainTimeout())
	}
	return min(timeout+writeTime, longest)
}

// Passes reports whether the request may pass. That needs no running controller once the deadline has come.
func Passes(h *v1alpha1.LBHold, now time.Time) bool {
	return h.Status.ReleasedAt != nil || !now.Before(h.Spec.Deadline.Time) || fromTheFuture(h, now)
}

// Lapsed reports whether a pod's hold is over although the pod has not left. Either the caller
// has stopped asking, or something else refused its request after lbreg had let it pass.
func Lapsed(h *v1alpha1.LBHold, now time.Time) bool {
	if h.Spec.Pod == nil {
		return false
	}
	last := h.Spec.LastAttempt.Time
	switch {
	case h.Status.ReleasedAt != nil:
		last = h.Status.ReleasedAt.Time
	case last.After(h.Spec.Deadline.Time):
		last = h.Spec.Deadline.Time
	}
	return now.Sub(last) > longestPause(h.Spec) || fromTheFuture(h, now)
}

// longestPause is how long a caller that has not given up may be silent.
func longestPause(spec v1alpha1.LBHoldSpec) time.Duration {
	// The ten retries of client-go are spread over the whole hold, so a long hold has long pauses.
	pause := max(minLapse, spec.Deadline.Sub(spec.Since.Time)/5)
	if spec.Requester == GarbageCollector || spec.Requester == ControllerManager {
		// It doubles its pause after each refusal, and no change of the pod shortens that.
		pause += spec.LastAttempt.Sub(spec.Since.Time)
	}
	if spec.Requester == replicaSetController {
		// It asks for up to 500 pods in a round, at 20 a second.
		pause += 25 * time.Second
	}
	return pause
}

// Waits reports whether a caller is still being kept waiting.
func Waits(h *v1alpha1.LBHold, now time.Time) bool { return !Passes(h, now) && !Lapsed(h, now) }

// fromTheFuture reports whether the hold was made by a clock that was ahead. Its deadline would never come.
func fromTheFuture(h *v1alpha1.LBHold, now time.Time) bool {
	return h.Spec.Since.Sub(now) > ledger.MaxClockSkew
}

// Counted reports whether the pod has been unready for long enough that disruption budgets know of it.
func Counted(h *v1alpha1.LBHold, now time.Time) bool {
	return olderThan(h.Status.UnreadySince, proxyLag, now)
}

// Early reports whether the hold was released for a reason that can fail requests.
func Early(status v1alpha1.LBHoldStatus) bool {
	return status.ReleasedAt != nil && status.Reason != v1alpha1.ReasonDrained
}

func stamp(t time.Time) *metav1.MicroTime { return new(metav1.NewMicroTime(t)) }

// olderThan is false for a time that is not set.
func olderThan(t *metav1.MicroTime, age time.Duration, now time.Time) bool {
	return t != nil && now.Sub(t.Time) >= age
}
