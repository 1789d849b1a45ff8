package kube

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

// Versions are the resourceVersions of a list of registrars and of the list of their ledgers.
type Versions struct{ Registrars, Ledgers string }

// ListRegistrars returns every registrar with its ledger.
func (c *Client) ListRegistrars(ctx context.Context) (registrars []*v1alpha1.LBRegistrar, at Versions, err error) {
	if registrars, at.Registrars, err = c.ListRegistrarsOnly(ctx); err != nil {
		return nil, at, err
	}
	var objects []*v1alpha1.LBLedger
	if objects, at.Ledgers, err = c.ListLedgers(ctx, ""); err != nil {
		return nil, at, err
	}
	return ledger.JoinAll(registrars, objects), at, nil
}

// ListRegistrarsOnly leaves the ledgers out. It also returns the list's resourceVersion. With no CRD there are none.
func (c *Client) ListRegistrarsOnly(ctx context.Context) ([]*v1alpha1.LBRegistrar, string, error) {
	list, err := c.Registrars.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", fmt.Errorf("list registrars: %w", err)
	}
	return pointers(list.Items), list.ResourceVersion, nil
}

// FindRegistrar returns a registrar with its ledger, or nil.
func (c *Client) FindRegistrar(ctx context.Context, name string) (*v1alpha1.LBRegistrar, error) {
	r, err := Find(ctx, c.Registrars.Get, name)
	if r == nil {
		return nil, err
	}
	objects, _, err := c.ListLedgers(ctx, name)
	return ledger.Join(r, objects...), err
}

// ListLedgers returns the LBLedgers with a registrar's name, or all if that is
// empty. It also returns the list's resourceVersion. With no CRD there are none.
func (c *Client) ListLedgers(ctx context.Context, registrar string) ([]*v1alpha1.LBLedger, string, error) {
	var options metav1.ListOptions
	if registrar != "" {
		options.LabelSelector = v1alpha1.RegistrarLabel + "=" + ledger.Label(registrar)
	}
	list, err := c.Ledgers.List(ctx, options)
	if apierrors.IsNotFound(err) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", ledgerError("list", err)
	}
	return pointers(list.Items), list.ResourceVersion, nil
}

// FindLedgers returns those of a registrar's LBLedgers for the balancers that
// exist. It is cheaper than a list, which has the API server go through all.
func (c *Client) FindLedgers(ctx context.Context, registrar string, balancers ...string) ([]*v1alpha1.LBLedger, error) {
	objects := make([]*v1alpha1.LBLedger, len(balancers))
	err := c.Parallel.Each(len(balancers), func(i int) (err error) {
		objects[i], err = Find(ctx, c.Ledgers.Get, ledger.ObjectName(registrar, balancers[i]))
		return err
	})
	return slices.DeleteFunc(objects, func(o *v1alpha1.LBLedger) bool { return o == nil }), ledgerError("get", err)
}

// SaveLedger replaces the LBLedger that was read as old, or creates it if old is nil.
// Its error is an [IsRace] if someone else has changed, created or deleted it since.
func (c *Client) SaveLedger(ctx context.Context, old, next *v1alpha1.LBLedger) (*v1alpha1.LBLedger, error) {
	if old == nil {
		created, err := c.Ledgers.Create(ctx, next, metav1.CreateOptions{FieldManager: FieldManager})
		if apierrors.IsNotFound(err) {
			return nil, errNoLedgerCRD
		}
		return created, ledgerError("create", err)
	}
	edited := v1alpha1.LBLedger{ObjectMeta: old.ObjectMeta, Spec: next.Spec}
	// One empty entry turns off the tracking of field owners, which nothing needs and every save would pay for.
	edited.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	updated, err := c.Ledgers.Update(ctx, &edited, metav1.UpdateOptions{FieldManager: FieldManager})
	if apierrors.IsNotFound(err) {
		err = apierrors.NewConflict(LedgerResource.GroupResource(), old.Name, err)
	}
	return updated, ledgerError("update", err)
}

// DeleteLedger deletes an LBLedger, unless it has changed since it was read.
func (c *Client) DeleteLedger(ctx context.Context, object *v1alpha1.LBLedger) error {
	unchanged := metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}
	err := c.Ledgers.Delete(ctx, object.Name, metav1.DeleteOptions{Preconditions: &unchanged})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return ledgerError("delete", err)
}

func ledgerError(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("cannot %s LBLedgers (grant %[1]s on %s; lbreg's own roles are in deploy/base): %w",
			verb, LedgerResource.GroupResource(), err)
	}
	return fmt.Errorf("cannot %s LBLedgers: %w", verb, err)
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
