package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/providers/watch"
	"github.com/lbreg/lbreg/internal/snapshot"
)

const (
	// idlePoll is how soon a change that a watch has seen is synced. Between syncs the
	// wake-up keeps coming, at no cost to the API server, and keeps a Knative pod running.
	idlePoll = time.Second
	// outdatedChecks is how many checks in a row a watch's spec may be out of date.
	// By then the sync for the new spec has gone to another process.
	outdatedChecks = 3
	// maxAnswered is more than the wake-ups that one balancer can have at once.
	maxAnswered = 8
)

// watches has this process's watches. They run without NATS and the API server.
// Losing them costs only a sync. The zero value has none.
type watches struct {
	mu        sync.Mutex
	balancers map[string]*balancerWatches
	// pruning is the next check against the snapshot, or nil if there is nothing to check.
	pruning *time.Timer
}

type balancerWatches struct {
	registrars []registrarWatch
	// version is from before the reads of the last sync.
	version uint64
	// synced means that the last sync has ended without an error.
	synced bool
	// answered has the ids of the latest wake-ups that have had a sync.
	answered []string
	// syncAt is when the last sync asked for the next, or zero.
	syncAt time.Time
}

type registrarWatch struct {
	name       string
	uid        types.UID
	generation int64
	balancer   watch.Balancer
	request    watch.Request

	running  watch.Watch
	outdated int
}

// currentVersion needs only one watch, since they are all of one balancer.
func (b *balancerWatches) currentVersion() uint64 { return b.registrars[0].running.Version() }

// StopWatching ends every watch. A later sync starts its balancer's again.
func (f *Function) StopWatching() {
	w := &f.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range w.balancers {
		w.stop(id, func(*registrarWatch) bool { return true })
	}
}

// replace starts the new watches first, so that what the old ones remember is kept.
func (w *watches) replace(id string, next []registrarWatch, snapshots snapshots) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range next {
		next[i].running = next[i].balancer.Watch(next[i].request)
	}
	b := w.balancers[id]
	w.stop(id, func(*registrarWatch) bool { return true })
	if len(next) == 0 {
		return
	}
	if b == nil {
		b = &balancerWatches{}
	}
	if w.balancers == nil {
		w.balancers = map[string]*balancerWatches{}
	}
	b.registrars, w.balancers[id] = next, b
	if w.pruning == nil {
		w.pruning = time.AfterFunc(idlePoll, func() { w.prune(snapshots) })
	}
}

// stop ends the balancer's watches that match, and reports whether there were any. The caller holds w.mu.
func (w *watches) stop(id string, matches func(*registrarWatch) bool) (stopped bool) {
	b := w.balancers[id]
	if b == nil {
		return false
	}
	var kept []registrarWatch
	for _, r := range b.registrars {
		if matches(&r) {
			r.running.Stop()
			stopped = true
		} else {
			kept = append(kept, r)
		}
	}
	if b.registrars = kept; len(kept) == 0 {
		delete(w.balancers, id)
	}
	return stopped
}

// prune ends the watches of registrars that were deleted or edited without a sync
// in this process. If the snapshot cannot be read, they all go on.
func (w *watches) prune(snapshots snapshots) {
	ctx, cancel := context.WithTimeout(context.Background(), idlePoll)
	defer cancel()
	cluster, err := snapshots.Read(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	for id, b := range w.balancers {
		if err == nil && w.stop(id, func(r *registrarWatch) bool { return b.isObsolete(r, cluster) }) {
			b.synced = false
		}
	}
	if len(w.balancers) == 0 {
		w.pruning = nil
	} else {
		w.pruning.Reset(idlePoll)
	}
}

func (b *balancerWatches) isObsolete(r *registrarWatch, cluster *snapshot.Snapshot) bool {
	seen := cluster.Registrar(r.name)
	if seen == nil || seen.UID != r.uid {
		return true
	}
	// If this process's own sync is failing, the new spec has not gone elsewhere.
	if seen.Generation > r.generation && b.synced {
		r.outdated++
	}
	return r.outdated >= outdatedChecks
}

// find returns the zero value if the registrar has no watch of the balancer.
func (w *watches) find(id string, uid types.UID) registrarWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	if b := w.balancers[id]; b != nil {
		if i := slices.IndexFunc(b.registrars, func(r registrarWatch) bool { return r.uid == uid }); i >= 0 {
			return b.registrars[i]
		}
	}
	return registrarWatch{}
}

// idle reports whether a wake-up has had its sync, and nothing has happened since. If so, it may wait.
func (w *watches) idle(id, wakeUp string, now time.Time) (wait time.Duration, idle bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.balancers[id]
	if b == nil || !b.synced || !slices.Contains(b.answered, wakeUp) || b.currentVersion() != b.version {
		return 0, false
	}
	wait = idlePoll
	if !b.syncAt.IsZero() {
		wait = min(wait, b.syncAt.Sub(now))
	}
	return wait, wait > 0
}

// begin notes that a sync is about to read. It reports whether the balancer has changed since the last one did.
func (w *watches) begin(id string) (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.balancers[id]
	if b == nil {
		return false
	}
	last := b.version
	b.version, b.synced = b.currentVersion(), false
	return b.version != last
}

// end notes the result of a sync, and returns the handler's answer. For a watched balancer, that is to come again.
func (w *watches) end(id, wakeUp string, result error, now time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.balancers[id]
	if b == nil {
		return result
	}
	again, hasMore := errors.AsType[event.AgainError](result)
	if b.synced = result == nil || hasMore; !b.synced {
		return result
	}
	if !slices.Contains(b.answered, wakeUp) {
		b.answered = append(b.answered[max(0, len(b.answered)+1-maxAnswered):], wakeUp)
	}
	if !hasMore {
		b.syncAt = time.Time{}
		return event.Again(idlePoll)
	}
	b.syncAt = now.Add(again.After)
	return event.Again(min(again.After, idlePoll))
}
