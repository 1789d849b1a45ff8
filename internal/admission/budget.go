package admission

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
)

// The API server asks webhooks before it checks an eviction against the pod's disruption budget.
// So lbreg checks first, or it would drain pods and nodes that then stay. A dry-run eviction would
// need the right to evict any pod, and would not count the pods that lbreg is holding.

// budgetOf returns the budget that applies to the pod's eviction, or nil.
func (s *Server) budgetOf(ctx context.Context, pod *corev1.Pod) (*policyv1.PodDisruptionBudget, error) {
	if !running(pod) || pod.Status.Phase == corev1.PodPending {
		return nil, nil
	}
	budgets, err := s.Kube.PolicyV1().PodDisruptionBudgets(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list disruption budgets: %w", err)
	}
	i := slices.IndexFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool { return covers(&b, pod) })
	if i < 0 {
		return nil, nil
	}
	return &budgets.Items[i], nil
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

// createWithinBudget stores the hold if the budget has room for the pod. Another replica
// may take the same room meanwhile, so it checks again, and withdraws the hold if so.
func (s *Server) createWithinBudget(
	ctx context.Context, wanted *v1alpha1.LBHold, pod *corev1.Pod, budget string,
) (h *v1alpha1.LBHold, refusal *response, err error) {
	s.creating.Lock()
	defer s.creating.Unlock()
	if refusal, err = s.checkBudget(ctx, pod, budget); refusal != nil || err != nil {
		return nil, refusal, err
	}
	if h, err = s.create(ctx, wanted); err != nil || h.Spec.Pod == nil {
		return h, nil, err
	}
	if refusal, err = s.checkBudget(ctx, pod, budget); refusal != nil {
		// If this fails, the hold lapses.
		_ = s.Kube.DeleteHold(ctx, h)
	}
	return h, refusal, err
}

// checkBudget returns the API server's own refusal if the budget has no room for the pod. Letting the
// request go on to that check would evict the pod without a drain if the budget opened in between.
func (s *Server) checkBudget(ctx context.Context, pod *corev1.Pod, name string) (*response, error) {
	holds, err := s.Kube.ListHolds(ctx)
	if err != nil {
		return nil, err
	}
	budget, err := kube.Find(ctx, s.Kube.PolicyV1().PodDisruptionBudgets(pod.Namespace).Get, name)
	if budget == nil {
		return nil, err
	}
	// The budget still counts a held pod as healthy until it has turned unready.
	held := int32(0)
	for _, h := range holds {
		other := h.Spec.Pod
		if other == nil || other.Namespace != pod.Namespace || other.UID == pod.UID || hold.Counted(h, time.Now()) {
			continue
		}
		live, err := kube.Find(ctx, s.Kube.CoreV1().Pods(other.Namespace).Get, other.Name)
		if err != nil {
			return nil, err
		}
		if live != nil && live.UID == other.UID && running(live) && covers(budget, live) {
			held++
		}
	}
	if hasRoom(budget, pod, held) {
		return nil, nil
	}
	refusal := tryAgain("Cannot evict pod as it would violate the pod's disruption budget.")
	refusal.Result.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{
		Type: policyv1.DisruptionBudgetCause,
		Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d, of which lbreg is draining %d",
			budget.Name, budget.Status.DesiredHealthy, budget.Status.CurrentHealthy, held),
	}}}
	return refusal, nil
}

func hasRoom(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod, held int32) bool {
	status := budget.Status
	if kube.PodCondition(pod, corev1.PodReady).Status != corev1.ConditionTrue {
		always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
		if always || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy {
			return true
		}
	}
	return status.ObservedGeneration >= budget.Generation && status.DisruptionsAllowed > held
}
