package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/wake"
)

const batchTime = 50 * time.Millisecond

// view is the cluster as someone knows it.
type view struct {
	nodes      map[string]*corev1.Node
	services   map[string]*corev1.Service
	pods       map[string]*corev1.Pod
	holds      map[string]*v1alpha1.LBHold
	records    map[string]*v1alpha1.NodeClean
	registrars map[string]*v1alpha1.LBRegistrar
	gates      map[types.UID]gateHistory
	// podsStalled means that the pods are as they were some time ago.
	podsStalled bool
	currentAt   time.Time
	world       *world
}

func (w *world) truth() *view {
	return &view{
		nodes: w.nodes.objects, services: w.services.objects, records: w.records.objects,
		pods: w.pods.objects, holds: w.holds.objects,
		registrars: w.registrars.objects, gates: w.bridge.published.gates, currentAt: w.now, world: w,
	}
}

// bridge feeds the real projector, and the real rules for whom to wake, from watches that can stall.
type bridge struct {
	*world
	projector *projection.Projector
	caches    projection.Caches
	published view
	joiner    projection.Joiner
	// joined has the published registrars with seenLedgers, and watched how far those two watches have come.
	joined      []*v1alpha1.LBRegistrar
	seenLedgers []*v1alpha1.LBLedger
	watched     kube.Versions
	// stalled has when each watch that is behind was last current.
	stalled    map[string]time.Time
	due, sweep bool
	bursts     wake.Bursts
	// podWatches are those that run, whether or not they have listed their pods.
	podWatches sets.Set[projection.PodSelector]
	// recordsVersion is how far the watch of NodeCleans has come.
	recordsVersion string
	shared         *kube.Client
}

func newBridge(w *world) *bridge {
	return &bridge{
		world: w, projector: projection.New(clusterID, nil), stalled: map[string]time.Time{}, published: view{world: w},
		caches: projection.NewCaches(), bursts: wake.Bursts{},
	}
}

func (b *bridge) notify() {
	if !b.due {
		b.due = true
		b.after(batchTime, b.batch)
	}
}

func (b *bridge) resync() {
	b.sweep = true
	b.notify()
}

func (b *bridge) restart() {
	previous := b.nats.snapshot
	if b.nats.snapshotAhead > b.ClockAhead {
		previous = nil
	}
	b.projector, b.podWatches = projection.New(clusterID, previous), nil
	clear(b.caches.Backends)
	clear(b.bursts)
	b.resync()
}

func (b *bridge) stall(kind string, d time.Duration) {
	if _, already := b.stalled[kind]; already {
		return
	}
	b.tell("the watch of %s stalls for %v", kind, d)
	b.stalled[kind] = b.now
	b.after(d, func() {
		b.sweep = b.sweep || b.now.Sub(b.currentAt()) > staleAfter
		delete(b.stalled, kind)
		b.batch()
	})
}

func (b *bridge) currentAt() time.Time {
	required := maps.Clone(b.stalled)
	delete(required, b.pods.kind)
	return slices.MinFunc(append(sorted(required), b.now), time.Time.Compare)
}

// catchUp brings a cache up to date unless its watch has stalled, and returns the names that changed.
func catchUp[T kube.Object](b *bridge, s *store[T], known *map[string]T, into cache.Store) sets.Set[string] {
	changed := sets.New[string]()
	if _, stalled := b.stalled[s.kind]; stalled {
		return changed
	}
	trim := func(object T) any {
		trimmed, err := projection.Trim(clone(object))
		b.must(err)
		return trimmed
	}
	for name, object := range *known {
		if _, exists := s.objects[name]; !exists {
			changed.Insert(name)
			b.must(into.Delete(trim(object)))
		}
	}
	for name, object := range s.objects {
		if last, ok := (*known)[name]; !ok || last.GetResourceVersion() != object.GetResourceVersion() {
			changed.Insert(name)
			b.must(into.Update(trim(object)))
		}
	}
	*known = maps.Clone(s.objects)
	return changed
}

