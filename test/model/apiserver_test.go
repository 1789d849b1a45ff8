package model

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

const clusterID types.UID = "cluster"

// store is the API server's part for one kind. Its objects are replaced, and never changed.
type store[T kube.Object] struct {
	*world
	kind    string
	objects map[string]T
	// stored, if set, sees each new version, including the last of an object that then goes.
	stored func(before, after T)
}

func newStore[T kube.Object](w *world, kind string) *store[T] {
	return &store[T]{world: w, kind: kind, objects: map[string]T{}}
}

func sorted[T any](objects map[string]T) []T {
	var all []T
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		all = append(all, objects[name])
	}
	return all
}

func clone[T kube.Object](object T) T { return object.DeepCopyObject().(T) }

func field(object kube.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

func (s *store[T]) resource() schema.GroupResource { return schema.GroupResource{Resource: s.kind} }

func (s *store[T]) modified(name string) error {
	return apierrors.NewConflict(s.resource(), name, errors.New("the object has been modified"))
}

func (s *store[T]) put(object T) {
	before := s.objects[object.GetName()]
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	s.objects[object.GetName()] = object
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		delete(s.objects, object.GetName())
	}
	if s.stored != nil {
		s.stored(before, object)
	}
	s.bridge.notify()
}

func (s *store[T]) add(object T) {
	object.SetUID(types.UID(object.GetName() + "#" + strconv.Itoa(s.version)))
	object.SetCreationTimestamp(metav1.NewTime(s.now).Rfc3339Copy())
	object.SetGeneration(1)
	s.put(object)
}

// edit does nothing if the object is absent, or comes out the same.
func (s *store[T]) edit(name string, change func(T)) {
	if before, ok := s.objects[name]; ok {
		after := clone(before)
		change(after)
		s.update(before, after)
	}
}

func (s *store[T]) update(before, after T) {
	if !equality.Semantic.DeepEqual(field(before, "Spec").Interface(), field(after, "Spec").Interface()) {
		after.SetGeneration(before.GetGeneration() + 1)
	}
	if !equality.Semantic.DeepEqual(before, after) {
		s.put(after)
	}
}

func (s *store[T]) remove(name string) {
	s.edit(name, func(object T) {
		if object.GetDeletionTimestamp() == nil {
			object.SetDeletionTimestamp(new(metav1.NewTime(s.now).Rfc3339Copy()))
			object.SetGeneration(object.GetGeneration() + 1)
		}
	})
}

// with makes a call about an object that must exist.
func (s *store[T]) with(verb, name string, do func(T) (T, error)) (T, error) {
	return callAPI(s.world, verb+" "+s.kind, func() (T, error) {
		object, ok := s.objects[name]
		if !ok {
			return object, apierrors.NewNotFound(s.resource(), name)
		}
		return do(object)
	})
}

func (s *store[T]) Get(_ context.Context, name string, _ metav1.GetOptions) (T, error) {
	return s.with("get", name, func(object T) (T, error) { return clone(object), nil })
}

func (s *store[T]) Create(_ context.Context, object T, _ metav1.CreateOptions) (T, error) {
	return callAPI(s.world, "create "+s.kind, func() (T, error) {
		s.noteWrite("a new " + object.GetName())
		if _, exists := s.objects[object.GetName()]; exists {
			return object, apierrors.NewAlreadyExists(s.resource(), object.GetName())
		}
		created := clone(object)
		if status := field(created, "Status"); status.IsValid() {
			status.SetZero()
		}
		s.add(created)
		return clone(created), nil
	})
}

func (s *store[T]) Update(_ context.Context, object T, _ metav1.UpdateOptions) (T, error) {
	return s.with("update", object.GetName(), func(before T) (T, error) {
		s.noteWrite("an update of " + object.GetName())
		if object.GetResourceVersion() != before.GetResourceVersion() {
			return object, s.modified(object.GetName())
		}
		after := clone(object)
		after.SetManagedFields(nil)
		s.update(before, after)
		return clone(after), nil
	})
}

func (s *store[T]) Delete(_ context.Context, name string, options metav1.DeleteOptions) error {
	_, err := s.with("delete", name, func(object T) (T, error) {
		s.noteWrite("the deletion of " + name)
		p := options.Preconditions
		if p != nil && p.UID != nil && *p.UID != object.GetUID() {
			return object, apierrors.NewConflict(s.resource(), name, errors.New("another UID"))
		}
		if p != nil && p.ResourceVersion != nil && *p.ResourceVersion != object.GetResourceVersion() {
			return object, s.modified(name)
		}
		s.remove(name)
		return object, nil
	})
	return err
}

