package projection

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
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

// Caches hold trimmed objects, and have [Indexers].
type Caches struct {
	Nodes, NodeCleans, Services, Slices cache.Indexer
	// Pods has a cache for each [snapshot.PodsKey] whose pods are known.
	Pods map[string]cache.Indexer
}

// byOwner finds slices by their Service, and pods by their node.
const byOwner = "owner"

// Indexers returns the indexes that a cache needs.
func Indexers() cache.Indexers {
	return cache.Indexers{byOwner: func(object any) ([]string, error) {
		switch o := object.(type) {
		case *discoveryv1.EndpointSlice:
			return []string{ServiceOf(o)}, nil
		case *corev1.Pod:
			return []string{o.Spec.NodeName}, nil
		}
		return nil, nil
	}}
}

// ServiceOf returns the key of a slice's Service.
func ServiceOf(slice *discoveryv1.EndpointSlice) string {
	return snapshot.ServiceKey(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName])
}

// Get returns the cached object with the key, or nil.
func Get[T any](store cache.Store, key string) *T {
	object, _, _ := store.GetByKey(key) // a store in memory has no errors
	typed, _ := object.(*T)
	return typed
}

// PodSelectors returns the pods that the registrars' gates read, by [snapshot.PodsKey].
// It leaves out invalid selectors, which the planner reports.
func PodSelectors(registrars []*v1alpha1.LBRegistrar) map[string]PodSelector {
	selectors := map[string]PodSelector{}
	for _, r := range registrars {
		for _, gate := range r.Spec.ReadinessGates {
			if gate.Pod == nil {
				continue
			}
			if selector, err := metav1.LabelSelectorAsSelector(&gate.Pod.Selector); err == nil {
				selectors[snapshot.PodsKey(gate.Pod)] = PodSelector{gate.Pod.Namespace, selector.String()}
			}
		}
	}
	return selectors
}

// PodSelector is how to list some pods.
type PodSelector struct{ Namespace, Labels string }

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
