package kube

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Patcher is the part of a typed client that [Patch] needs.
type Patcher[T Object] interface {
	Patch(ctx context.Context, name string, pt types.PatchType, data []byte, opts metav1.PatchOptions,
		subresources ...string) (T, error)
}

// Patch sends only what edit changes, and nothing if it changes nothing. It
// fails with a conflict if the object has changed since it was read.
func Patch[T Object](ctx context.Context, client Patcher[T], object T, edit func(T), subresource ...string) (T, error) {
	edited := object.DeepCopyObject().(T)
	edit(edited)
	if equality.Semantic.DeepEqual(object, edited) {
		return object, nil
	}
	// Leaving the version out of one side puts it in the patch, as a precondition.
	original := object.DeepCopyObject().(T)
	original.SetResourceVersion("")
	before, err := json.Marshal(original)
	if err != nil {
		return object, err
	}
	after, err := json.Marshal(edited)
	if err != nil {
		return object, err
	}
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return object, err
	}
	patched, err := client.Patch(ctx, object.GetName(), types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: FieldManager}, subresource...)
	if err != nil {
		return object, err
	}
	return patched, nil
}

// SetFinalizer adds or removes a finalizer. One cannot be added to an object that is being deleted.
func SetFinalizer(object metav1.Object, finalizer string, present bool) {
	finalizers := object.GetFinalizers()
	switch has := slices.Contains(finalizers, finalizer); {
	case present && !has && object.GetDeletionTimestamp() == nil:
		object.SetFinalizers(append(finalizers, finalizer))
	case !present && has:
		object.SetFinalizers(slices.DeleteFunc(finalizers, func(f string) bool { return f == finalizer }))
	}
}

// Editor is the part of a typed client that [Edit] needs.
type Editor[T Object] interface {
	Patcher[T]
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
}

// Edit is [Patch] on the live object, tried again if someone else changes it first.
func Edit[T Object](
	ctx context.Context, client Editor[T], name string, edit func(T), subresource ...string,
) (edited T, err error) {
	backoff := wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}
	err = retry.RetryOnConflict(backoff, func() error {
		object, err := client.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			edited, err = Patch(ctx, client, object, edit, subresource...)
		}
		return err
	})
	return edited, err
}
