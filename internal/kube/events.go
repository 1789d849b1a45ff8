package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

// Event is a Kubernetes Event to create.
type Event struct {
	About   corev1.ObjectReference
	Type    string
	Reason  v1alpha1.Reason
	Message string
	At      time.Time
}

// CreateEvent puts an Event about a cluster-scoped object in the namespace default.
func (c *Client) CreateEvent(ctx context.Context, e Event) error {
	at := metav1.NewTime(e.At)
	_, err := c.CoreV1().Events(cmp.Or(e.About.Namespace, metav1.NamespaceDefault)).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: fmt.Sprintf("lbreg-%.8s-", e.About.UID)},
		InvolvedObject: e.About, Type: e.Type, Reason: string(e.Reason), Message: text.Truncate(e.Message, 1000),
		Source: corev1.EventSource{Component: FieldManager}, FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}, metav1.CreateOptions{})
	return err
}
