package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

// news is a Kubernetes Event to be.
type news struct {
	finding
	eventType string
}

// routine reasons come and go in any healthy change, so they are no news.
var routine = []v1alpha1.Reason{
	v1alpha1.ReasonProgressing, v1alpha1.ReasonDraining, v1alpha1.ReasonAwaitingReplacement, v1alpha1.ReasonHealthUnknown,
	v1alpha1.ReasonHandingOver, v1alpha1.ReasonBalancerBusy, v1alpha1.ReasonRegistrarDeleted,
}

// registrarNews is each confirmed write, becoming Ready, and each new kind of trouble. Retries are no news.
func registrarNews(before, after *v1alpha1.LBRegistrar) []news {
	var all []news
	for _, id := range after.BalancerIDs() {
		write := after.Status.Ledger.Balancer(id).LastWrite
		if write == nil || slices.ContainsFunc(before.Status.Balancers, func(b v1alpha1.BalancerStatus) bool { return write.At.Equal(b.LastChange) }) {
			continue
		}
		changed := found(v1alpha1.ReasonBackendsChanged, "set %q: %s", write.Set, write.Summary)
		if after.Spec.HAProxy != nil {
			changed.message = after.Spec.BalancerName(id) + ", " + changed.message
		}
		if write.RequestID != "" {
			changed.message += "; request " + write.RequestID
		}
		all = append(all, news{changed, corev1.EventTypeNormal})
	}
	all = appendIfNew(all, before.Status.Conditions, after.Status.Conditions, v1alpha1.ReadyCondition)
	return appendIfNew(all, before.Status.Conditions, after.Status.Conditions, v1alpha1.DegradedCondition)
}

func nodeNews(before, after *v1alpha1.NodeClean) []news {
	return appendIfNew(nil, before.Status.Conditions, after.Status.Conditions, v1alpha1.StalledCondition)
}

// appendIfNew adds a condition whose status or reason has changed.
func appendIfNew(all []news, before, after []metav1.Condition, conditionType string) []news {
	was, is := cmp.Or(meta.FindStatusCondition(before, conditionType), &metav1.Condition{}), meta.FindStatusCondition(after, conditionType)
	if is == nil || is.Status == was.Status && is.Reason == was.Reason || slices.Contains(routine, v1alpha1.Reason(is.Reason)) {
		return all
	}
	eventType := corev1.EventTypeWarning
	if conditionType == v1alpha1.ReadyCondition && is.Status == metav1.ConditionTrue {
		eventType = corev1.EventTypeNormal
	}
	return append(all, news{finding{v1alpha1.Reason(is.Reason), is.Message}, eventType})
}

// announce creates the Events before the call returns, since the process may be
// gone soon after. They only repeat the status, so a failure is not retried.
func (f *Function) announce(ctx context.Context, about metav1.Object, kind string, all []news) {
	now := metav1.NewTime(f.Now())
	for _, n := range all {
		_, err := f.Kube.CoreV1().Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("lbreg-%.8s-", about.GetUID())},
			InvolvedObject: corev1.ObjectReference{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: kind, Name: about.GetName(), UID: about.GetUID(),
			},
			Type: n.eventType, Reason: string(n.reason), Message: text.Truncate(n.message, 1000),
			Source: corev1.EventSource{Component: kube.FieldManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		}, metav1.CreateOptions{})
		if err != nil {
			f.Log.WarnContext(ctx, "cannot create a Kubernetes Event", "object", about.GetName(), "error", err)
		}
	}
}
