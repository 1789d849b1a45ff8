// Package nodeevents is the function that makes each NodeClean agree with its
// Node. It is not on the way to any balancer.
package nodeevents

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
)

// Function handles [bus.WakeNode].
type Function struct {
	Kube *kube.Client
	Log  *slog.Logger
}

// Handle implements [event.Handler].
func (f *Function) Handle(ctx context.Context, e event.Event) error {
	wake, err := event.DataOf[bus.NodeWake](e)
	if err != nil {
		return err
	}
	if e.Type() != bus.WakeNode || !kube.IsName(e.Subject()) {
		return fmt.Errorf("%w: nodeevents takes %s with a node's name as the subject", event.ErrMalformed, bus.WakeNode)
	}
	err = f.sync(ctx, e.Subject(), wake.Deleted)
	if kube.IsRace(err) {
		return event.Again(50 * time.Millisecond)
	}
	return err
}

func (f *Function) sync(ctx context.Context, name string, deleted *event.Node) error {
	// The record is read first. Read second, it might be that of a Node created in between.
	record, err := kube.Find(ctx, f.Kube.Recent().NodeCleans.Get, name)
	if err != nil {
		return fmt.Errorf("get NodeClean %s: %w", name, err)
	}
	node, err := kube.Find(ctx, f.Kube.CoreV1().Nodes().Get, name)
	if err != nil {
		return fmt.Errorf("get node %s: %w", name, err)
	}

	switch {
	case record == nil && node != nil:
		_, err = f.create(ctx, name, node.UID, projection.Addresses(node))
		return err
	case record == nil && deleted != nil:
		// Even a node that never had a record gets one, to show when it is clean.
		if record, err = f.create(ctx, name, deleted.UID, deleted.Addresses); err != nil {
			return err
		}
		return f.delete(ctx, record)
	case record == nil || record.DeletionTimestamp != nil:
		return nil
	case node == nil || node.UID != record.Spec.NodeUID:
		// A new machine of this name gets its own record once this one has gone.
		return f.delete(ctx, record)
	}
	return f.update(ctx, record, node)
}

func (f *Function) create(
	ctx context.Context, name string, uid types.UID, addresses []v1alpha1.NodeAddress,
) (*v1alpha1.NodeClean, error) {
	record, err := f.Kube.NodeCleans.Create(ctx, projection.NewRecord(name, uid, addresses),
		metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return nil, fmt.Errorf("create NodeClean %s: %w", name, err)
	}
	f.Log.DebugContext(ctx, "created a NodeClean", "node", name)
	return record, nil
}

func (f *Function) update(ctx context.Context, record *v1alpha1.NodeClean, node *corev1.Node) error {
	_, err := kube.Patch(ctx, f.Kube.NodeCleans, record, func(record *v1alpha1.NodeClean) {
		record.Spec.Addresses = projection.Addresses(node)
		kube.SetFinalizer(record, v1alpha1.CleanFinalizer, true)
	})
	if err != nil {
		return fmt.Errorf("update NodeClean %s: %w", record.Name, err)
	}
	return nil
}

// delete leaves the finalizer for status to release, once no ledger lists the node.
func (f *Function) delete(ctx context.Context, record *v1alpha1.NodeClean) error {
	err := f.Kube.NodeCleans.Delete(ctx, record.Name, *metav1.NewPreconditionDeleteOptions(string(record.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete NodeClean %s: %w", record.Name, err)
	}
	f.Log.InfoContext(ctx, "the node is gone; its NodeClean stays until it is clean", "node", record.Name)
	return nil
}
