package release

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// RequireUninstalled fails while lbreg is installed, even if it is between two leaders.
// Every uninstall deletes the CRD of LBHold, and keeps the others.
func RequireUninstalled(ctx context.Context, client *kube.Client) error {
	crd, err := client.CRD(ctx, kube.HoldResource)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return client.Unreachable(err)
	case err == nil && crd.DeletionTimestamp == nil:
		return fmt.Errorf("lbreg is still installed, since the CRD %s exists: uninstall it first, as docs/install.md says",
			crd.Name)
	}
	return RequireStopped(ctx, client)
}

// RegistrarFinalizers removes each registrar's finalizer, and the status that nothing keeps true any more.
// The ledgers stay, so the next install carries on from them.
func RegistrarFinalizers(ctx context.Context, client *kube.Client) ([]Registrar, error) {
	registrars, _, err := client.ListRegistrarsOnly(ctx)
	if err != nil {
		return nil, err
	}
	ledgers, _, err := client.ListLedgers(ctx, "")
	errs, records := []error{err}, map[string][]v1alpha1.BalancerRecord{}
	for _, object := range ledgers {
		records[object.Spec.Registrar] = append(records[object.Spec.Registrar], object.Spec.Record)
	}
	left := []Registrar{}
	for _, r := range registrars {
		left = append(left, leftBy(r.Name, records[r.Name]))
		_, errStatus := kube.Edit(ctx, client.Registrars, r.Name, func(r *v1alpha1.LBRegistrar) {
			r.Status = v1alpha1.LBRegistrarStatus{ObservedGeneration: -1, LegacyLedger: r.Status.LegacyLedger}
		}, "status")
		_, errFinalizer := kube.Edit(ctx, client.Registrars, r.Name, func(r *v1alpha1.LBRegistrar) {
			kube.SetFinalizer(r, v1alpha1.DeregisterFinalizer, false)
		})
		if err := errors.Join(errStatus, errFinalizer); err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("clean up registrar %s: %w", r.Name, err))
		}
	}
	return left, errors.Join(errs...)
}

// NodeCleanFinalizers removes them. The NodeCleans stay, because they hold the drains that people asked for.
func NodeCleanFinalizers(ctx context.Context, client *kube.Client) error {
	list, err := client.NodeCleans.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("list NodeCleans: %w", err)
	}
	var edits errgroup.Group
	edits.SetLimit(8)
	for _, record := range list.Items {
		edits.Go(func() error {
			_, err := kube.Edit(ctx, client.NodeCleans, record.Name, func(r *v1alpha1.NodeClean) {
				kube.SetFinalizer(r, v1alpha1.CleanFinalizer, false)
			})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("remove the finalizer of NodeClean %s: %w", record.Name, err)
			}
			return nil
		})
	}
	return edits.Wait()
}