func (b *bridge) batch() {
	if _, stalled := b.stalled[b.registrars.kind]; !stalled {
		b.published.registrars, b.watched.Registrars = maps.Clone(b.registrars.objects), strconv.Itoa(b.version)
	}
	if _, stalled := b.stalled[b.ledgers.kind]; !stalled {
		b.seenLedgers, b.watched.Ledgers = sorted(b.ledgers.objects), strconv.Itoa(b.version)
	}
	if _, stalled := b.stalled[b.records.kind]; !stalled {
		b.recordsVersion = strconv.Itoa(b.version)
	}
	joined, orphans := b.joiner.Join(sorted(b.published.registrars), b.seenLedgers)
	catchUp(b, b.services, &b.published.services, b.caches.Services)
	records := catchUp(b, b.records, &b.published.records, b.caches.NodeCleans)
	dirty := projection.Dirty{Nodes: catchUp(b, b.nodes, &b.published.nodes, b.caches.Nodes).Union(records)}
	b.noteGates()
	catchUp(b, b.holds, &b.published.holds, b.caches.Holds)
	b.catchUpPods(projection.SelectedPods(b.caches, joined))
	delta := b.projector.Advance(b.clock(), b.caches, joined, dirty)
	if b.nats.snapshot != nil || b.sweep {
		b.nats.snapshot, b.nats.snapshotAhead = b.projector.Snapshot(b.clock()), b.ClockAhead
	}
	batch := wake.Batch{
		Delta: delta, Cluster: b.projector.Snapshot(b.clock()), Caches: b.caches, Records: records,
		Registrars: joined, Earlier: b.joined, Orphans: orphans, Watched: b.watched, Bursts: b.bursts, Now: b.now,
	}
	if b.sweep {
		batch.Sweep = bus.Urgent
	}
	b.send(batch)
	if due := b.bursts.Due(); !due.IsZero() {
		b.after(due.Sub(b.now), b.notify)
	}
	b.joined, b.due, b.sweep = joined, false, false

	watches := projection.PodWatches(b.caches, &batch.Cluster.Head, joined)
	if watches.Difference(b.podWatches).Len() > 0 {
		b.notify()
	}
	b.podWatches = watches
}

// catchUpPods starts the selected watches, and fills the cache of each. While they stall, a new one
// lists nothing, and the others are trusted for only so long.
func (b *bridge) catchUpPods(selected sets.Set[projection.PodSelector]) {
	b.podWatches = b.podWatches.Union(selected)
	since, stalled := b.stalled[b.pods.kind]
	maps.DeleteFunc(b.caches.Backends, func(selector projection.PodSelector, _ cache.Indexer) bool {
		return !stalled || !b.podWatches.Has(selector) || b.now.Sub(since) > staleAfter
	})
	if b.published.podsStalled = stalled; stalled {
		return
	}
	b.published.pods = maps.Clone(b.pods.objects)
	for selector := range b.podWatches {
		b.caches.Backends[selector] = cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		for _, pod := range b.pods.objects {
			if selector.Name == pod.Name || selector.Labels == labels.Set(pod.Labels).String() {
				trimmed, err := projection.TrimBackend(clone(pod))
				b.must(errors.Join(err, b.caches.Backends[selector].Add(trimmed)))
			}
		}
	}
}

func (b *bridge) noteGates() {
	gates := map[types.UID]gateHistory{}
	for _, node := range b.published.nodes {
		gate := b.published.gates[node.UID]
		if value := node.Labels[gateLabel]; value != gate.value {
			gate = gateHistory{value: value, since: b.now, failed: gate.failed || b.published.gateShows(node, broken)}
		}
		gates[node.UID] = gate
	}
	b.published.gates = gates
}

// send keeps to one order, so that a seed repeats.
func (b *bridge) send(batch wake.Batch) {
	ups := wake.Ups{}
	ups.Add(batch)
	byName := func(x, y wake.Key) int { return cmp.Compare(fmt.Sprint(x), fmt.Sprint(y)) }
	for _, key := range slices.SortedFunc(maps.Keys(ups), byName) {
		b.nats.publish(key.Queue, ups[key]())
	}
}
