// Package knative covers two things that Knative Serving does not do when a node dies:
// it starts no other pod of a function, and it does not say that its activator is gone.
package knative

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/internal/kube"
)

const (
	interval = 3 * time.Second
	// functionPods selects the pods that Knative made for lbreg's Services.
	functionPods = "app.kubernetes.io/name=lbreg,serving.knative.dev/service"
	// activatorSlices selects the endpoints of the activators, in whatever namespace Knative has.
	activatorSlices = discoveryv1.LabelServiceName + "=activator-service"
)

// Monitor is for the leader. It finds nothing to do in a cluster without Knative.
type Monitor struct {
	Client    kubernetes.Interface
	Namespace string
	Log       *slog.Logger

	mu         sync.Mutex
	activators Activators
}

// Activators is what is known of Knative's activators.
type Activators struct {
	// Found means that their Service exists.
	Found bool
	Ready int
	// NoneSince is zero unless the Service exists and none is ready.
	NoneSince time.Time
}

// Activators returns what the last look found.
func (m *Monitor) Activators() Activators {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.activators
}

// Run returns when ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	failing := false
	wait.UntilWithContext(ctx, func(running context.Context) {
		ctx, cancel := context.WithTimeout(running, 3*interval)
		defer cancel()
		err := errors.Join(m.deleteStrandedPods(ctx), m.countActivators(ctx))
		if err != nil && !failing && running.Err() == nil {
			m.Log.WarnContext(ctx, "cannot check the functions' pods and Knative's activators; retrying", "error", err)
		}
		failing = err != nil
	}, interval)
}

// fromCache lets the API server answer from memory.
func fromCache(selector string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"}
}

// deleteStrandedPods deletes the functions' pods on nodes that are not Ready. Knative counts
// such a pod until its toleration ends, five minutes later, and lets no Service shorten that.
func (m *Monitor) deleteStrandedPods(ctx context.Context) error {
	pods := m.Client.CoreV1().Pods(m.Namespace)
	list, err := pods.List(ctx, fromCache(functionPods))
	if err != nil {
		return fmt.Errorf("list the functions' pods: %w", err)
	}
	for _, pod := range list.Items {
		// A node that stops being Ready makes its pods not ready, so the others cost no call.
		if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || kube.PodIsReady(&pod) {
			continue
		}
		node, err := kube.Find(ctx, m.Client.CoreV1().Nodes().Get, pod.Spec.NodeName)
		if err != nil {
			return err
		}
		if node != nil && kube.NodeIsReady(node) {
			continue
		}
		err = pods.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if err == nil {
			m.Log.InfoContext(ctx, "deleted a function's pod, because its node is not Ready",
				"pod", pod.Name, "node", pod.Spec.NodeName)
		} else if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("delete the pod %s, whose node is not Ready: %w", pod.Name, err)
		}
	}
	return nil
}

func (m *Monitor) countActivators(ctx context.Context) error {
	list, err := m.Client.DiscoveryV1().EndpointSlices("").List(ctx, fromCache(activatorSlices))
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.activators = Activators{} // The last count would otherwise report an outage that may be over.
		return fmt.Errorf("list the endpoints of Knative's activators: %w", err)
	}
	ready := sets.New[string]() // a pod has an endpoint for each IP family
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
				ready.Insert(endpoint.TargetRef.Name)
			}
		}
	}
	a := &m.activators
	a.Found, a.Ready = len(list.Items) > 0, ready.Len()
	if !a.Found || a.Ready > 0 {
		a.NoneSince = time.Time{}
	} else if a.NoneSince.IsZero() {
		a.NoneSince = time.Now()
	}
	return nil
}
