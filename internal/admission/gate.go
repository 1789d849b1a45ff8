package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
)

// open is the gate's condition for a pod that has no hold.
var open = corev1.PodCondition{Status: corev1.ConditionTrue, Reason: string(v1alpha1.ReasonServing)}

// setGate changes the gate's condition, and no other. A later pod of the same name is left alone.
func setGate(ctx context.Context, client *kube.Client, pod *corev1.Pod, next corev1.PodCondition) error {
	now := metav1.Now()
	gate := applycorev1.PodCondition().WithType(v1alpha1.ServingGate).WithStatus(next.Status).
		WithReason(next.Reason).WithMessage(next.Message).WithLastProbeTime(now)
	if condition(pod, v1alpha1.ServingGate).Status != next.Status {
		gate.WithLastTransitionTime(now)
	}
	return patchGate(ctx, client, pod, gate)
}

// touch changes only the time in the gate's condition. A pod that has none gets one, which does not affect readiness.
func touch(ctx context.Context, client *kube.Client, pod *corev1.Pod) error {
	gate := applycorev1.PodCondition().WithType(v1alpha1.ServingGate).WithLastProbeTime(metav1.Now())
	if !hasGate(pod) {
		gate.WithStatus(corev1.ConditionTrue)
	}
	return patchGate(ctx, client, pod, gate)
}

func patchGate(
	ctx context.Context, client *kube.Client, pod *corev1.Pod, gate *applycorev1.PodConditionApplyConfiguration,
) error {
	patch, err := json.Marshal(applycorev1.Pod(pod.Name, pod.Namespace).WithUID(pod.UID).
		WithStatus(applycorev1.PodStatus().WithConditions(gate)))
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch,
		metav1.PatchOptions{FieldManager: kube.FieldManager}, "status")
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("set the readiness gate of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// needsOpening reports whether a pod that still matters has a gate which is not open.
func needsOpening(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !finished(pod) &&
		condition(pod, v1alpha1.ServingGate).Status != corev1.ConditionTrue
}

// gateOpener opens the gate of every pod that has no hold. A new pod's gate opens at once,
// and the kubelet still waits for its containers. So no rollout waits for lbreg.
type gateOpener struct {
	client *kube.Client
	log    *slog.Logger
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func newGateOpener(client *kube.Client, log *slog.Logger) *gateOpener {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](50*time.Millisecond, 5*time.Second)
	return &gateOpener{client: client, log: log, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

func (g *gateOpener) podHandler() cache.ResourceEventHandlerFuncs {
	check := func(object any) {
		if pod := object.(*corev1.Pod); needsOpening(pod) {
			g.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: check, UpdateFunc: func(_, after any) { check(after) }}
}

func (g *gateOpener) holdHandler() cache.ResourceEventHandlerFuncs {
	return cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = unknown.Obj
		}
		if h, ok := object.(*v1alpha1.LBHold); ok && h.Spec.Pod != nil {
			g.queue.Add(cache.NewObjectName(h.Spec.Pod.Namespace, h.Spec.Pod.Name))
		}
	}}
}

func (g *gateOpener) start(ctx context.Context, running *sync.WaitGroup) {
	const workers = 4
	context.AfterFunc(ctx, g.queue.ShutDown)
	for range workers {
		running.Go(func() {
			for g.next(ctx) {
			}
		})
	}
}

func (g *gateOpener) next(ctx context.Context) (more bool) {
	name, stopped := g.queue.Get()
	if stopped {
		return false
	}
	defer g.queue.Done(name)
	if err := g.sync(ctx, name); err != nil && ctx.Err() == nil {
		g.log.ErrorContext(ctx, "cannot open a readiness gate; retrying", "pod", name.String(), "error", err)
		g.queue.AddRateLimited(name)
		return true
	}
	g.queue.Forget(name)
	return true
}

// sync reads the pod and then its hold, both live. A hold is stored before its gate closes, so it is never missed.
func (g *gateOpener) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := kube.Find(ctx, g.client.CoreV1().Pods(name.Namespace).Get, name.Name)
	if pod == nil || !hasGate(pod) || !needsOpening(pod) {
		return err
	}
	if condition(pod, v1alpha1.ServingGate).Status == corev1.ConditionFalse {
		h, err := kube.Find(ctx, g.client.Holds.Get, hold.Name(pod.UID))
		if err != nil {
			return err
		}
		if h != nil && !hold.Lapsed(h, time.Now()) {
			// The leader normally ends the hold. This is in case there is none.
			g.queue.AddAfter(name, 10*time.Second)
			return nil
		}
	}
	return setGate(ctx, g.client, pod, open)
}
