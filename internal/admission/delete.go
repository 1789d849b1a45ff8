package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
)

const (
	// reviewTime is how long a review may take, so that it ends before the API server gives up on it.
	reviewTime = holdTimeoutSeconds*time.Second - 2*time.Second
	// clientRetries is how often client-go silently repeats a request that has a Retry-After.
	clientRetries = 10
)

// reviewDeletion holds the deletion of a pod that a balancer reaches.
func (s *Server) reviewDeletion(ctx context.Context, req *request) (*response, error) {
	began := time.Now()
	var pod corev1.Pod
	var options metav1.DeleteOptions
	if err := json.Unmarshal(req.OldObject.Raw, &pod); err != nil {
		return nil, fmt.Errorf("decode the pod: %w", err)
	}
	if err := json.Unmarshal(req.Options.Raw, &options); err != nil && len(req.Options.Raw) > 0 {
		return nil, fmt.Errorf("decode the options: %w", err)
	}
	if req.Name == "" || isDryRun(req, &options) || isForced(&pod, &options) {
		return allow(), nil
	}
	f, err := s.reaching(ctx, s.caches.writers(), &pod)
	if len(f.registrars) == 0 || err != nil {
		return allow(), err
	}
	h, refusal, err := s.holdDeletion(ctx, req, &pod, f)
	if refusal != nil {
		return refusal, nil
	}
	if h == nil || err != nil {
		return allow(), err
	}

	if isUrgent(req, &pod) {
		s.await(ctx, h, reviewTime-time.Since(began))
		return allow(), nil
	}
	var waited time.Duration
	if leave, ok := s.waiters.enter(req, &pod); ok {
		defer leave()
		h, waited = s.await(ctx, h, reviewTime-time.Since(began)), reviewTime
	}
	answer := answerFor(&pod, h)
	// Most controllers retry by themselves, and Retry-After would keep a worker busy in between.
	if !answer.Allowed && (!isController(req) || asksOnce(req, &pod)) {
		pause := h.Spec.Deadline.Sub(h.Spec.Since.Time)/clientRetries - waited
		answer.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(max(math.Ceil(pause.Seconds()), 1))}
	}
	return answer, nil
}

// holdDeletion returns neither a hold nor a refusal if the pod's node or namespace is past helping.
func (s *Server) holdDeletion(
	ctx context.Context, req *request, pod *corev1.Pod, f fronting,
) (h *v1alpha1.LBHold, refusal *response, err error) {
	if h, err := s.resume(ctx, hold.Name(pod.UID)); h != nil || err != nil {
		return h, nil, err
	}
	node, err := kube.Find(ctx, s.Kube.CoreV1().Nodes().Get, pod.Spec.NodeName)
	if node == nil || !kube.NodeIsReady(node) {
		return nil, nil, err
	}
	namespace, err := kube.Find(ctx, s.Kube.CoreV1().Namespaces().Get, pod.Namespace)
	if namespace == nil || namespace.DeletionTimestamp != nil {
		return nil, nil, err
	}
	if asksOnce(req, pod) && !isUrgent(req, pod) {
		if refusal := s.refuseOutOfTurn(ctx, pod); refusal != nil {
			return nil, refusal, nil
		}
	}
	h, err = s.create(ctx, forPod(newHold(req, v1alpha1.Deletion, node, hold.Limit(f.registrars)), pod, f.services))
	return h, nil, err
}

// isForced reports whether the caller asked for no grace period. The API server fills in the pod's own before it asks.
func isForced(pod *corev1.Pod, options *metav1.DeleteOptions) bool {
	return ptr.Deref(options.GracePeriodSeconds, 1) == 0 && ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 1) != 0
}
