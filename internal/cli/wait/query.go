package wait

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	// relistPause is the time between one watch's end and the next list.
	relistPause = time.Second
	// refusalsAtRestart is how many in a row are put down to an API server that
	// is starting, which refuses requests until it has loaded its roles and CRDs.
	refusalsAtRestart = 10
)

// query is some objects of one resource.
type query struct {
	resource  schema.GroupVersionResource
	namespace string
	// fields is a field selector.
	fields string
}

// follow shows all of the query's objects at first and at every change, and
// calls lost once for each outage. It returns when the server refuses, or ctx ends.
//
// It is not an informer, because that may start from a stale cache, which could
// end a wait on the status from before an edit, and it retries refusals for ever.
func (q query) follow(
	ctx context.Context, client dynamic.Interface, show func([]*unstructured.Unstructured), lost func(error),
) error {
	var everWatched, outage bool
	var refusals int
	for {
		err := q.listAndWatch(ctx, client.Resource(q.resource).Namespace(q.namespace), show)
		if err == nil {
			everWatched, outage, refusals = true, false, 0
		}
		if refused(err) {
			if refusals++; !everWatched || refusals > refusalsAtRestart {
				return q.explain(err)
			}
		}
		if err != nil && !outage && ctx.Err() == nil {
			outage = true
			lost(err)
		}
		select {
		case <-time.After(relistPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// listAndWatch returns no error for a watch that began, however it ends: the next list tells whether anything is wrong.
func (q query) listAndWatch(
	ctx context.Context, client dynamic.ResourceInterface, show func([]*unstructured.Unstructured),
) error {
	list, err := client.List(ctx, metav1.ListOptions{FieldSelector: q.fields})
	if err != nil {
		return err
	}
	var objects []*unstructured.Unstructured
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	show(objects)

	w, err := client.Watch(ctx, metav1.ListOptions{FieldSelector: q.fields, ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		return err
	}
	defer w.Stop()
	for change := range w.ResultChan() {
		object, ok := change.Object.(*unstructured.Unstructured)
		if !ok || change.Type == watch.Error {
			break
		}
		objects = slices.DeleteFunc(slices.Clone(objects),
			func(o *unstructured.Unstructured) bool { return o.GetUID() == object.GetUID() })
		if change.Type != watch.Deleted {
			objects = append(objects, object)
		}
		show(objects)
	}
	return nil
}

// refused reports whether asking again would get the same answer.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) ||
		apierrors.IsMethodNotSupported(err) || apierrors.IsBadRequest(err)
}

func (q query) explain(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("grant the verbs list and watch on %s: %w", q.resource.GroupResource(), err)
	}
	return fmt.Errorf("cannot watch %s: %w", q.resource.GroupResource(), err)
}
