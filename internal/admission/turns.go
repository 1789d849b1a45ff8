package admission

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/projection"
)

// A controller that [asksOnce] has a worker in the call for the whole hold, and the DaemonSet
// controller has only two. So workloads of one kind take turns, and the other workers stay free.

// refuseOutOfTurn returns nil if the deletion may be held now. Otherwise it sees to it that the controller asks again.
func (s *Server) refuseOutOfTurn(ctx context.Context, pod *corev1.Pod) *response {
	ahead := s.heldAheadOf(pod)
	if ahead == nil {
		return nil
	}
	owner := metav1.GetControllerOf(pod)
	if _, queued := s.queued.LoadOrStore(owner.UID, true); !queued {
		go s.touchInTurn(context.WithoutCancel(ctx), pod)
	}
	return tryAgain("lbreg drains one %s at a time, so pod %s/%s waits for pod %s",
		owner.Kind, pod.Namespace, pod.Name, ahead.Key())
}

// heldAheadOf returns a pod of another workload of the same kind, whose deletion is being held.
func (s *Server) heldAheadOf(pod *corev1.Pod) *v1alpha1.HeldPod {
	owner, holds := metav1.GetControllerOf(pod), projection.List[v1alpha1.LBHold](s.caches.holds)
	i := slices.IndexFunc(holds, func(h *v1alpha1.LBHold) bool {
		held := h.Spec.Pod
		return held != nil && held.OwnerKind == owner.Kind && held.OwnerUID != owner.UID &&
			h.Spec.Request == v1alpha1.Deletion && hold.Waits(h, time.Now())
	})
	if i < 0 {
		return nil
	}
	return holds[i].Spec.Pod
}

// touchInTurn changes the pod when its turn has come, or when this replica stops. That ends its controller's backoff.
func (s *Server) touchInTurn(ctx context.Context, pod *corev1.Pod) {
	// Pod conditions are dated to the second, so a touch within a second of the last would change nothing.
	_ = wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) {
		return s.heldAheadOf(pod) == nil || s.stopping.Load(), nil
	})
	s.queued.Delete(metav1.GetControllerOf(pod).UID)
	ctx, cancel := context.WithTimeout(ctx, reviewTime)
	defer cancel()
	if err := touch(ctx, s.Kube, pod); err != nil {
		s.Log.WarnContext(ctx, "a rollout goes on only after its controller's backoff", "error", err)
	}
}
