package projection

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// maxNamedWatches is how many pods of a namespace are watched by name. For more, the whole namespace is.
const maxNamedWatches = 16

// PodsOf returns the cache of a Service's pods. It is nil if no registrar registers them, or if they cannot be seen.
func (c Caches) PodsOf(service *corev1.Service) cache.Indexer {
	if len(service.Spec.Selector) == 0 {
		return nil
	}
	return c.Backends[selectorOf(service)]
}

func selectorOf(service *corev1.Service) PodSelector {
	return PodSelector{Namespace: service.Namespace, Labels: labels.Set(service.Spec.Selector).String()}
}

// BackendPod returns a pod from any of the caches of backends, or nil.
func (c Caches) BackendPod(name string, uid types.UID) *corev1.Pod {
	for _, pods := range c.Backends {
		if pod := Get[corev1.Pod](pods, name); pod != nil && pod.UID == uid {
			return pod
		}
	}
	return nil
}

// SelectedPods returns the selector of each Service whose pods a registrar registers.
func SelectedPods(caches Caches, registrars []*v1alpha1.LBRegistrar) sets.Set[PodSelector] {
	selectors := sets.New[PodSelector]()
	for _, r := range registrars {
		for _, key := range snapshot.PodServices(r) {
			if service := Get[corev1.Service](caches.Services, key); service != nil && len(service.Spec.Selector) > 0 {
				selectors.Insert(selectorOf(service))
			}
		}
	}
	return selectors
}

// PodWatches returns all that must be watched: the [SelectedPods], and any other pod that a ledger lists.
//
// A watch by labels cannot tell a pod that lost its label from one that was deleted. The first must drain, and the
// second must go at once. So such a pod is watched by name, or by a former selector that still shows it.
func PodWatches(caches Caches, cluster *snapshot.Head, registrars []*v1alpha1.LBRegistrar) sets.Set[PodSelector] {
	selected := SelectedPods(caches, registrars)
	// unseen has the namespaces in which a selected pod may only seem to be missing.
	unseen := sets.New[string]()
	for selector := range selected {
		if caches.Backends[selector] == nil {
			unseen.Insert(selector.Namespace)
		}
	}
	watches, named := selected.Clone(), map[string][]PodSelector{}
	for uid, pod := range listedPods(registrars) {
		var shownBy []PodSelector
		for selector, pods := range caches.Backends {
			if cached := Get[corev1.Pod](pods, pod.Name); cached != nil && cached.UID == uid {
				shownBy = append(shownBy, selector)
			}
		}
		switch one := byName(pod.Name); {
		case cluster.PodIsGone(uid) || selected.HasAny(shownBy...):
		case len(shownBy) > 0:
			watches.Insert(shownBy...)
		case !unseen.Has(one.Namespace):
			named[one.Namespace] = append(named[one.Namespace], one)
		}
	}
	for namespace, pods := range named {
		if len(pods) > maxNamedWatches {
			pods = []PodSelector{{Namespace: namespace}}
		}
		watches.Insert(pods...)
	}
	return watches
}

func byName(pod string) PodSelector {
	namespace, name, _ := strings.Cut(pod, "/")
	return PodSelector{Namespace: namespace, Name: name}
}

// listedPods returns the pods in the ledgers, with only what a ledger says of them.
func listedPods(registrars []*v1alpha1.LBRegistrar) map[types.UID]event.Pod {
	listed := map[types.UID]event.Pod{}
	for _, r := range registrars {
		for _, b := range r.Ledger.Backends() {
			if b.PodUID != "" {
				listed[b.PodUID] = event.Pod{Name: b.Pod, UID: b.PodUID, Node: b.Node}
			}
		}
	}
	return listed
}
