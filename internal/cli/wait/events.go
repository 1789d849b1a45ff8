package wait

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// pastEvents is how many from before the wait are shown. They often say why it will be long.
const pastEvents = 3

// explainWith adds an object's Events to the feed.
func (w *wait) explainWith(object *unstructured.Unstructured) {
	uids := []string{string(object.GetUID())}
	if object.GroupVersionKind().GroupKind() == nodeKind {
		uids = append(uids, object.GetName()) // Kubelets give the node's name as its UID.
	}
	for _, uid := range uids {
		w.unwatched = append(w.unwatched, query{
			resource:  corev1.SchemeGroupVersion.WithResource("events"),
			namespace: object.GetNamespace(),
			fields:    fields.OneTermEqualSelector("involvedObject.uid", uid).String(),
		})
	}
}

// relayEvents reports each Event once, and again whenever it recurs. Events
// explain and never decide, so a wait that may not read them goes on without.
func (w *wait) relayEvents(ctx context.Context, q query) {
	var shown map[types.UID]string // each with its resourceVersion
	err := q.follow(ctx, w.client, func(objects []*unstructured.Unstructured) {
		var lines []Line
		current := map[types.UID]string{}
		for _, object := range objects {
			current[object.GetUID()] = object.GetResourceVersion()
			var e corev1.Event
			if shown[object.GetUID()] != object.GetResourceVersion() &&
				runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &e) == nil {
				lines = append(lines, Line{
					Time: lastSeen(&e), Object: w.target.String(), Type: EventLine, Reason: e.Reason,
					Message: strings.TrimSpace(e.Message),
				})
			}
		}
		slices.SortStableFunc(lines, func(a, b Line) int { return a.Time.Compare(b.Time) })
		if shown == nil {
			lines = lines[max(0, len(lines)-pastEvents):]
		}
		shown = current
		for _, line := range lines {
			send(ctx, w.lines, line)
		}
	}, func(error) { /* The object's own watch reports the outage. */ })
	if ctx.Err() == nil {
		send(ctx, w.lines, warning(w.target, "going on without Events: %v", err))
	}
}

// lastSeen knows both the old Events API's fields and the new one's.
func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}
