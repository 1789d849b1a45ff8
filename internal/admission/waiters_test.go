package admission

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestAControllerGivesUpOneWorkerAtMost(t *testing.T) {
	var w waiters
	enter := func(user, kind string, owner types.UID) (func(), bool) {
		owners := []metav1.OwnerReference{{Kind: kind, UID: owner, Controller: new(true)}}
		return w.enter(&request{UserInfo: authenticationv1.UserInfo{Username: user}},
			&corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners}})
	}
	const controller = "system:serviceaccount:kube-system:replicaset-controller"
	leaveFirst, first := enter(controller, "ReplicaSet", "a")
	leaveSecond, sameWorkload := enter(controller, "ReplicaSet", "a")
	_, otherWorkload := enter(controller, "ReplicaSet", "b")
	_, otherKind := enter("system:kube-controller-manager", "DaemonSet", "c")
	_, person := enter("admin", "ReplicaSet", "b")
	if !first || !sameWorkload || otherWorkload || !otherKind || !person {
		t.Fatalf("waiting: %t %t %t %t %t", first, sameWorkload, otherWorkload, otherKind, person)
	}
	leaveFirst()
	leaveSecond()
	if _, next := enter(controller, "ReplicaSet", "b"); !next {
		t.Error("the next workload does not wait once the first has finished")
	}
	for range maxWaiters {
		_, person = enter("admin", "ReplicaSet", "b")
	}
	if person {
		t.Errorf("more than %d reviews wait", maxWaiters)
	}
}
