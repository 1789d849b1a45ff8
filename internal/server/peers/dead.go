package peers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
)

// isSilence reports whether a dial got no answer. A machine that is up refuses, however busy or broken the process.
func isSilence(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" && (failure.Timeout() || errors.Is(err, syscall.EHOSTUNREACH))
}

// markDead takes a replica that has gone silent out of the admission Service, and reports whether it is out.
// Kubernetes would send it half of the reviews for up to a minute. A kubelet that is alive undoes the change.
func (r *Replica) markDead(ctx context.Context, name string) bool {
	if pod := r.pod(name); pod == nil || !kube.PodIsReady(pod) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	// If only the network between the two has failed, they must not both go out.
	if leads, err := election.PodLeads(ctx, r.Client, r.Namespace, name); leads || err != nil {
		return false
	}
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"False",`+
		`"reason":"Unreachable","message":"The other replica of lbreg cannot reach it.","lastTransitionTime":%q}]}}`,
		time.Now().UTC().Format(time.RFC3339))
	_, err := r.Client.CoreV1().Pods(r.Namespace).
		Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		r.Log.WarnContext(ctx, "cannot mark a replica that does not answer as not ready", "pod", name, "error", err)
		return false
	}
	r.Log.WarnContext(ctx, "marked a replica that does not answer as not ready", "pod", name)
	return true
}
