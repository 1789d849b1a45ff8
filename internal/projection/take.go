package projection

import (
	"context"
	"fmt"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Take lists the cluster once, and returns the snapshot that a bridge would hold for the registrars.
func Take(
	ctx context.Context, client *kube.Client, registrars []*v1alpha1.LBRegistrar, now time.Time,
) (*snapshot.Snapshot, error) {
	cluster, err := client.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	caches, all := NewCaches(), metav1.ListOptions{}
	if err := fill(ctx, caches.Nodes, client.CoreV1().Nodes().List, all); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	// A plan needs none of lbreg's CRDs.
	if err := fill(ctx, caches.NodeCleans, client.NodeCleans.List, all); err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list NodeCleans: %w", err)
	}
	if err := fill(ctx, caches.Holds, client.Holds.List, all); err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list LBHolds: %w", err)
	}
	if err := fillServices(ctx, caches, client, scopeOf(registrars)); err != nil {
		return nil, err
	}
	for key, pods := range PodSelectors(registrars) {
		caches.Pods[key] = newCache()
		if err := fill(ctx, caches.Pods[key], client.CoreV1().Pods(pods.Namespace).List, pods.ListOptions()); err != nil {
			return nil, fmt.Errorf("list the pods %s: %w", key, err)
		}
	}
	// The second round finds the pods that only a ledger lists.
	for range 2 {
		if err := fillBackends(ctx, caches, client, PodWatches(caches, &snapshot.Head{}, registrars)); err != nil {
			return nil, err
		}
	}
	p := New(cluster, nil)
	// One look cannot tell how long a gate's value has lasted, so it counts as stable.
	p.Advance(time.Time{}, caches, registrars, Dirty{})
	return p.Snapshot(now), nil
}

func fillServices(ctx context.Context, caches Caches, client *kube.Client, scope snapshot.Scope) error {
	for _, key := range scope.Services {
		namespace, name, _ := cache.SplitMetaNamespaceKey(key)
		options := metav1.ListOptions{FieldSelector: "metadata.name=" + name}
		if err := fill(ctx, caches.Services, client.CoreV1().Services(namespace).List, options); err != nil {
			return fmt.Errorf("read the Service %s: %w", key, err)
		}
	}
	_, scope = readServices(scope, caches)
	for _, key := range scope.Endpoints {
		namespace, name, _ := cache.SplitMetaNamespaceKey(key)
		options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name}
		if err := fill(ctx, caches.Slices, client.DiscoveryV1().EndpointSlices(namespace).List, options); err != nil {
			return fmt.Errorf("list the endpoints of %s: %w", key, err)
		}
	}
	return nil
}

func fillBackends(ctx context.Context, caches Caches, client *kube.Client, selectors sets.Set[PodSelector]) error {
	for selector := range selectors.Difference(sets.KeySet(caches.Backends)) {
		caches.Backends[selector] = newCache()
		list := client.CoreV1().Pods(selector.Namespace).List
		if err := fillWith(ctx, caches.Backends[selector], TrimBackend, list, selector.ListOptions()); err != nil {
			return fmt.Errorf("list pods in the namespace %s: %w", selector.Namespace, err)
		}
	}
	return nil
}

// NewCaches returns empty caches.
func NewCaches() Caches {
	return Caches{
		Nodes: newCache(), NodeCleans: newCache(), Services: newCache(), Slices: newCache(), Holds: newCache(),
		Pods: map[string]cache.Indexer{}, Backends: map[PodSelector]cache.Indexer{},
	}
}

func newCache() cache.Indexer { return cache.NewIndexer(cache.MetaNamespaceKeyFunc, Indexers()) }

func fill[L runtime.Object](
	ctx context.Context, store cache.Store, list func(context.Context, metav1.ListOptions) (L, error),
	options metav1.ListOptions,
) error {
	return fillWith(ctx, store, Trim, list, options)
}

func fillWith[L runtime.Object](
	ctx context.Context, store cache.Store, trim cache.TransformFunc,
	list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions,
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(object runtime.Object) error {
		trimmed, _ := trim(object)
		return store.Add(trimmed)
	})
}
