package admission

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/projection"
)

func (s *Server) isOwn(pod *corev1.Pod) bool {
	return pod.Namespace == s.Namespace && pod.Labels["app.kubernetes.io/name"] == "lbreg"
}

// ownPodGoesLast keeps lbreg running while the node has other pods whose eviction it must hold.
// Past the deadline of the node's hold, it stays only for pods that someone is evicting.
func (s *Server) ownPodGoesLast(
	ctx context.Context, nodeHold *v1alpha1.LBHold, registrars []*v1alpha1.LBRegistrar,
) (*response, error) {
	others, err := s.podsToHold(ctx, nodeHold.Spec.Node, registrars)
	if len(others) == 0 || err != nil {
		return allow(), err
	}
	first := 0
	if time.Now().After(nodeHold.Spec.Deadline.Time) {
		// A caller sends all of a node's evictions at once, so the others may have no hold yet.
		_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, firstWait, true, func(context.Context) (bool, error) {
			first = slices.IndexFunc(others, s.isHeld)
			return first >= 0, nil
		})
	}
	if first < 0 {
		return allow(), nil
	}
	return tryAgain("lbreg's own pod leaves last, since it must first drain pod %s/%s",
		others[first].Namespace, others[first].Name), nil
}

// podsToHold returns the node's pods that a balancer reaches, and that a drain would evict.
func (s *Server) podsToHold(
	ctx context.Context, node string, registrars []*v1alpha1.LBRegistrar,
) ([]corev1.Pod, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", node).String()
	pods, err := s.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode})
	if err != nil {
		return nil, fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		neverEvicted := isStatic(&pod) || owner != nil && owner.Kind == "DaemonSet"
		fronted := len(s.caches.fronting(registrars, pod.Namespace, pod.Labels).services) > 0
		return !fronted || !serves(&pod) || neverEvicted || s.isOwn(&pod)
	}), nil
}

func (s *Server) isHeld(pod corev1.Pod) bool {
	h := projection.Get[v1alpha1.LBHold](s.caches.holds, hold.Name(pod.UID))
	return h != nil && hold.Waits(h, time.Now())
}
