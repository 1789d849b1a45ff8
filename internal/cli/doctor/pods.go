package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/kube"
)

func (d *doctor) checkPods(ctx context.Context, r *report) {
	if !d.inPods() {
		return
	}
	namespace, wanted := d.install.Namespace, 0
	for _, deployment := range d.install.Deployments {
		replicas := int(ptr.Deref(deployment.Spec.Replicas, 1))
		pods := slices.DeleteFunc(slices.Clone(d.install.Pods), func(pod corev1.Pod) bool {
			return isEnding(pod) || pod.Labels[incluster.ComponentLabel] != deployment.Labels[incluster.ComponentLabel]
		})
		if wanted += replicas; replicas == 0 {
			r.fail("the Deployment %s is scaled to 0", deployment.Name).
				fix("apply lbreg's manifests again, or run: kubectl -n %s scale deployment/%s --replicas=1",
					namespace, deployment.Name)
		} else if len(pods) < replicas {
			r.fail("the Deployment %s has %d of %d pods", deployment.Name, len(pods), replicas).
				fix("see what refuses them: kubectl -n %s events --types=Warning", namespace)
		}
	}
	nodes := checkEachPod(r, d.install.Pods)
	switch {
	case len(r.findings) > 0:
	case wanted == 1:
		r.warn("there is one replica, so balancers stop following the cluster if its node dies").
			fix("run two, as the shipped manifests do")
	case nodes.Len() == 1:
		r.warn("every replica is on the node %s, so balancers stop following the cluster if it dies",
			sets.List(nodes)[0]).
			fix("move a replica to another node: see docs/install.md")
	default:
		r.ok("%d replicas are ready, on %d nodes", wanted, nodes.Len())
	}

	servers, err := d.client.CoreV1().Pods(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=lbreg-nats"})
	if err != nil {
		r.unknown("the pods of NATS", err)
		return
	}
	checkEachPod(r, servers.Items)
}

// checkEachPod returns the nodes of those that are ready. A pod that is ending is no failure.
func checkEachPod(r *report, pods []corev1.Pod) sets.Set[string] {
	nodes := sets.New[string]()
	for i := range pods {
		switch pod := &pods[i]; {
		case kube.PodIsReady(pod):
			nodes.Insert(pod.Spec.NodeName)
		case !isEnding(*pod):
			cause, look := whyNotReady(pod)
			r.fail("the pod %s is not ready: %s", pod.Name, cause).
				fix("kubectl -n %s %s %s", pod.Namespace, look, pod.Name)
		}
	}
	return nodes
}

func isEnding(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || kube.PodIsFinished(&pod)
}

// whyNotReady also returns the kubectl command that shows more.
func whyNotReady(pod *corev1.Pod) (cause, look string) {
	for _, status := range pod.Status.ContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			if look = "describe pod"; status.RestartCount > 0 {
				look = "logs --previous"
			}
			return strings.Trim(waiting.Reason+": "+waiting.Message, ": "), look
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return cmp.Or(c.Message, c.Reason), "describe pod"
		}
	}
	return "it is " + string(pod.Status.Phase) + ", and fails its readiness probe or has lost its node", "describe pod"
}
