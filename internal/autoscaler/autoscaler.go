// Package autoscaler makes cluster-autoscaler keep a machine until no balancer has it.
//
// An empty node has no eviction to hold. But cluster-autoscaler waits for an annotation
// to go, if the Node had it before it was chosen. So each node in a ledger has one.
package autoscaler

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
)

const (
	// Every controller in the cluster sees each write to a Node, so a first start spreads them out.
	interval          = time.Second
	writesPerInterval = 20
	retryInterval     = 30 * time.Second
)

// Annotator keeps [v1alpha1.DelayDeletionAnnotation] on the Nodes that a ledger lists, and on no others.
type Annotator struct {
	Kube *kube.Client
	Log  *slog.Logger

	// unseen is the latest view, until it has been acted on.
	unseen atomic.Pointer[projection.View]
}

// Observe takes the bridge's latest view.
func (a *Annotator) Observe(view projection.View) { a.unseen.Store(&view) }

// Run works until ctx ends.
func (a *Annotator) Run(ctx context.Context) {
	for pause := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = interval
		if view := a.unseen.Swap(nil); view != nil {
			if err := a.sync(ctx, view); err != nil && ctx.Err() == nil {
				a.Log.ErrorContext(ctx, "cluster-autoscaler may not wait for drains; "+
					"check that lbreg has the roles in deploy/base", "error", err)
				pause = retryInterval
			}
		}
	}
}

// sync goes on past a Node that cannot be written. Each write brings a new view, and so another sync.
func (a *Annotator) sync(ctx context.Context, view *projection.View) (err error) {
	listed := sets.New[types.UID]()
	for _, r := range view.Registrars {
		for _, b := range r.Ledger.Backends() {
			if !r.Spec.DryRun {
				listed.Insert(b.NodeUID)
			}
		}
	}
	var clean, registered []*projection.Node
	for _, node := range projection.List[projection.Node](view.Caches.Nodes) {
		switch has := node.Annotated(v1alpha1.DelayDeletionAnnotation); {
		case has && !listed.Has(node.UID):
			clean = append(clean, node)
		case !has && listed.Has(node.UID):
			registered = append(registered, node)
		}
	}
	// An autoscaler may be waiting for the clean ones.
	due := slices.Concat(clean, registered)
	for _, node := range due[:min(len(due), writesPerInterval)] {
		if failed := annotate(ctx, a.Kube, node.Name, listed.Has(node.UID)); failed != nil {
			err = failed
		}
	}
	return err
}

func annotate(ctx context.Context, client *kube.Client, node string, present bool) error {
	value := "null"
	if present {
		value = `"true"`
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, v1alpha1.DelayDeletionAnnotation, value)
	_, err := client.Metadata.Resource(kube.NodeResource).Patch(ctx, node, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("annotate node %s: %w", node, err)
	}
	return nil
}

// RemoveAnnotations takes the annotation off every Node, and returns how many had it.
func RemoveAnnotations(ctx context.Context, client *kube.Client) (removed int, err error) {
	nodes, err := client.Metadata.Resource(kube.NodeResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("list nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if !metav1.HasAnnotation(node.ObjectMeta, v1alpha1.DelayDeletionAnnotation) {
			continue
		}
		if err := annotate(ctx, client, node.Name, false); err != nil {
			return removed, err
		}
		removed++
	}
	return removed, nil
}
