package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// ListHolds returns every LBHold. With no CRD there are none.
func (c *Client) ListHolds(ctx context.Context) ([]*v1alpha1.LBHold, error) {
	list, err := c.Holds.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list LBHolds: %w", err)
	}
	return pointers(list.Items), nil
}

// DeleteHold deletes an LBHold, but not a later one of the same name.
func (c *Client) DeleteHold(ctx context.Context, hold *v1alpha1.LBHold) error {
	err := c.Holds.Delete(ctx, hold.Name, *metav1.NewPreconditionDeleteOptions(string(hold.UID)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete LBHold %s: %w", hold.Name, err)
	}
	return nil
}
