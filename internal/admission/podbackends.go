package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/lbreg/lbreg/internal/projection"
)

// podBackends is where pods are backends. Those pods are held and gated in any namespace, labelled or not.
type podBackends struct {
	namespaces []string
	// services have pods as backends, exist and have a selector.
	services []*corev1.Service
}

func (c *caches) podBackends() podBackends {
	namespaces, keys := sets.New[string](), sets.New[string]()
	for _, r := range c.writers() {
		for _, source := range r.Spec.Sources() {
			ref := source.Service
			// After a change to targetType Node, pods stay backends until the nodes are healthy.
			if r.UsesPods(source) || ref != nil && hasPods(r) {
				namespaces.Insert(ref.Namespace)
			}
			if r.UsesPods(source) {
				keys.Insert(ref.Key())
			}
		}
	}
	// The API server would refuse the whole configuration for one name that no namespace can have.
	invalid := func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }
	all := podBackends{namespaces: slices.DeleteFunc(sets.List(namespaces), invalid)}
	for _, key := range sets.List(keys) {
		if service := projection.Get[corev1.Service](c.services, key); service != nil && len(service.Spec.Selector) > 0 {
			all.services = append(all.services, service)
		}
	}
	return all
}

func (p podBackends) equal(other podBackends) bool {
	return slices.Equal(p.namespaces, other.namespaces) && slices.EqualFunc(p.services, other.services,
		func(a, b *corev1.Service) bool { return a.UID == b.UID && maps.Equal(a.Spec.Selector, b.Spec.Selector) })
}

func namespacesNamed(names ...string) *applymetav1.LabelSelectorApplyConfiguration {
	return applymetav1.LabelSelector().WithMatchExpressions(applymetav1.LabelSelectorRequirement().
		WithKey(corev1.LabelMetadataName).WithOperator(metav1.LabelSelectorOpIn).WithValues(names...))
}
