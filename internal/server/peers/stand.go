package peers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/kube"
)

// firstCopyTime is how long a replica with no history leaves the Lease to one that may have some.
const firstCopyTime = time.Minute

// Stand calls campaign whenever no other replica would make a better leader, until ctx ends or campaign fails.
// It calls standBy while one would.
func (r *Replica) Stand(ctx context.Context, standBy func(), campaign func(context.Context) error) error {
	awaitUntil := time.Now()
	if r.Bus.LogIsEmpty(ctx) {
		awaitUntil = awaitUntil.Add(firstCopyTime)
	}
	for ctx.Err() == nil {
		awaitsHistory := time.Now().Before(awaitUntil) && slices.ContainsFunc(r.others(), kube.PodIsReady) && !r.canResume(ctx)
		if awaitsHistory || r.lacksSidecar() {
			standBy()
			backoff.Pause(ctx, copyInterval/2)
			continue
		}
		if err := r.campaignWhileFit(ctx, campaign); err != nil {
			return err
		}
	}
	return nil
}

// canResume reports whether a bridge here would go on with the other's log. A log without a checkpoint cannot be resumed.
func (r *Replica) canResume(ctx context.Context) bool {
	if r.copiedAt.Load() == nil {
		return false
	}
	_, err := r.Bus.ReadCheckpoint(ctx)
	return err == nil || r.Bus.LogIsEmpty(ctx)
}

func (r *Replica) campaignWhileFit(ctx context.Context, campaign func(context.Context) error) error {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if r.lacksSidecar() {
			r.Log.InfoContext(ctx, "leaving the Lease to a replica whose pod has more containers")
			withdraw()
		}
	}, copyInterval)
	return campaign(ctx)
}

// lacksSidecar reports whether a working replica has more containers. A plugin in a sidecar serves
// only its own pod, and an overlay may add it to only one Deployment.
func (r *Replica) lacksSidecar() bool {
	own := r.pod(r.Pod)
	return own != nil && r.countLinks(func(l *link) bool {
		peer := r.pod(l.pod)
		return l.works() && peer != nil && kube.PodIsReady(peer) && countRunning(peer) > countRunning(own)
	}) > 0
}

// countRunning leaves out the init containers that end.
func countRunning(pod *corev1.Pod) int {
	count := len(pod.Spec.Containers)
	for _, c := range pod.Spec.InitContainers {
		if ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			count++
		}
	}
	return count
}
