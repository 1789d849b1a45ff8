package projection

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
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
