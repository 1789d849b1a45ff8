package peers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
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
		awaitsHistory := time.Now().Before(awaitUntil) && slices.ContainsFunc(r.others(), isReady) && !r.canResume(ctx)
		if awaitsHistory || r.lacksSidecar() {
			standBy()
			pause(ctx, copyInterval/2)
			continue
		}
		if err := r.campaignWhileFit(ctx, campaign); err != nil {
			return err
		}
	}
	return nil
}

// canResume reports whether a bridge here would go on with the other's log. That takes a checkpoint,
// which an older release does not leave.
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
	containers := func(pod *corev1.Pod) int { return len(pod.Spec.Containers) + len(pod.Spec.InitContainers) }
	own := r.pod(r.Pod)
	return own != nil && r.countLinks(func(l *link) bool {
		peer := r.pod(l.pod)
		return l.works() && peer != nil && isReady(peer) && containers(peer) > containers(own)
	}) > 0
}
