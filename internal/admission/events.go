package admission

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
)

// announce creates an Event when a hold begins, and one when it is released.
func (c *Controller) announce(ctx context.Context, d hold.Decision) {
	h, status := d.Hold, d.Status
	switch {
	case h.Status.ReleasedAt == nil && status.ReleasedAt != nil:
		eventType := corev1.EventTypeNormal
		if hold.Early(status) {
			eventType = corev1.EventTypeWarning
		}
		waited := status.ReleasedAt.Sub(h.Spec.Since.Time).Round(time.Second)
		c.createEvent(ctx, h, eventType, status.Reason, fmt.Sprintf("may pass after %s: %s", waited, status.Message))
	case h.Status.Reason == "" && status.Reason != "":
		c.createEvent(ctx, h, corev1.EventTypeNormal, v1alpha1.ReasonHeld, "is held: "+status.Message)
	}
}

// announceEnd creates an Event for a pod's hold that is over, unless the pod left after its release.
func (c *Controller) announceEnd(ctx context.Context, d hold.Decision) {
	switch {
	case d.Lapsed:
		c.createEvent(ctx, d.Hold, corev1.EventTypeNormal, v1alpha1.ReasonLapsed,
			"did not happen, so the pod serves again")
	case d.Hold.Spec.Pod != nil && d.Status.ReleasedAt == nil:
		c.createEvent(ctx, d.Hold, corev1.EventTypeWarning, v1alpha1.ReasonLeftEarly,
			"was still held when the pod left, so requests may have failed")
	}
}

// createEvent does not retry, since an Event only repeats the hold's status.
func (c *Controller) createEvent(
	ctx context.Context, h *v1alpha1.LBHold, eventType string, reason v1alpha1.Reason, predicate string,
) {
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: h.Spec.Node, UID: h.Spec.NodeUID}
	object := "the pods on node " + h.Spec.Node
	if pod := h.Spec.Pod; pod != nil {
		about.Kind, about.Namespace, about.Name, about.UID = "Pod", pod.Namespace, pod.Name, pod.UID
		object = "pod " + pod.Key()
	}
	message := fmt.Sprintf("The %s of %s by %s %s",
		strings.ToLower(string(h.Spec.Request)), object, h.Spec.Requester, predicate)
	c.log.InfoContext(ctx, "a hold changed", "reason", reason, "message", message)
	e := kube.Event{About: about, Type: eventType, Reason: reason, Message: message, At: time.Now()}
	if err := c.client.CreateEvent(ctx, e); err != nil {
		c.log.WarnContext(ctx, "cannot create a Kubernetes Event", "object", about.Name, "error", err)
	}
}
