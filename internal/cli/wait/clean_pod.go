package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/phase"
)

// cleanPod waits until no ledger lists the pod. A later pod of its name is another.
func (t *Tracker) cleanPod(ctx context.Context, target Target) error {
	w := t.newWait(target)
	start, cancel := w.bounded(ctx)
	defer cancel()
	registrars, _, err := w.kube.ListRegistrars(start)
	if err != nil {
		return err
	}
	// No ledger lists a pod that gets its traffic through the nodes either, and that one is not clean.
	if !slices.ContainsFunc(registrars, func(r *v1alpha1.LBRegistrar) bool { return hasPodsIn(r, target.namespace) }) {
		return fmt.Errorf("no registrar has targetType Pod in the namespace %s: "+
			"give the pod's namespace with -n, or wait for its node", target.namespace)
	}
	pod, err := w.findPod(start)
	if err != nil {
		return fmt.Errorf("get %s: %w", target, err)
	}
	var uid types.UID
	if pod != nil {
		uid = pod.GetUID()
		w.explainWith(pod)
	}
	return w.untilClean(ctx, pod != nil, "Pod", func(ctx context.Context) (phase.Node, error) {
		live, err := w.findPod(ctx)
		exists := live != nil && live.GetUID() == uid
		return phase.Node{IsPod: true, Name: target.namespace + "/" + target.name, UID: uid, Exists: exists}, err
	})
}

func (w *wait) findPod(ctx context.Context) (*unstructured.Unstructured, error) {
	pod, err := w.client.Resource(w.target.resource).Namespace(w.target.namespace).
		Get(ctx, w.target.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return pod, err
}

func hasPodsIn(r *v1alpha1.LBRegistrar, namespace string) bool {
	for _, b := range r.Ledger.Backends() {
		if strings.HasPrefix(b.Pod, namespace+"/") {
			return true
		}
	}
	return slices.ContainsFunc(r.Spec.Sources(), func(s v1alpha1.Source) bool {
		return s.TargetsPods() && s.Service.Namespace == namespace
	})
}
