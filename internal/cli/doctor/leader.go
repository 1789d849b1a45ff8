package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/server/election"
)

func (d *doctor) checkLeader(ctx context.Context, r *report) {
	d.outage, d.leaderUnknown = election.FindOutage(ctx, d.client)
	switch {
	case errors.Is(d.missing, incluster.ErrNotFound):
		r.fail("%v", d.missing).fix("install it as docs/install.md says, or choose another cluster with --context")
	case errors.Is(d.missing, incluster.ErrSeveral):
		r.fail("%v", d.missing).fix("uninstall all but one, since each would write to the balancers")
	case d.missing != nil || d.leaderUnknown != nil:
		r.unknown("the Lease", cmp.Or(d.missing, d.leaderUnknown))
	case d.outage != nil && d.outage.Component == "" && d.inPods():
		r.fail("%s", d.outage.Describe(time.Now())).
			fix("repair its pods, below. If they run, read their log: %s", d.logs())
	case d.outage != nil && d.outage.Component == "":
		r.fail("%s", d.outage.Describe(time.Now())).fix("install it as docs/install.md says, or start lbreg run")
	case d.outage != nil && d.outage.Component == "bridge":
		r.fail("%s", d.outage.Describe(time.Now())).fix("see why it cannot watch the cluster or use NATS: %s", d.logs())
	default:
		r.ok("%s holds the Lease %s/%s, and renews it", d.install.Leader(), d.install.Namespace, election.LeaseName)
	}
}

// logs says where lbreg's log is.
func (d *doctor) logs() string {
	if !d.inPods() {
		return "the output of lbreg run"
	}
	return "kubectl -n " + d.install.Namespace + " logs -l lbreg.dev/admission=true --prefix"
}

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
		case incluster.IsReady(pod):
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
	phase := pod.Status.Phase
	return pod.DeletionTimestamp != nil || phase == corev1.PodFailed || phase == corev1.PodSucceeded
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
