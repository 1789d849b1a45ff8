package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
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
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/target"
)

// open is the gate's condition for a pod that has no hold.
var open = corev1.PodCondition{Status: corev1.ConditionTrue, Reason: string(v1alpha1.ReasonServing)}

// setGate changes the gate's condition, and no other. A later pod of the same name is left alone.
func setGate(ctx context.Context, client *kube.Client, pod *corev1.Pod, next corev1.PodCondition) error {
	now := metav1.Now()
	gate := applycorev1.PodCondition().WithType(v1alpha1.ServingGate).WithStatus(next.Status).
		WithReason(next.Reason).WithMessage(next.Message).WithLastProbeTime(now)
	// A gate that is not set is closed, and saying why must not move its deadline.
	if cmp.Or(kube.PodCondition(pod, v1alpha1.ServingGate).Status, corev1.ConditionFalse) != next.Status {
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
	return pod.DeletionTimestamp == nil && !kube.PodIsFinished(pod) &&
		kube.PodCondition(pod, v1alpha1.ServingGate).Status != corev1.ConditionTrue
}

// gateOpener opens the gate of every pod that has no hold. A new pod's gate opens at once,
// and the kubelet still waits for its containers. So no rollout waits for lbreg.
// A gate that awaits a balancer is left to the leader, for as long as that may still open it.
type gateOpener struct {
	client *kube.Client
	log    *slog.Logger
	caches *caches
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

func (g *gateOpener) start(ctx context.Context, c *caches, running *sync.WaitGroup) {
	const workers = 4
	g.caches = c
	context.AfterFunc(ctx, g.queue.ShutDown)
	for range workers {
		running.Go(func() {
			for more := c.awaitSync(ctx); more; {
				more = g.next(ctx)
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
	next, cached := open, projection.Get[corev1.Pod](g.caches.gated, name.String())
	checked := cached != nil && awaitsBalancer(cached)
	if checked {
		var due bool
		if next, due = g.withoutLeader(cached); !due {
			return nil
		}
	}
	pod, err := kube.Find(ctx, g.client.CoreV1().Pods(name.Namespace).Get, name.Name)
	if pod == nil || !hasGate(pod) || !needsOpening(pod) || awaitsBalancer(pod) && !checked {
		return err
	}
	if kube.PodCondition(pod, v1alpha1.ServingGate).Status == corev1.ConditionFalse {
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
	return setGateAndWarn(ctx, g.client, pod, next)
}

// withoutLeader says whether a gate that awaits a balancer must open all the same. If not yet, it is looked at again.
func (g *gateOpener) withoutLeader(pod *corev1.Pod) (next corev1.PodCondition, due bool) {
	const leaderLag, recheck = 15 * time.Second, 2 * time.Second
	since := waitingSince(pod)
	if since.IsZero() {
		return next, false
	}
	direct := g.caches.fronting(g.caches.writers(), pod.Namespace, pod.Labels).direct
	if len(direct) == 0 {
		return gateCondition(hold.Gate{Open: true, Why: hold.Unwanted("")}), true
	}
	if slices.ContainsFunc(direct, func(r *v1alpha1.LBRegistrar) bool {
		return time.Since(since) < r.Spec.GateTimeout()+leaderLag
	}) {
		g.queue.AddAfter(cache.MetaObjectToName(pod), recheck)
		return next, false
	}
	return gateCondition(hold.Gate{Open: true, Why: target.Because(v1alpha1.ReasonDeadlineExceeded,
		"the gate opened past its deadline, since no leader of lbreg has checked the pod: see lbreg status")}), true
}
