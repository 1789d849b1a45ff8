package model

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
)

const batchTime = 50 * time.Millisecond

// view is the cluster as someone knows it.
type view struct {
	nodes      map[string]*corev1.Node
	services   map[string]*corev1.Service
	records    map[string]*v1alpha1.NodeClean
	registrars map[string]*v1alpha1.LBRegistrar
	currentAt  time.Time
}

func (w *world) truth() *view {
	return &view{w.nodes.objects, w.services.objects, w.records.objects, w.registrars.objects, w.now}
}

// bridge feeds the real projector from watches that can stall. Package bridge
// needs a NATS connection, so its rules for whom to wake are restated here.
type bridge struct {
	*world
	projector *projection.Projector
	caches    projection.Caches
	published view
	// watchedVersion is how far the watch of registrars has come.
	watchedVersion int
	// stalled has when each watch that is behind was last current.
	stalled    map[string]time.Time
	due, sweep bool
}

func newBridge(w *world) *bridge {
	empty := func() cache.Indexer { return cache.NewIndexer(cache.MetaNamespaceKeyFunc, projection.Indexers()) }
	return &bridge{
		world: w, projector: projection.New(clusterID, nil), stalled: map[string]time.Time{},
		caches: projection.Caches{Nodes: empty(), NodeCleans: empty(), Services: empty(), Slices: empty()},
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
	b.projector = projection.New(clusterID, b.nats.snapshot)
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
	return slices.MinFunc(append(sorted(b.stalled), b.now), time.Time.Compare)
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
	earlier := b.published.registrars
	if _, stalled := b.stalled[b.registrars.kind]; !stalled {
		b.published.registrars, b.watchedVersion = maps.Clone(b.registrars.objects), b.version
	}
	catchUp(b, b.services, &b.published.services, b.caches.Services)
	records := catchUp(b, b.records, &b.published.records, b.caches.NodeCleans)
	dirty := projection.Dirty{Nodes: catchUp(b, b.nodes, &b.published.nodes, b.caches.Nodes).Union(records)}
	delta := b.projector.Advance(b.now, b.caches, sorted(b.published.registrars), dirty)
	if b.nats.snapshot != nil || b.sweep {
		b.nats.snapshot = b.projector.Snapshot(b.now)
	}
	b.wake(delta, earlier, records)
	b.due, b.sweep = false, false
}

func (b *bridge) wake(delta projection.Delta, earlier map[string]*v1alpha1.LBRegistrar, nodes sets.Set[string]) {
	balancers := map[string][]string{}
	everyNode := b.sweep || len(delta.Services)+len(delta.Registrars) > 0
	for _, r := range sorted(b.published.registrars) {
		for _, id := range r.BalancerIDs() {
			balancers[id] = append(balancers[id], r.Name)
		}
		if earlier[r.Name] != r || b.sweep {
			wake(b, bus.Status, event.WakeRegistrar, r.Name, struct{}{})
			everyNode = everyNode || !slices.Equal(obstacles(earlier[r.Name]), obstacles(r))
			was, is := entriesByNode(earlier[r.Name]), entriesByNode(r)
			for name := range sets.KeySet(was).Union(sets.KeySet(is)) {
				if name != "" && !reflect.DeepEqual(was[name], is[name]) {
					nodes.Insert(name)
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(balancers)) {
		if b.sweep || len(delta.Events) > 0 {
			wake(b, bus.Reconcile, event.WakeBalancer, id, event.BalancerWake{Balancer: id, Registrars: balancers[id]})
		}
	}

	deleted := map[string]*event.Node{}
	for _, change := range delta.Nodes {
		if nodes.Insert(change.Name); change.After == nil {
			deleted[change.Name] = change.Before
		}
	}
	if everyNode {
		nodes.Insert(b.caches.Nodes.ListKeys()...).Insert(b.caches.NodeCleans.ListKeys()...)
	}
	for _, name := range sets.List(nodes) {
		data, record := event.NodeWake{Deleted: deleted[name], RegistrarsVersion: strconv.Itoa(b.watchedVersion)}, b.published.records[name]
		if data.Deleted != nil || !projection.InStep(projection.Get[projection.Node](b.caches.Nodes, name), record) {
			wake(b, bus.NodeEvents, event.WakeNode, name, data)
		}
		if record != nil {
			wake(b, bus.Status, event.WakeNode, name, data)
		}
	}
}

func wake[T event.Data](b *bridge, function bus.Function, eventType, subject string, data T) {
	b.nats.publish(bus.Queue{Function: function, Lane: bus.Urgent}, event.New(event.NewID(), "bridge", eventType, subject, b.now, data))
}

func entriesByNode(r *v1alpha1.LBRegistrar) map[string][]*v1alpha1.BackendRecord {
	entries := map[string][]*v1alpha1.BackendRecord{}
	if r != nil {
		for _, entry := range r.Status.Ledger.Backends() {
			entries[entry.Node] = append(entries[entry.Node], entry)
		}
	}
	return entries
}

// obstacles lists what a ledger says keeps nodes from joining.
func obstacles(r *v1alpha1.LBRegistrar) (reasons []v1alpha1.Reason) {
	if r == nil || r.Status.Ledger == nil {
		return nil
	}
	for _, record := range r.Status.Ledger.Balancers {
		if record.Failure != nil {
			reasons = append(reasons, record.Failure.Reason)
		}
		for _, notice := range record.Notices {
			if notice.Severity != v1alpha1.SeverityWarning {
				reasons = append(reasons, notice.Reason)
			}
		}
	}
	return reasons
}
