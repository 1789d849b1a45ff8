package projection

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// PodDelta is a change of one pod, and the id of its event.
type PodDelta struct {
	event.PodChange
	Name, Cause string
}

// cachedPod is the latest version of a pod in any cache, with the Services that select it.
type cachedPod struct {
	*corev1.Pod
	services []string
}

// projectPods comes after projectServices. A pod that is absent from the caches is gone only if that is proven.
func (s *step) projectPods(registrars []*v1alpha1.LBRegistrar, deleted sets.Set[types.UID]) {
	listed := listedPods(registrars)
	cached := s.cachedPods(listed)
	earlier := map[types.UID]*event.Pod{}
	for uid, pod := range listed {
		if s.departed[uid] == "" {
			earlier[uid] = &pod
		}
	}
	for _, pod := range s.last.Pods {
		earlier[pod.UID] = pod
	}

	// Ends come first, since a new pod may have the name of a former one.
	byNameAndUID := func(a, b *event.Pod) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID)) }
	for _, before := range slices.SortedFunc(maps.Values(earlier), byNameAndUID) {
		_, isListed := listed[before.UID]
		current := cached[before.Name]
		switch known := s.last.Pod(before.Name, before.UID) != nil; {
		case current != nil && current.UID == before.UID && !kube.PodIsFinished(current.Pod):
		case deleted.Has(before.UID) || s.provenGone(before, current):
			s.departed[before.UID] = s.podChanged(event.PodDeleted, event.PodChange{Before: before, Gone: true})
		case !known:
		case current == nil && (isListed || s.podsUnknown(before)):
			s.next.Pods = append(s.next.Pods, before)
		default:
			s.podChanged(event.PodDeleted, event.PodChange{Before: before})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cached)) {
		_, isListed := listed[cached[name].UID]
		s.projectPod(name, cached[name], isListed)
	}
	snapshot.SortPods(s.next.Pods)
}

// cachedPods returns, by name, the pods that a Service selects or a ledger lists.
func (s *step) cachedPods(listed map[types.UID]event.Pod) map[string]*cachedPod {
	cached := map[string]*cachedPod{}
	note := func(pod *corev1.Pod, services ...string) {
		name := cache.MetaObjectToName(pod).String()
		switch other := cached[name]; {
		case other != nil && other.UID == pod.UID:
			if other.services = append(other.services, services...); isNewer(pod, other.Pod) {
				other.Pod = pod
			}
		case other == nil || isNewer(pod, other.Pod):
			cached[name] = &cachedPod{pod, services}
		}
	}
	selected := sets.New[PodSelector]()
	for _, service := range s.next.Services {
		if service.Selector != "" && !service.PodsUnknown {
			selector := PodSelector{Namespace: service.Namespace, Labels: service.Selector}
			selected.Insert(selector)
			for _, pod := range List[corev1.Pod](s.caches.Backends[selector]) {
				note(pod, snapshot.ServiceKey(service.Namespace, service.Name))
			}
		}
	}
	for selector, pods := range s.caches.Backends {
		if selected.Has(selector) {
			continue
		}
		for _, pod := range List[corev1.Pod](pods) {
			if _, isListed := listed[pod.UID]; isListed {
				note(pod)
			}
		}
	}
	return cached
}

func isNewer(a, b *corev1.Pod) bool {
	order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return order > 0
}

// provenGone takes a pod that the caches do not show as running. Current has its name now, or is nil.
func (s *step) provenGone(pod *event.Pod, current *cachedPod) bool {
	if current != nil && (current.UID == pod.UID || current.CreationTimestamp.After(pod.Created) && !pod.Created.IsZero()) {
		return true
	}
	one := byName(pod.Name)
	named := cmp.Or(s.caches.Backends[one], s.caches.Backends[PodSelector{Namespace: one.Namespace}])
	if named == nil {
		return pod.Terminating && !s.podsUnknown(pod)
	}
	other := Get[corev1.Pod](named, pod.Name)
	return other == nil || other.UID != pod.UID
}

// podsUnknown reports whether the pod may be missing only because its Service's pods cannot be seen.
func (s *step) podsUnknown(pod *event.Pod) bool {
	return slices.ContainsFunc(s.next.Services, func(service event.Service) bool {
		return service.PodsUnknown && slices.Contains(pod.Services, snapshot.ServiceKey(service.Namespace, service.Name))
	})
}

// projectPod leaves out a new pod until it has an address, since no plan depends on it before that.
func (s *step) projectPod(name string, pod *cachedPod, isListed bool) {
	before := s.last.Pod(name, pod.UID)
	if kube.PodIsFinished(pod.Pod) || before == nil && !isListed && len(pod.Status.PodIPs) == 0 {
		return
	}
	delete(s.departed, pod.UID)
	after := &event.Pod{
		Name: name, UID: pod.UID, Created: pod.CreationTimestamp.UTC(), Node: pod.Spec.NodeName,
		Addresses: PodAddresses(pod.Pod), Ports: namedPorts(pod.Pod), Services: pod.services,
		Ready:       kube.PodCondition(pod.Pod, corev1.ContainersReady).Status == corev1.ConditionTrue,
		Terminating: pod.DeletionTimestamp != nil,
	}
	if h := Get[v1alpha1.LBHold](s.caches.Holds, hold.Name(pod.UID)); h != nil {
		after.Hold = &event.PodHold{
			Request: h.Spec.Request, Requester: h.Spec.Requester, NoReplacement: h.Status.NoReplacement,
		}
	}
	switch {
	case before == nil:
		s.podChanged(event.PodAdded, event.PodChange{After: after})
	case samePod(before, after):
		after = before
	default:
		s.podChanged(event.PodChanged, event.PodChange{Before: before, After: after})
	}
	s.next.Pods = append(s.next.Pods, after)
}

// samePod leaves out what cannot change in a pod's life.
func samePod(a, b *event.Pod) bool {
	return a.Ready == b.Ready && a.Terminating == b.Terminating && a.Node == b.Node && ptr.Equal(a.Hold, b.Hold) &&
		slices.Equal(a.Addresses, b.Addresses) && slices.Equal(a.Services, b.Services)
}

func (s *step) podChanged(eventType string, change event.PodChange) (id string) {
	id, name := event.NewID(), cmp.Or(change.After, change.Before).Name
	if change.After != nil {
		change.After.Cause = id
	}
	s.Pods = append(s.Pods, PodDelta{PodChange: change, Name: name, Cause: id})
	announce(s, id, eventType, name, change)
	return id
}
