package target

import (
	"cmp"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// Readiness is the result of a node's Ready condition and its gates.
type Readiness struct {
	// CannotJoin keeps a new node out. It does not remove one that is in the set.
	CannotJoin Reason
	// MustDrain removes a node that is in the set.
	MustDrain Reason
	// ChangesAt is when the result changes without any change in the cluster.
	ChangesAt time.Time
	// MayDrain means that MustDrain may be set later, without any change in the cluster.
	MayDrain bool
}

// Readiness checks the Ready condition, then each gate. The first check that
// fails gives CannotJoin, and a later one can still give MustDrain.
func (r *Rules) Readiness(node *event.Node, now time.Time) Readiness {
	var result Readiness
	if r.Spec.Skips(v1alpha1.PhaseReady) {
		return result
	}
	if !node.Ready {
		result.CannotJoin = Because(v1alpha1.ReasonNodeNotReady, "the Node is not Ready")
		if r.Spec.Drain.OnNotReady {
			result.MustDrain = Because(v1alpha1.ReasonNodeNotReady,
				"the Node is not Ready, and drain.onNotReady is set")
		}
	}
	if node.Ready && node.NetworkUnavailable {
		result.CannotJoin = Because(v1alpha1.ReasonNodeNotReady, "the Node has the condition NetworkUnavailable")
	}
	for _, gate := range r.gates {
		next := gate.check(node, r.cluster.Blind, r.Spec.Drain.OnNotReady, now)
		result.CannotJoin = cmp.Or(result.CannotJoin, next.CannotJoin)
		result.MustDrain = cmp.Or(result.MustDrain, next.MustDrain)
		result.MayDrain = result.MayDrain || next.MayDrain
		if !next.ChangesAt.IsZero() && (result.ChangesAt.IsZero() || next.ChangesAt.Before(result.ChangesAt)) {
			result.ChangesAt = next.ChangesAt
		}
	}
	return result
}

// StillUnready reports whether a node that began to drain for its readiness
// should go on draining. To come back, it must pass the same checks as a new node.
func (r *Rules) StillUnready(leaving v1alpha1.Reason, ready Readiness) bool {
	// A kubelet that has stopped no longer announces its shutdown: its Node just turns NotReady.
	leftUnready := leaving == v1alpha1.ReasonGateFailed || leaving == v1alpha1.ReasonShuttingDown ||
		leaving == v1alpha1.ReasonNodeNotReady && r.Spec.Drain.OnNotReady
	return leftUnready && ready.CannotJoin.Code != ""
}

// RetriedAt is when an operator last asked for the phase to be tried again.
func RetriedAt(node *event.Node, phase v1alpha1.Phase) time.Time {
	if node == nil || node.Retry == nil || cmp.Or(node.Retry.Phase, phase) != phase {
		return time.Time{}
	}
	return node.Retry.Seen
}