func (s *store[T]) Patch(
	_ context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, subresource ...string,
) (T, error) {
	return s.with("patch", name, func(before T) (T, error) {
		s.noteWrite(string(patch))
		after := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
		original, err := json.Marshal(before)
		s.must(err)
		merged, err := jsonpatch.MergePatch(original, patch)
		s.must(err)
		s.must(json.Unmarshal(merged, after))
		if after.GetResourceVersion() != before.GetResourceVersion() {
			return after, s.modified(name)
		}
		if before.GetDeletionTimestamp() != nil && len(after.GetFinalizers()) > len(before.GetFinalizers()) {
			return after, apierrors.NewForbidden(s.resource(), name, errors.New("no new finalizers after deletion"))
		}
		kept := []string{"Status"}
		if slices.Contains(subresource, "status") {
			kept = []string{"ObjectMeta", "Spec"}
		}
		for _, part := range kept {
			field(after, part).Set(field(before, part))
		}
		s.update(before, after)
		return clone(after), nil
	})
}

func (*store[T]) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	panic("functions must not watch")
}

// client panics, on a nil interface, at any call that the model does not have.
func (w *world) client() *kube.Client {
	return &kube.Client{
		Interface: clientset{w: w}, Metadata: metadataClient{w: w}, Parallel: inOrder,
		Registrars: toldRegistrars{registrarClient{w.registrars}, w}, Ledgers: ledgerClient{w.ledgers},
		NodeCleans: recordClient{w.records},
	}
}

type registrarClient struct{ *store[*v1alpha1.LBRegistrar] }

func (c registrarClient) List(context.Context, metav1.ListOptions) (*v1alpha1.LBRegistrarList, error) {
	return callAPI(c.world, "list registrars", func() (*v1alpha1.LBRegistrarList, error) {
		list := &v1alpha1.LBRegistrarList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(c.version)}}
		for _, r := range sorted(c.objects) {
			list.Items = append(list.Items, *clone(r))
		}
		return list, nil
	})
}

type ledgerClient struct{ *store[*v1alpha1.LBLedger] }

func (c ledgerClient) List(_ context.Context, options metav1.ListOptions) (*v1alpha1.LBLedgerList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	c.must(err)
	return callAPI(c.world, "list ledgers", func() (*v1alpha1.LBLedgerList, error) {
		list := &v1alpha1.LBLedgerList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(c.version)}}
		for _, object := range sorted(c.objects) {
			if selector.Matches(labels.Set(object.Labels)) {
				list.Items = append(list.Items, *clone(object))
			}
		}
		return list, nil
	})
}

type recordClient struct{ *store[*v1alpha1.NodeClean] }

func (recordClient) List(context.Context, metav1.ListOptions) (*v1alpha1.NodeCleanList, error) {
	panic("functions must not list NodeCleans")
}

type clientset struct {
	kubernetes.Interface
	w *world
}

func (c clientset) CoreV1() typedcorev1.CoreV1Interface { return coreClient{w: c.w} }

type coreClient struct {
	typedcorev1.CoreV1Interface
	w *world
}

func (c coreClient) Nodes() typedcorev1.NodeInterface           { return nodeClient{w: c.w} }
func (c coreClient) Namespaces() typedcorev1.NamespaceInterface { return namespaceClient{w: c.w} }
func (c coreClient) Events(string) typedcorev1.EventInterface   { return eventClient{w: c.w} }

func (c coreClient) Pods(string) typedcorev1.PodInterface { return podClient{w: c.w} }

type podClient struct {
	typedcorev1.PodInterface
	w *world
}

func (c podClient) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Pod, error) {
	return c.w.pods.Get(ctx, name, options)
}

type nodeClient struct {
	typedcorev1.NodeInterface
	w *world
}

func (c nodeClient) Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Node, error) {
	return c.w.nodes.Get(ctx, name, options)
}

type namespaceClient struct {
	typedcorev1.NamespaceInterface
	w *world
}

func (c namespaceClient) Get(context.Context, string, metav1.GetOptions) (*corev1.Namespace, error) {
	return callAPI(c.w, "get namespaces", func() (*corev1.Namespace, error) {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: clusterID}}, nil
	})
}

type eventClient struct {
	typedcorev1.EventInterface
	w *world
}

func (c eventClient) Create(_ context.Context, e *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	return callAPI(c.w, "create events", func() (*corev1.Event, error) {
		c.w.noteWrite(e.Message)
		return e, nil
	})
}

// metadataClient finds the registrars' CRD, which is never being deleted.
type metadataClient struct {
	metadata.Getter
	w *world
}

func (c metadataClient) Resource(schema.GroupVersionResource) metadata.Getter { return c }

func (c metadataClient) Get(
	context.Context, string, metav1.GetOptions, ...string,
) (*metav1.PartialObjectMetadata, error) {
	return callAPI(c.w, "get crds", func() (*metav1.PartialObjectMetadata, error) {
		return &metav1.PartialObjectMetadata{}, nil
	})
}
