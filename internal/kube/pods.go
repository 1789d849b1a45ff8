package kube

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// LivePods returns the named pods that exist right now, with only their UID, deletion time, phase and addresses.
// Names are namespace/name. Most of them are in the namespace and match the label selector, if that is not empty.
func (c *Client) LivePods(
	ctx context.Context, namespace, selector string, names ...string,
) (map[string]*corev1.Pod, error) {
	live, missing := map[string]*corev1.Pod{}, sets.New(names...)
	keep := func(pod *corev1.Pod) {
		if name := pod.Namespace + "/" + pod.Name; missing.Has(name) {
			missing.Delete(name)
			live[name] = &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{UID: pod.UID, DeletionTimestamp: pod.DeletionTimestamp},
				Status:     corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs},
			}
		}
	}
	if len(missing) >= worthAList && selector != "" {
		list, err := c.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, fmt.Errorf("list pods: %w", err)
		}
		for i := range list.Items {
			keep(&list.Items[i])
		}
	}

	rest := sets.List(missing)
	pods := make([]*corev1.Pod, len(rest))
	err := c.Parallel.Each(len(rest), func(i int) (err error) {
		namespace, name, _ := strings.Cut(rest[i], "/")
		if pods[i], err = Find(ctx, c.CoreV1().Pods(namespace).Get, name); err != nil {
			return fmt.Errorf("get pod %s: %w", rest[i], err)
		}
		return nil
	})
	for _, pod := range pods {
		if pod != nil {
			keep(pod)
		}
	}
	return live, err
}
