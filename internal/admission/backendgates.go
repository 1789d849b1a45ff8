package admission

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/text"
)

const (
	// gateInterval is how often gates are looked at while some wait, for their deadlines.
	gateInterval = time.Second
	// quietWait is how long a gate waits before its condition says for what. Most open sooner, with one write.
	quietWait = 15 * time.Second
)

// runGates opens the gates that await a balancer, until ctx ends.
func (c *Controller) runGates(ctx context.Context) {
	var written sets.Set[string]
	var recheck <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.gatesChanged:
		case <-recheck:
		}
		view := c.view.Load()
		waiting := waitingPods(view)
		if recheck = nil; len(waiting) > 0 {
			written, recheck = c.syncGates(ctx, view, waiting, written), time.After(gateInterval)
		}
	}
}

// waitingPods returns the pods whose containers are ready, and whose gate awaits a balancer.
func waitingPods(view *projection.View) map[*event.Pod]*corev1.Pod {
	waiting := map[*event.Pod]*corev1.Pod{}
	for _, pod := range view.Cluster.Pods {
		if !pod.Ready || pod.Leaving() {
			continue
		}
		if object := view.Caches.BackendPod(pod.Name, pod.UID); object != nil && awaitsBalancer(object) &&
			!waitingSince(object).IsZero() {
			waiting[pod] = object
		}
	}
	return waiting
}

// syncGates takes and returns the resourceVersions of the pods that it has written. The cache may still show those.
func (c *Controller) syncGates(
	ctx context.Context, view *projection.View, waiting map[*event.Pod]*corev1.Pod, written sets.Set[string],
) sets.Set[string] {
	type change struct {
		pod  *corev1.Pod
		next corev1.PodCondition
		err  error
	}
	var changes []change
	gates, now, stillCached := hold.NewGates(view.Cluster, view.Registrars), time.Now(), sets.New[string]()
	for pod, object := range waiting {
		since, current := waitingSince(object), kube.PodCondition(object, v1alpha1.ServingGate)
		gate := gates.Decide(pod, since, now)
		switch next := gateCondition(gate); {
		case written.Has(object.ResourceVersion):
			stillCached.Insert(object.ResourceVersion)
		case gate.Open || now.Sub(since) >= quietWait && next.Reason != current.Reason:
			changes = append(changes, change{pod: object, next: next})
		}
	}
	_ = c.client.Parallel.Each(len(changes), func(i int) error {
		changes[i].err = setGateAndWarn(ctx, c.client, changes[i].pod, changes[i].next)
		return nil
	})
	for _, change := range changes {
		if change.err == nil {
			stillCached.Insert(change.pod.ResourceVersion)
		} else if ctx.Err() == nil {
			c.log.ErrorContext(ctx, "cannot set a readiness gate; retrying", "error", change.err)
		}
	}
	return stillCached
}

func gateCondition(gate hold.Gate) corev1.PodCondition {
	c := corev1.PodCondition{
		Status: corev1.ConditionFalse, Reason: string(gate.Why.Code), Message: text.Truncate(gate.Why.Message, 1000),
	}
	if gate.Open {
		c.Status = corev1.ConditionTrue
	}
	return c
}

// setGateAndWarn also creates an Event if the gate opens at its deadline.
func setGateAndWarn(ctx context.Context, client *kube.Client, pod *corev1.Pod, next corev1.PodCondition) error {
	if err := setGate(ctx, client, pod, next); err != nil || next.Reason != string(v1alpha1.ReasonDeadlineExceeded) {
		return err
	}
	return client.CreateEvent(ctx, kube.Event{
		About: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
		},
		Type: corev1.EventTypeWarning, Reason: v1alpha1.ReasonDeadlineExceeded, At: time.Now(),
		Message: "The pod counts as ready without being healthy in its balancer: " + next.Message,
	})
}
