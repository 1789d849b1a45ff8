package admission

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// read gathers what the holds are decided from, and returns their running pods too.
// The holds are read live, since each decision builds on the last.
func read(
	ctx context.Context, client *kube.Client, view *projection.View,
) (in *hold.Input, pods map[types.UID]*corev1.Pod, err error) {
	in = &hold.Input{
		Cluster: view.Cluster, Registrars: view.Registrars,
		Pods: map[types.UID]hold.Pod{}, Services: map[string]hold.Service{},
	}
	if in.Holds, err = client.ListHolds(ctx); err != nil {
		return nil, nil, err
	}
	found := make([]*corev1.Pod, len(in.Holds))
	err = client.Parallel.Each(len(in.Holds), func(i int) (err error) {
		held := in.Holds[i].Spec.Pod
		if held == nil {
			return nil
		}
		if found[i] = view.Caches.BackendPod(held.Key(), held.UID); found[i] == nil {
			found[i], err = kube.Find(ctx, client.CoreV1().Pods(held.Namespace).Get, held.Name)
		}
		return err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("read the pods that are held: %w", err)
	}
	pods = map[types.UID]*corev1.Pod{}
	for i, pod := range found {
		if pod != nil && pod.UID == in.Holds[i].Spec.Pod.UID && running(pod) {
			pods[pod.UID], in.Pods[pod.UID] = pod, hold.Pod{Gated: hasGate(pod)}
		}
	}
	err = readServices(ctx, client, view.Caches, in)
	in.Now = time.Now()
	return in, pods, err
}

func readServices(ctx context.Context, client *kube.Client, caches projection.Caches, in *hold.Input) error {
	held := map[types.UID]bool{}
	for _, h := range in.Holds {
		if pod := h.Spec.Pod; pod != nil {
			held[pod.UID] = true
		}
	}
	for key := range servicesOf(in) {
		object := projection.Get[corev1.Service](caches.Services, key)
		if object == nil {
			continue
		}
		service, allHeld := describeService(object), true
		for _, endpoint := range caches.ReadyEndpoints(key) {
			service.Ready[endpoint.Pod] = endpoint.Node
			allHeld = allHeld && held[endpoint.Pod]
		}
		var pods []*corev1.Pod
		if cached := caches.PodsOf(object); cached != nil {
			pods = projection.List[corev1.Pod](cached)
		} else if allHeld && len(object.Spec.Selector) > 0 {
			options := metav1.ListOptions{LabelSelector: labels.Set(object.Spec.Selector).String()}
			list, err := client.CoreV1().Pods(object.Namespace).List(ctx, options)
			if err != nil {
				return fmt.Errorf("list the pods of the Service %s: %w", key, err)
			}
			for i := range list.Items {
				pods = append(pods, &list.Items[i])
			}
		}
		for _, pod := range pods {
			if !kube.PodIsFinished(pod) {
				service.Pods[pod.UID] = pod.DeletionTimestamp != nil
			}
		}
		in.Services[key] = service
	}
	return nil
}

// servicesOf returns the keys of [hold.Input.Services].
func servicesOf(in *hold.Input) sets.Set[string] {
	keys := sets.New[string]()
	for _, h := range in.Holds {
		if pod := h.Spec.Pod; pod != nil {
			for _, name := range pod.Services {
				keys.Insert(snapshot.ServiceKey(pod.Namespace, name))
			}
		}
	}
	for _, r := range in.Registrars {
		keys.Insert(snapshot.ScopeOf(&r.Spec).Pods...)
	}
	return keys
}

func describeService(object *corev1.Service) hold.Service {
	service := hold.Service{
		Local: projection.IsLocal(object), IgnoresReadiness: object.Spec.PublishNotReadyAddresses,
		Ready: map[types.UID]string{}, Pods: map[types.UID]bool{},
	}
	for _, port := range object.Spec.Ports {
		service.NodePorts = append(service.NodePorts, uint16(port.NodePort))
	}
	return service
}
