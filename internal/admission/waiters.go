package admission

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// maxWaiters bounds the reviews that wait, since each takes one of the API server's seats.
const maxWaiters = 32

// waiters decides which reviews wait for their hold, and which are refused at once.
//
// Waiting keeps a controller's backoff short, so that it retries soon even if lbreg dies. But a
// controller has only a few workers for the whole cluster, so each gives up one at most.
type waiters struct {
	mu    sync.Mutex
	total int
	// workers has, for each kind of workload, the one whose worker waits.
	workers map[string]*worker
}

type worker struct {
	owner   types.UID
	reviews int
}

func (w *waiters) enter(req *request, pod *corev1.Pod) (leave func(), ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	busy := &worker{}
	if owner := metav1.GetControllerOf(pod); owner != nil && isController(req) {
		if w.workers == nil {
			w.workers = map[string]*worker{}
		}
		if busy = w.workers[owner.Kind]; busy == nil || busy.reviews == 0 {
			busy = &worker{owner: owner.UID}
			w.workers[owner.Kind] = busy
		}
		if busy.owner != owner.UID {
			return nil, false
		}
	}
	if w.total >= maxWaiters {
		return nil, false
	}
	w.total, busy.reviews = w.total+1, busy.reviews+1
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.total, busy.reviews = w.total-1, busy.reviews-1
	}, true
}
