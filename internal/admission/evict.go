package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/target"
)

// firstWait is how long the first attempts wait, which is enough for a hold with nothing to drain.
// Later ones do not: callers retry evictions anyway, and send a whole node's at once.
const firstWait = 2 * time.Second

// reviewEviction holds the eviction of a pod that a balancer reaches, and of any pod on a node that is being emptied.
func (s *Server) reviewEviction(ctx context.Context, req *request) (*response, error) {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(req.Object.Raw, &eviction); err != nil {
		return nil, fmt.Errorf("decode the eviction: %w", err)
	}
	if req.Name == probePod {
		return &response{Allowed: true, Warnings: []string{probeAnswer}}, nil
	}
	registrars := s.caches.writers()
	if len(registrars) == 0 || isDryRun(req, eviction.DeleteOptions) {
		return allow(), nil
	}
	pod, err := kube.Find(ctx, s.Kube.CoreV1().Pods(req.Namespace).Get, req.Name)
	if pod == nil || pod.Spec.NodeName == "" || !isMeant(pod, eviction.DeleteOptions) {
		return allow(), err
	}
	// The node is read live. A cache may not show the cordon yet, since evictions follow it at once.
	node, err := kube.Find(ctx, s.Kube.CoreV1().Nodes().Get, pod.Spec.NodeName)
	if node == nil || !kube.NodeIsReady(node) {
		return allow(), err
	}
	wanted, err := s.holdsFor(ctx, req, pod, node, registrars)
	if len(wanted) == 0 || err != nil {
		return allow(), err
	}
	holds, refusal, err := s.holdEviction(ctx, pod, wanted)
	if refusal != nil || err != nil {
		return refusal, err
	}
	for i, h := range holds {
		holds[i] = s.await(ctx, h, min(time.Until(h.Spec.Since.Add(firstWait)), firstWait))
	}
	answer := answerFor(pod, holds...)
	if answer.Allowed && holds[0].Spec.Pod == nil && s.isOwn(pod) {
		return s.ownPodGoesLast(ctx, holds[0], registrars)
	}
	return answer, nil
}

// isMeant is false if the eviction is for an earlier pod of that name.
func isMeant(pod *corev1.Pod, options *metav1.DeleteOptions) bool {
	return options == nil || options.Preconditions == nil || options.Preconditions.UID == nil ||
		*options.Preconditions.UID == pod.UID
}

// holdsFor returns the holds that an eviction needs, with the node's first.
func (s *Server) holdsFor(
	ctx context.Context, req *request, pod *corev1.Pod, node *corev1.Node, registrars []*v1alpha1.LBRegistrar,
) (holds []*v1alpha1.LBHold, err error) {
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.Key)
	}
	var concerned []*v1alpha1.LBRegistrar
	switch {
	case !hold.NodeIsLeaving(node.Spec.Unschedulable, taints, registrars):
	case s.isOwn(pod):
		// Even if the node is no backend, its other pods may need lbreg. The hold bounds how long lbreg stays for them.
		concerned = registrars
	default:
		if concerned, err = s.registrarsOf(ctx, node, registrars); err != nil {
			return nil, err
		}
	}
	if len(concerned) > 0 {
		holds = append(holds, newHold(req, v1alpha1.Eviction, node, hold.Limit(concerned)))
	}
	f, err := s.reaching(ctx, registrars, pod)
	if len(f.registrars) > 0 {
		limit := hold.Limit(slices.Concat(concerned, f.registrars))
		holds = append(holds, forPod(newHold(req, v1alpha1.Eviction, node, limit), pod, f.services))
	}
	return holds, err
}

// registrarsOf returns the registrars that may have a backend for the node.
func (s *Server) registrarsOf(
	ctx context.Context, node *corev1.Node, registrars []*v1alpha1.LBRegistrar,
) ([]*v1alpha1.LBRegistrar, error) {
	selecting := slices.DeleteFunc(slices.Clone(registrars), func(r *v1alpha1.LBRegistrar) bool {
		selector, err := target.Selector(&r.Spec)
		return err != nil || !selector.Matches(labels.Set(node.Labels))
	})
	if len(selecting) > 0 {
		return selecting, nil
	}
	// It may have lost its label a moment ago, and still be draining.
	record, err := kube.Find(ctx, s.Kube.NodeCleans.Get, node.Name)
	if record == nil || !meta.IsStatusConditionFalse(record.Status.Conditions, v1alpha1.CleanCondition) {
		return nil, err
	}
	return registrars, nil
}

// holdEviction returns the stored holds, and creates those that are missing unless a budget refuses the eviction.
func (s *Server) holdEviction(
	ctx context.Context, pod *corev1.Pod, wanted []*v1alpha1.LBHold,
) (holds []*v1alpha1.LBHold, refusal *response, err error) {
	holds = make([]*v1alpha1.LBHold, len(wanted))
	for i, h := range wanted {
		if holds[i], err = s.resume(ctx, h.Name); err != nil {
			return nil, nil, err
		}
	}
	if !slices.Contains(holds, nil) {
		return holds, nil, nil
	}
	budget, err := s.budgetOf(ctx, pod)
	if err != nil {
		return nil, nil, err
	}
	// The pod's hold comes first, so that no node drains for a pod that the budget then refuses.
	for i, h := range slices.Backward(wanted) {
		switch {
		case holds[i] != nil:
		case budget != nil && i == len(wanted)-1:
			holds[i], refusal, err = s.createWithinBudget(ctx, h, pod, budget.Name)
		default:
			holds[i], err = s.create(ctx, h)
		}
		if refusal != nil || err != nil {
			return nil, refusal, err
		}
	}
	return holds, nil, nil
}
