package admission

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/internal/projection"
)

const (
	// syncInterval is how often holds are looked at while there are any. Reading them adds to it,
	// so that many holds take a quarter of the time at most.
	syncInterval = 250 * time.Millisecond
	// nudgeInterval is how long a workload controller may be silent before its pod is touched.
	nudgeInterval = 12 * time.Second
)

// Controller moves the holds on. Only the leader runs one, so that holds take their turns in one place.
type Controller struct {
	client *kube.Client
	log    *slog.Logger
	view   atomic.Pointer[projection.View]
	// Each has a value if the view may be new.
	changed, gatesChanged chan struct{}
}

// NewController returns a controller that does nothing until it has a view.
func NewController(client *kube.Client, log *slog.Logger) *Controller {
	return &Controller{client: client, log: log, changed: make(chan struct{}, 1), gatesChanged: make(chan struct{}, 1)}
}

// Observe takes the bridge's latest view.
func (c *Controller) Observe(view projection.View) {
	c.view.Store(&view)
	parallel.Signal(c.changed)
	parallel.Signal(c.gatesChanged)
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var gates sync.WaitGroup
	defer gates.Wait()
	gates.Go(func() { c.runGates(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		}
		for view := c.view.Load(); hasWork(view); view = c.view.Load() {
			began := time.Now()
			in, pods, err := read(ctx, c.client, view)
			pause := syncInterval + 3*time.Since(began)
			if err == nil {
				err = c.applyAll(ctx, hold.Decide(in), pods)
			}
			if err != nil && ctx.Err() == nil {
				c.log.ErrorContext(ctx, "cannot update every hold; retrying", "error", err)
				pause += time.Second
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}
}

// hasWork is false if the only holds are those of drained nodes, which may stay cordoned for weeks.
func hasWork(view *projection.View) bool {
	return slices.ContainsFunc(projection.List[v1alpha1.LBHold](view.Caches.Holds), func(h *v1alpha1.LBHold) bool {
		node := view.Cluster.Machine(h.Spec.Node, h.Spec.NodeUID)
		return h.Spec.Pod != nil || h.Status.ReleasedAt == nil || node == nil ||
			!hold.NodeIsLeaving(node.Cordoned, node.Taints, view.Registrars)
	})
}

func (c *Controller) applyAll(ctx context.Context, decisions []hold.Decision, pods map[types.UID]*corev1.Pod) error {
	errs := make([]error, len(decisions))
	_ = c.client.Parallel.Each(len(decisions), func(i int) error {
		var pod *corev1.Pod
		if held := decisions[i].Hold.Spec.Pod; held != nil {
			pod = pods[held.UID]
		}
		// After a conflict, the next sync decides again.
		if err := c.apply(ctx, decisions[i], pod); !kube.IsRace(err) && !apierrors.IsNotFound(err) {
			errs[i] = err
		}
		return nil
	})
	return errors.Join(errs...)
}

// apply stores the status before it closes the gate, and opens the gate before it deletes the hold.
// So a closed gate always has a hold, whatever crashes.
func (c *Controller) apply(ctx context.Context, d hold.Decision, pod *corev1.Pod) error {
	h, err := kube.Patch(ctx, c.client.Holds, d.Hold, func(h *v1alpha1.LBHold) { h.Status = d.Status }, "status")
	if err != nil {
		return err
	}
	c.announce(ctx, d)
	if pod != nil {
		if next, changed := nextGate(d, pod, time.Now()); changed {
			err = setGate(ctx, c.client, pod, next)
		}
	}
	if d.Over && err == nil {
		if err = c.client.DeleteHold(ctx, h); err == nil {
			c.announceEnd(ctx, d)
		}
	}
	return err
}

// nextGate shows the hold in the pod's condition, even if the pod has no gate. Any change of a pod
// makes its workload controller try again at once, however long its backoff has grown.
func nextGate(d hold.Decision, pod *corev1.Pod, now time.Time) (next corev1.PodCondition, changed bool) {
	current, spec := kube.PodCondition(pod, v1alpha1.ServingGate), d.Hold.Spec
	// A hold never opens a gate that awaits a balancer. The pod's backend must be healthy first.
	staysClosed := awaitsBalancer(pod) && current.Status != corev1.ConditionTrue
	if d.Over {
		return open, current.Type != "" && current.Reason != open.Reason && !staysClosed
	}
	next = corev1.PodCondition{Status: corev1.ConditionTrue, Reason: string(d.Status.Reason), Message: d.Status.Message}
	// Only a gate that has been open has a time of transition.
	if d.Status.GateClosed || staysClosed && current.LastTransitionTime.IsZero() {
		next.Status = corev1.ConditionFalse
	}
	silent := spec.Request == v1alpha1.Deletion &&
		now.Sub(spec.LastAttempt.Time) > nudgeInterval && now.Sub(current.LastProbeTime.Time) > nudgeInterval
	return next, silent || next.Status != current.Status || next.Reason != current.Reason
}
