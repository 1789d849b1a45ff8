package status

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// newEvent is a Kubernetes Event to create.
type newEvent struct {
	finding
	eventType string
}

// routine reasons come and go in any healthy change, so they get no Event.
var routine = []v1alpha1.Reason{
	v1alpha1.ReasonProgressing, v1alpha1.ReasonDraining, v1alpha1.ReasonAwaitingReplacement,
	v1alpha1.ReasonHealthUnknown, v1alpha1.ReasonHandingOver, v1alpha1.ReasonBalancerBusy,
	v1alpha1.ReasonRegistrarDeleted,
}

// registrarEvents has one for each confirmed write, for becoming Ready, and for each new problem. Retries have none.
func registrarEvents(r *v1alpha1.LBRegistrar, next *v1alpha1.LBRegistrarStatus) []newEvent {
	var all []newEvent
	for _, record := range cmp.Or(r.Ledger, &v1alpha1.Ledger{}).Balancers {
		write := record.LastWrite
		reported := func(b v1alpha1.BalancerStatus) bool { return write.At.Equal(b.LastChange) }
		if write == nil || slices.ContainsFunc(r.Status.Balancers, reported) ||
			!slices.ContainsFunc(next.Balancers, reported) {
			continue
		}
		changed := found(v1alpha1.ReasonBackendsChanged, "set %q: %s", write.Set, write.Summary)
		if name := r.Spec.BalancerName(record.ID); name != record.ID {
			changed.message = name + ", " + changed.message
		}
		if write.RequestID != "" {
			changed.message += "; request " + write.RequestID
		}
		all = append(all, newEvent{changed, corev1.EventTypeNormal})
	}
	all = appendIfNew(all, r.Status.Conditions, next.Conditions, v1alpha1.ReadyCondition)
	return appendIfNew(all, r.Status.Conditions, next.Conditions, v1alpha1.DegradedCondition)
}

func nodeEvents(before, after *v1alpha1.NodeClean) []newEvent {
	return appendIfNew(nil, before.Status.Conditions, after.Status.Conditions, v1alpha1.StalledCondition)
}

// appendIfNew adds a condition whose status or reason has changed.
func appendIfNew(all []newEvent, before, after []metav1.Condition, conditionType string) []newEvent {
	was := cmp.Or(meta.FindStatusCondition(before, conditionType), &metav1.Condition{})
	is := meta.FindStatusCondition(after, conditionType)
	if is == nil || is.Status == was.Status && is.Reason == was.Reason ||
		slices.Contains(routine, v1alpha1.Reason(is.Reason)) {
		return all
	}
	eventType := corev1.EventTypeWarning
	if conditionType == v1alpha1.ReadyCondition && is.Status == metav1.ConditionTrue {
		eventType = corev1.EventTypeNormal
	}
	return append(all, newEvent{finding{v1alpha1.Reason(is.Reason), is.Message}, eventType})
}

// createEvents returns once they are created, since the process may be gone
// soon after. They only repeat the status, so a failure is not retried.
func (f *Function) createEvents(ctx context.Context, about metav1.Object, kind string, all []newEvent) {
	now := f.Now()
	for _, e := range all {
		if !f.eventLimit.allow(about.GetUID(), e.eventType, now) {
			continue
		}
		err := f.Kube.CreateEvent(ctx, kube.Event{
			About: corev1.ObjectReference{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Name: about.GetName(), UID: about.GetUID(),
			},
			Type: e.eventType, Reason: e.reason, Message: e.message, At: now,
		})
		if err != nil {
			f.Log.WarnContext(ctx, "cannot create a Kubernetes Event", "object", about.GetName(), "error", err)
		}
	}
}

// The limits of client-go's recorder.
const (
	eventBurst    = 25
	eventInterval = 5 * time.Minute
	eventObjects  = 4096
)

// eventLimit limits each object's Events. Each type has its own limit, so that many writes hide no warning.
type eventLimit struct {
	mu       sync.Mutex
	limiters *lru.Cache
}

func (l *eventLimit) allow(object types.UID, eventType string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiters == nil {
		l.limiters = lru.New(eventObjects)
	}
	key := string(object) + "/" + eventType
	limiter, known := l.limiters.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Every(eventInterval), eventBurst)
		l.limiters.Add(key, limiter)
	}
	return limiter.(*rate.Limiter).AllowN(now, 1)
}
