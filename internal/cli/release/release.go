// Package release deletes ledgers and removes finalizers. It touches no balancer.
//
// It works with any CRD gone, so that uninstalling can go in any order.
package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/server/election"
)

// Registrar is what a ledger held when it was cleared.
type Registrar struct {
	Name string `json:"name"`
	// Backends stay in the balancer. Draining are those that lbreg had set draining.
	Backends []string `json:"backends"`
	Draining []string `json:"draining,omitempty"`
	// Warnings say which backends will not outlast a reload of their balancer.
	Warnings []string `json:"warnings,omitempty"`
}

// RequireStopped fails while an lbreg runs.
func RequireStopped(ctx context.Context, client *kube.Client) error {
	lease, err := election.Live(ctx, client)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("cannot tell whether lbreg is still running "+
			"(grant list on leases, or name the registrars): %w", err)
	case err != nil:
		return client.Unreachable(err)
	case lease != nil:
		return fmt.Errorf("lbreg is still running as %s, and would make its ledgers again: "+
			"stop it first, as with kubectl -n %s scale deployment -l app.kubernetes.io/name=lbreg --replicas=0",
			*lease.Spec.HolderIdentity, lease.Namespace)
	}
	return nil
}

// Registrars deletes their ledgers and finalizers. Even with an error it reports each
// ledger that it deleted, since nothing else remembers what was left draining.
func Registrars(ctx context.Context, client *kube.Client, registrars []*v1alpha1.LBRegistrar) ([]Registrar, error) {
	released := []Registrar{}
	var errs []error
	for _, r := range registrars {
		deleted, err := deleteLedger(ctx, client, r)
		if err == nil || len(deleted) > 0 {
			released = append(released, leftBy(r.Name, deleted))
		}
		if err == nil {
			_, err = kube.Edit(ctx, client.Registrars, r.Name, disown)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("release registrar %s: %w", r.Name, err))
		}
	}
	return released, errors.Join(errs...)
}

// deleteLedger clears the registrar's status and deletes its LBLedgers. It returns the records that are gone.
func deleteLedger(
	ctx context.Context, client *kube.Client, r *v1alpha1.LBRegistrar,
) ([]v1alpha1.BalancerRecord, error) {
	gone, legacy := &v1alpha1.Ledger{}, r.Status.LegacyLedger
	_, err := kube.Edit(ctx, client.Registrars, r.Name, func(live *v1alpha1.LBRegistrar) {
		legacy, live.Status = live.Status.LegacyLedger, v1alpha1.LBRegistrarStatus{ObservedGeneration: -1}
	}, "status")
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if legacy != nil {
		gone.Balancers = slices.Clone(legacy.Balancers)
	}
	deleted, err := deleteObjects(ctx, client, r.Name)
	for _, object := range deleted {
		if !ledger.Has(gone, object.Spec.Record.ID) {
			gone.Balancers = append(gone.Balancers, object.Spec.Record)
		}
	}
	return gone.Balancers, err
}

// Orphans deletes every LBLedger that is left, as from a registrar that was deleted while lbreg was stopped.
func Orphans(ctx context.Context, client *kube.Client) ([]Registrar, error) {
	deleted, err := deleteObjects(ctx, client, "")
	var released []Registrar
	for _, object := range deleted {
		released = append(released, leftBy(object.Spec.Registrar, []v1alpha1.BalancerRecord{object.Spec.Record}))
	}
	return released, err
}

// deleteObjects deletes the LBLedgers with a registrar's name, or all if that is empty, and returns
// them as they last were.
func deleteObjects(
	ctx context.Context, client *kube.Client, registrar string,
) (deleted []*v1alpha1.LBLedger, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		objects, _, err := client.ListLedgers(ctx, registrar)
		for _, object := range objects {
			if err := client.DeleteLedger(ctx, object); err != nil {
				return err
			}
			deleted = append(deleted, object)
		}
		return err
	})
	return deleted, err
}

func leftBy(name string, records []v1alpha1.BalancerRecord) Registrar {
	left := Registrar{Name: name, Backends: []string{}}
	for set, b := range (&v1alpha1.Ledger{Balancers: records}).Backends() {
		if b.Registered {
			left.Backends = append(left.Backends, set+"/"+b.Address)
		}
		if b.Registered && b.OwnsDrain {
			left.Draining = append(left.Draining, set+"/"+b.Address)
		}
	}
	for _, record := range records {
		for _, notice := range record.Notices {
			if notice.Reason == v1alpha1.ReasonReloadEmptiesBackend && !slices.Contains(left.Warnings, notice.Message) {
				left.Warnings = append(left.Warnings, notice.Message)
			}
		}
	}
	return left
}

func disown(r *v1alpha1.LBRegistrar) {
	kube.SetFinalizer(r, v1alpha1.DeregisterFinalizer, false)
	delete(r.Annotations, v1alpha1.ClusterAnnotation)
	// A change of status alone would wake no controller.
	metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.SyncAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
}

// NodeCleans deletes them all, and returns how many are gone, even with an error.
func NodeCleans(ctx context.Context, client *kube.Client) (int, error) {
	list, err := client.NodeCleans.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("list NodeCleans: %w", err)
	}
	var gone atomic.Int64
	releases, ctx := errgroup.WithContext(ctx)
	releases.SetLimit(8)
	for _, record := range list.Items {
		releases.Go(func() error {
			_, err := kube.Edit(ctx, client.NodeCleans, record.Name, func(r *v1alpha1.NodeClean) {
				kube.SetFinalizer(r, v1alpha1.CleanFinalizer, false)
			})
			if err == nil {
				err = client.NodeCleans.Delete(ctx, record.Name, metav1.DeleteOptions{})
			}
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("release NodeClean %s: %w", record.Name, err)
			}
			gone.Add(1)
			return nil
		})
	}
	err = releases.Wait()
	return int(gone.Load()), err
}
