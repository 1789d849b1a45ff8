package projection

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Caches hold trimmed objects, and have [Indexers].
type Caches struct {
	Nodes, NodeCleans, Services, Slices, Holds cache.Indexer
	// Pods has a cache for each [snapshot.PodsKey] whose pods are known.
	Pods map[string]cache.Indexer
	// Backends has a cache for each of the [PodWatches] whose pods are known. They are trimmed by [TrimBackend].
	Backends map[PodSelector]cache.Indexer
}

// byOwner finds slices by their Service, and pods and holds by their node.
const byOwner = "owner"

// Indexers returns the indexes that a cache needs.
func Indexers() cache.Indexers {
	return cache.Indexers{byOwner: func(object any) ([]string, error) {
		switch o := object.(type) {
		case *Slice:
			return []string{o.Service}, nil
		case *v1alpha1.LBHold:
			return []string{o.Spec.Node}, nil
		case *corev1.Pod:
			return []string{o.Spec.NodeName}, nil
		}
		return nil, nil
	}}
}

// owned returns the cached objects that are indexed under the owner.
func owned[T any](store cache.Indexer, owner string) []*T {
	objects, _ := store.ByIndex(byOwner, owner) // a store in memory has no errors
	return typed[T](objects)
}

// List returns every cached object.
func List[T any](store cache.Store) []*T { return typed[T](store.List()) }

func typed[T any](objects []any) []*T {
	all := make([]*T, len(objects))
	for i, object := range objects {
		all[i] = object.(*T)
	}
	return all
}

// Get returns the cached object with the key, or nil.
func Get[T any](store cache.Store, key string) *T {
	object, _, _ := store.GetByKey(key) // a store in memory has no errors
	found, _ := object.(*T)
	return found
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
				selectors[snapshot.PodsKey(gate.Pod)] = PodSelector{Namespace: gate.Pod.Namespace, Labels: selector.String()}
			}
		}
	}
	return selectors
}

// PodSelector is how to list some pods: by their labels, one by its name, or with neither all of a namespace.
type PodSelector struct{ Namespace, Labels, Name string }

// ListOptions returns the selector as the API server takes it.
func (s PodSelector) ListOptions() metav1.ListOptions {
	if s.Name != "" {
		return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", s.Name).String()}
	}
	return metav1.ListOptions{LabelSelector: s.Labels}
}
