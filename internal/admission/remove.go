package admission

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// Removed counts what [Remove] found.
type Removed struct {
	// Webhooks counts webhook configurations, and the admission policy and its binding.
	Webhooks int `json:"webhooks"`
	Holds    int `json:"holds"`
	Gates    int `json:"gates"`
}

// Remove deletes the webhooks and the holds, and opens every gate. It is for an lbreg that has stopped.
func Remove(ctx context.Context, client *kube.Client) (removed Removed, err error) {
	api := client.AdmissionregistrationV1()
	// Injection stops first, so that no gate appears after the pods have been listed.
	for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{
		api.MutatingWebhookConfigurations().Delete, api.ValidatingWebhookConfigurations().Delete,
		api.MutatingAdmissionPolicyBindings().Delete, api.MutatingAdmissionPolicies().Delete,
	} {
		switch err := remove(ctx, Name, metav1.DeleteOptions{}); {
		case err == nil:
			removed.Webhooks++
		case !apierrors.IsNotFound(err):
			return removed, fmt.Errorf("delete the webhooks: %w", err)
		}
	}
	holds, err := client.ListHolds(ctx)
	for _, h := range holds {
		if err := client.DeleteHold(ctx, h); err != nil {
			return removed, err
		}
		removed.Holds++
	}
	pods, listErr := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.GatedLabel})
	if listErr != nil {
		return removed, errors.Join(err, fmt.Errorf("list the pods that have a gate: %w", listErr))
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; needsOpening(pod) {
			if err := setGate(ctx, client, pod, open); err != nil {
				return removed, err
			}
			removed.Gates++
		}
	}
	return removed, err
}
