package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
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
	f := s.caches.fronting(s.caches.writers(), req.Namespace, pod.Labels)
	exempt := req.Name == "" || isDryRun(req, &options) || isForced(&pod, &options) || isStatic(&pod)
	if exempt || len(f.services) == 0 || !serves(&pod) {
		return allow(), nil
	}
	h, err := s.holdDeletion(ctx, req, &pod, f)
	if h == nil || err != nil {
		return allow(), err
	}

	// Taint eviction gives up after five quick tries, and preemption must not wait. Both set this condition first.
	if condition(&pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue && isController(req) {
		s.await(ctx, h, reviewTime-time.Since(began))
		return allow(), nil
	}
	var waited time.Duration
	if leave, ok := s.waiters.enter(req, &pod); ok {
		defer leave()
		h, waited = s.await(ctx, h, reviewTime-time.Since(began)), reviewTime
	}
	answer := answerFor(&pod, h)
	// A controller retries by itself, and Retry-After would keep its worker busy in between.
	if !answer.Allowed && !isController(req) {
		pause := h.Spec.Deadline.Sub(h.Spec.Since.Time)/clientRetries - waited
		answer.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(max(math.Ceil(pause.Seconds()), 1))}
	}
	return answer, nil
}

// holdDeletion returns nil if the pod's node or namespace is past helping.
func (s *Server) holdDeletion(ctx context.Context, req *request, pod *corev1.Pod, f fronting) (*v1alpha1.LBHold, error) {
	if h, err := s.resume(ctx, hold.Name(pod.UID)); h != nil || err != nil {
		return h, err
	}
	node, err := kube.Find(ctx, s.Kube.CoreV1().Nodes().Get, pod.Spec.NodeName)
	if node == nil || !nodeIsReady(node) {
		return nil, err
	}
	namespace, err := kube.Find(ctx, s.Kube.CoreV1().Namespaces().Get, pod.Namespace)
	if namespace == nil || namespace.DeletionTimestamp != nil {
		return nil, err
	}
	return s.create(ctx, forPod(newHold(req, v1alpha1.Deletion, node, hold.Limit(f.registrars)), pod, f.services))
}

// isForced reports whether the caller asked for no grace period. The API server fills in the pod's own before it asks.
func isForced(pod *corev1.Pod, options *metav1.DeleteOptions) bool {
	return ptr.Deref(options.GracePeriodSeconds, 1) == 0 && ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 1) != 0
}

func isController(req *request) bool {
	user := req.UserInfo.Username
	controller, inKubeSystem := strings.CutPrefix(user, "system:serviceaccount:kube-system:")
	return user == "system:kube-controller-manager" || user == "system:kube-scheduler" ||
		inKubeSystem && builtInControllers[controller]
}

// builtInControllers are the accounts with which kube-controller-manager deletes pods.
var builtInControllers = map[string]bool{
	"replicaset-controller": true, "replication-controller": true, "statefulset-controller": true,
	"daemon-set-controller": true, "job-controller": true, "generic-garbage-collector": true, "node-controller": true,
}
