package projection

import (
	"context"
	"fmt"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Take lists the cluster once, and returns the snapshot that a bridge would hold for the registrars.
func Take(ctx context.Context, client *kube.Client, registrars []*v1alpha1.LBRegistrar, now time.Time) (*snapshot.Snapshot, error) {
	cluster, err := client.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	caches := Caches{Nodes: newCache(), NodeCleans: newCache(), Services: newCache(), Slices: newCache(), Pods: map[string]cache.Indexer{}}
	if err := fill(ctx, caches.Nodes, client.CoreV1().Nodes().List, metav1.ListOptions{}); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	if err := fill(ctx, caches.NodeCleans, client.NodeCleans.List, metav1.ListOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list NodeCleans: %w", err)
	}
	scope := scopeOf(registrars)
	for _, key := range scope.Services {
		namespace, name, _ := cache.SplitMetaNamespaceKey(key)
		if err := fill(ctx, caches.Services, client.CoreV1().Services(namespace).List, metav1.ListOptions{FieldSelector: "metadata.name=" + name}); err != nil {
			return nil, fmt.Errorf("read the Service %s: %w", key, err)
		}
	}
	for _, key := range scope.Endpoints {
		namespace, name, _ := cache.SplitMetaNamespaceKey(key)
		if err := fill(ctx, caches.Slices, client.DiscoveryV1().EndpointSlices(namespace).List, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name}); err != nil {
			return nil, fmt.Errorf("list the endpoints of %s: %w", key, err)
		}
	}
	for key, pods := range PodSelectors(registrars) {
		caches.Pods[key] = newCache()
		if err := fill(ctx, caches.Pods[key], client.CoreV1().Pods(pods.Namespace).List, metav1.ListOptions{LabelSelector: pods.Labels}); err != nil {
			return nil, fmt.Errorf("list the pods %s: %w", key, err)
		}
	}
	p := New(cluster, nil)
	// One look cannot tell how long a gate's value has lasted, so it counts as stable.
	p.Advance(time.Time{}, caches, registrars, Dirty{})
	return p.Snapshot(now), nil
}

func newCache() cache.Indexer { return cache.NewIndexer(cache.MetaNamespaceKeyFunc, Indexers()) }

func fill[L runtime.Object](ctx context.Context, store cache.Store, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(object runtime.Object) error {
		trimmed, _ := Trim(object)
		return store.Add(trimmed)
	})
}
