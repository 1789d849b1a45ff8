package admission

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/text"
)

// attemptInterval is how often a hold's latest attempt is stored.
const attemptInterval = 5 * time.Second

// newHold returns the hold for every eviction from a node.
func newHold(req *request, kind v1alpha1.HeldRequest, node *corev1.Node, limit time.Duration) *v1alpha1.LBHold {
	now := metav1.NowMicro()
	return &v1alpha1.LBHold{
		ObjectMeta: metav1.ObjectMeta{Name: hold.Name(node.UID)},
		Spec: v1alpha1.LBHoldSpec{
			Node: node.Name, NodeUID: node.UID, Request: kind, Requester: text.Truncate(req.UserInfo.Username, 256),
			Since: now, LastAttempt: now, Deadline: metav1.NewMicroTime(now.Add(limit)),
		},
	}
}

// forPod turns a new hold into that of one pod.
func forPod(h *v1alpha1.LBHold, pod *corev1.Pod, services []string) *v1alpha1.LBHold {
	h.Name = hold.Name(pod.UID)
	h.Spec.Pod = &v1alpha1.HeldPod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Services: services}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		h.Spec.Pod.OwnerKind, h.Spec.Pod.OwnerUID = owner.Kind, owner.UID
	}
	return h
}

// resume returns the hold that an earlier attempt made, or nil, and notes this attempt in it.
func (s *Server) resume(ctx context.Context, name string) (*v1alpha1.LBHold, error) {
	h, err := kube.Find(ctx, s.Kube.Holds.Get, name)
	switch now := time.Now(); {
	case h == nil:
		return nil, err
	case hold.Lapsed(h, now):
		return nil, s.Kube.DeleteHold(ctx, h)
	case h.Spec.Pod == nil || hold.Passes(h, now) || now.Sub(h.Spec.LastAttempt.Time) < attemptInterval:
		return h, nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"lastAttempt":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
	h, err = s.Kube.Holds.Patch(ctx, name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: kube.FieldManager})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return h, err
}

// create stores a hold, or returns the one that another request has just stored.
func (s *Server) create(ctx context.Context, h *v1alpha1.LBHold) (*v1alpha1.LBHold, error) {
	created, err := s.Kube.Holds.Create(ctx, h, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if apierrors.IsAlreadyExists(err) {
		return s.Kube.Holds.Get(ctx, h.Name, metav1.GetOptions{})
	}
	return created, err
}

// await returns the hold as it is once it passes, or when the time is up.
func (s *Server) await(ctx context.Context, h *v1alpha1.LBHold, limit time.Duration) *v1alpha1.LBHold {
	if limit <= 0 || hold.Passes(h, time.Now()) {
		return h
	}
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, limit, false, func(context.Context) (bool, error) {
		if cached := projection.Get[v1alpha1.LBHold](s.caches.holds, h.Name); cached != nil && cached.UID == h.UID {
			h = cached
		}
		return hold.Passes(h, time.Now()) || s.stopping.Load(), nil
	})
	return h
}

// answerFor lets the request pass if each of its holds does, with a warning if that can fail requests.
func answerFor(pod *corev1.Pod, holds ...*v1alpha1.LBHold) *response {
	answer := allow()
	for _, h := range holds {
		switch {
		case !hold.Passes(h, time.Now()):
			why := h.Status.Message
			if why == "" {
				why = "the drain is about to begin"
			}
			return tryAgain(
				"lbreg holds pod %s/%s until load balancers have stopped using it, and until %s at most: %s",
				pod.Namespace, pod.Name, h.Spec.Deadline.UTC().Format(time.RFC3339), why)
		case h.Status.ReleasedAt == nil:
			answer.Warnings = append(answer.Warnings,
				"lbreg: the hold reached its deadline, so requests may fail; see lbreg status")
		case hold.Early(h.Status):
			answer.Warnings = append(answer.Warnings, fmt.Sprintf("lbreg: pod %s: %s", pod.Name, h.Status.Message))
		}
	}
	return answer
}
