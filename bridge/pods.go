package bridge

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// firstListTime is how long a batch waits for the pods of a Service that has just begun to matter.
// Without the wait, its registrar would report for a moment that they cannot be seen.
const firstListTime = 2 * time.Second

// podInformer runs only while its pods matter.
type podInformer struct {
	*informer
	stop context.CancelFunc
}

func (p *podInformer) trusted() bool {
	return p.controller.HasSynced() && time.Since(p.currentAt()) < snapshot.MaxAge
}

// followPods runs an informer for each selector that a gate names, and returns
// the caches that can be trusted. The rest hold up only their own gates.
func (w *watches) followPods(ctx context.Context, registrars []*v1alpha1.LBRegistrar) map[string]cache.Indexer {
	selectors := projection.PodSelectors(registrars)
	stopOthers(w.pods, sets.KeySet(selectors))
	for key, selector := range selectors {
		if w.pods[key] != nil {
			continue
		}
		w.log.InfoContext(ctx, "watching pods for a readiness gate", "pods", key)
		w.pods[key] = w.startPods(ctx, selector, projection.Trim, func(before, after *corev1.Pod) {
			w.dirty.Nodes.Insert(cmp.Or(before, after).Spec.NodeName, cmp.Or(after, before).Spec.NodeName)
		})
	}
	return trustedCaches(w.pods)
}

// knownBackends starts to watch the selected pods, and returns every cache of backends that can be trusted.
func (w *watches) knownBackends(
	ctx context.Context, selected sets.Set[projection.PodSelector],
) map[projection.PodSelector]cache.Indexer {
	limit := time.After(firstListTime)
	for _, pods := range w.startBackends(ctx, selected) {
		select {
		case <-pods.controller.HasSyncedChecker().Done():
		case <-ctx.Done():
		case <-limit:
			return trustedCaches(w.backends)
		}
	}
	return trustedCaches(w.backends)
}

// followBackends makes the informers of backends match the selectors.
func (w *watches) followBackends(ctx context.Context, selectors sets.Set[projection.PodSelector]) {
	stopOthers(w.backends, selectors)
	w.startBackends(ctx, selectors)
}

func (w *watches) startBackends(ctx context.Context, selectors sets.Set[projection.PodSelector]) (started []*podInformer) {
	for selector := range selectors.Difference(sets.KeySet(w.backends)) {
		w.backends[selector] = w.startPods(ctx, selector, projection.TrimBackend, func(before, after *corev1.Pod) {
			if after == nil && before.DeletionTimestamp != nil {
				w.dirty.DeletedPods.Insert(before.UID)
			}
		})
		started = append(started, w.backends[selector])
	}
	return started
}

// startPods calls mark for each change, with the mutex held.
func (w *watches) startPods(
	ctx context.Context, selector projection.PodSelector, trim cache.TransformFunc, mark func(before, after *corev1.Pod),
) *podInformer {
	ctx, stop := context.WithCancel(ctx)
	pods := newInformerWith(w.client.CoreV1().Pods(selector.Namespace), &corev1.Pod{}, selector.ListOptions(), trim,
		func(before, after *corev1.Pod) { w.note(func() { mark(before, after) }) })
	w.running.Go(func() { pods.controller.RunWithContext(ctx) })
	w.running.Go(func() {
		select {
		case <-pods.controller.HasSyncedChecker().Done():
			w.note(func() {})
		case <-ctx.Done():
		}
	})
	return &podInformer{pods, stop}
}

func stopOthers[K comparable](informers map[K]*podInformer, keep sets.Set[K]) {
	for key, pods := range informers {
		if !keep.Has(key) {
			pods.stop()
			delete(informers, key)
		}
	}
}

func trustedCaches[K comparable](informers map[K]*podInformer) map[K]cache.Indexer {
	trusted := map[K]cache.Indexer{}
	for key, pods := range informers {
		if pods.trusted() {
			trusted[key] = pods
		}
	}
	return trusted
}
