package scenario

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Events returns the Kubernetes Events about an object, each as "Type Reason: message".
func (w *World) Events(object string) []string {
	w.Helper()
	list, err := w.Kube.CoreV1().Events("").List(w.Context(),
		metav1.ListOptions{FieldSelector: "involvedObject.name=" + object})
	w.Must(err)
	events := make([]string, len(list.Items))
	for i, e := range list.Items {
		events[i] = fmt.Sprintf("%s %s: %s", e.Type, e.Reason, e.Message)
	}
	return events
}

// AwaitEvent waits for one Kubernetes Event that has every part.
func (w *World) AwaitEvent(object string, parts ...string) {
	w.Helper()
	w.Eventually(fmt.Sprintf("an Event with %q", parts), func() error {
		if events := w.Events(object); !slices.ContainsFunc(events, func(e string) bool {
			return contains(e, parts...) == nil
		}) {
			return fmt.Errorf("there are %q", events)
		}
		return nil
	})
}
