package admission

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/hold"
	"github.com/lbreg/lbreg/internal/kube"
)

// builtInControllers are the accounts with which kube-controller-manager deletes pods.
var builtInControllers = map[string]bool{
	"replicaset-controller": true, "replication-controller": true, "statefulset-controller": true,
	"daemon-set-controller": true, "job-controller": true, "generic-garbage-collector": true, "node-controller": true,
}

func isController(req *request) bool {
	user := req.UserInfo.Username
	controller, inKubeSystem := strings.CutPrefix(user, "system:serviceaccount:kube-system:")
	return user == hold.ControllerManager || user == "system:kube-scheduler" ||
		inKubeSystem && builtInControllers[controller]
}

// asksOnce reports whether the caller is a controller that may never ask for this pod again after a refusal.
// A StatefulSet's rollout stops at a pod that is not ready, and a closed gate makes the pod so.
// A DaemonSet's rollout picks its next pod at random.
func asksOnce(req *request, pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && (owner.Kind == "StatefulSet" || owner.Kind == "DaemonSet") &&
		isController(req) && req.UserInfo.Username != hold.GarbageCollector
}

// isUrgent reports whether the deletion must not be refused. Taint eviction gives up after five
// quick tries, and preemption must not wait. Both set this condition first.
func isUrgent(req *request, pod *corev1.Pod) bool {
	return kube.PodCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue && isController(req)
}
