// Package wake works out which functions a batch of changes may have given work to.
package wake

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/target"
)

// backlogSize is how many nodes a batch may wake a function for before they count as bulk.
const backlogSize = 32

// Batch is what the bridge has seen since the last one.
type Batch struct {
	Delta   projection.Delta
	Cluster *snapshot.Snapshot
	Caches  projection.Caches
	// Registrars are as they are now, and Earlier as the last batch saw them.
	Registrars, Earlier []*v1alpha1.LBRegistrar
	Orphans             []projection.Orphan
	// Watched is how far the watches of registrars and ledgers have come, deletions included.
	Watched kube.Versions
	// Records names the NodeCleans that have changed.
	Records sets.Set[string]
	// Sweep, if set, wakes everything, and is the lane for balancers that nothing else wakes.
	Sweep bus.Lane
	// Bursts is carried from batch to batch, and each changes it.
	Bursts Bursts
	Now    time.Time
}

// Key is a wake-up's place. A later one for the same place replaces it.
type Key struct {
	Queue         bus.Queue
	Type, Subject string
}

// Ups are wake-ups that have yet to be sent.
type Ups map[Key]projection.Unsent

func add[T any](ups Ups, key Key, cause string, data T) {
	ups[key] = func() event.Event {
		e := event.New(event.NewID(), projection.Source, key.Type, key.Subject, time.Now(), data)
		event.SetCause(&e, cause)
		return e
	}
}

type waker struct {
	Batch
	ups       Ups
	earlier   map[string]*v1alpha1.LBRegistrar
	interests []*interest

	// Each has what to wake, with the id of the latest cause.
	balancers, nodes map[string]string
	deleted          map[string]*event.Node
}

// Add adds the wake-ups that a batch calls for.
func (ups Ups) Add(b Batch) {
	w := &waker{
		Batch: b, ups: ups, earlier: map[string]*v1alpha1.LBRegistrar{},
		balancers: map[string]string{}, nodes: map[string]string{}, deleted: map[string]*event.Node{},
	}
	for _, r := range b.Earlier {
		w.earlier[r.Name] = r
	}
	for _, r := range b.Registrars {
		w.interests = append(w.interests, newInterest(r))
	}
	w.gather()
	w.endBursts()
	w.queueBalancers()
	w.queueNodes()
}

func (w *waker) gather() {
	for _, change := range w.Delta.Nodes {
		w.nodeChanged(change)
	}
	for _, change := range w.Delta.Pods {
		w.podChanged(change)
	}
	for _, change := range w.Delta.Services {
		w.serviceChanged(change.After)
	}
	for _, change := range w.Delta.Registrars {
		w.registrarChanged(change)
	}
	for _, i := range w.interests {
		if w.Delta.Rescoped && len(i.Spec.ReadinessGates) > 0 {
			w.wakeBalancers(i.LBRegistrar, "") // a gate may have begun or ceased to see its pods
		}
		if earlier := w.earlier[i.Name]; earlier != i.LBRegistrar || w.Sweep != "" {
			key := Key{bus.Queue{Function: bus.Status, Lane: bus.Urgent}, bus.WakeRegistrar, i.Name}
			add(w.ups, key, w.Cluster.Registrar(i.Name).Cause, bus.RegistrarWake{Balancers: i.BalancerIDs()})
			w.ledgerChanged(cmp.Or(earlier, &v1alpha1.LBRegistrar{}), i)
		}
	}
	for _, orphan := range w.Orphans {
		if orphan.New {
			w.wakeBalancer(orphan.Balancer, "")
		}
	}
	for name := range w.Records {
		w.wakeNode(name, "")
	}
	// Once a label is out of scope, nothing shows which nodes a former selector matched.
	if w.Sweep != "" || w.Delta.Rescoped {
		for _, name := range slices.Concat(w.Caches.Nodes.ListKeys(), w.Caches.NodeCleans.ListKeys()) {
			w.wakeNode(name, "")
		}
	}
}

func (w *waker) nodeChanged(change projection.NodeDelta) {
	w.wakeNode(change.Name, change.Cause)
	if change.After == nil {
		w.deleted[change.Name] = change.Before
	}
	mayWait := nodeMayWait(change.NodeChange)
	for _, i := range w.interests {
		if i.dependsOn(change.Before) || i.dependsOn(change.After) {
			w.wakeBalancersFor(i.LBRegistrar, change.Cause, mayWait)
		}
	}
}

func (w *waker) podChanged(change projection.PodDelta) {
	for _, i := range w.interests {
		if i.coversPod(change.Before) || i.coversPod(change.After) {
			w.wakeBalancersFor(i.LBRegistrar, change.Cause, podMayWait(change.PodChange))
		}
	}
}

func (w *waker) serviceChanged(service *event.Service) {
	for _, i := range w.interests {
		if slices.Contains(snapshot.ScopeOf(&i.Spec).Services, snapshot.ServiceKey(service.Namespace, service.Name)) {
			w.wakeAllOf(i, service.Cause)
		}
	}
}

func (w *waker) registrarChanged(change event.RegistrarChange) {
	registrar := cmp.Or(change.After, change.Before)
	if earlier := w.earlier[registrar.Name]; earlier != nil {
		w.wakeAllOf(newInterest(earlier), registrar.Cause)
	}
	for _, i := range w.interests {
		if i.Name == registrar.Name {
			w.wakeAllOf(i, registrar.Cause)
		}
	}
}

func (w *waker) wakeAllOf(i *interest, cause string) {
	w.wakeBalancers(i.LBRegistrar, cause)
	w.wakeNodesOf(i, cause)
}

func (w *waker) wakeNodesOf(i *interest, cause string) {
	for _, node := range w.Cluster.Nodes {
		if i.covers(node) {
			w.wakeNode(node.Name, cause)
		}
	}
	for _, backend := range i.Ledger.Backends() {
		if backend.Node != "" {
			w.wakeNode(backend.Node, cause)
		}
	}
}

// Ids sort by time, so max keeps the latest cause.
func (w *waker) wakeNode(name, cause string) { w.nodes[name] = max(w.nodes[name], cause) }

func (w *waker) wakeBalancers(r *v1alpha1.LBRegistrar, cause string) {
	for _, id := range r.BalancerIDs() {
		w.wakeBalancer(id, cause)
	}
}

func (w *waker) wakeBalancer(id, cause string) { w.balancers[id] = max(w.balancers[id], cause) }

func (w *waker) queueBalancers() {
	if len(w.balancers) == 0 && w.Sweep == "" {
		return
	}
	registrars := map[string][]string{}
	for _, r := range w.Registrars {
		for _, id := range r.BalancerIDs() {
			registrars[id] = append(registrars[id], r.Name)
		}
	}
	for _, orphan := range w.Orphans {
		registrars[orphan.Balancer] = append(registrars[orphan.Balancer], orphan.Registrar)
	}
	for id, names := range registrars {
		lane := w.Sweep
		cause, affected := w.balancers[id]
		if affected {
			lane = bus.Urgent
		}
		if lane != "" {
			key := Key{bus.Queue{Function: bus.Reconcile, Lane: lane}, bus.WakeBalancer, id}
			add(w.ups, key, cause, bus.BalancerWake{Balancer: id, Registrars: names})
		}
	}
}

// queueNodes skips nodes whose NodeClean, as far as the caches show, needs nothing.
func (w *waker) queueNodes() {
	var forNodeEvents, forStatus []string
	covered := sync.OnceValue(func() func(*event.Node) bool { return target.CoveredBy(w.Registrars) })
	for name := range w.nodes {
		record := projection.Get[v1alpha1.NodeClean](w.Caches.NodeCleans, name)
		if w.deleted[name] != nil || !projection.InStep(projection.Get[projection.Node](w.Caches.Nodes, name), record) {
			forNodeEvents = append(forNodeEvents, name)
		}
		if node := w.Cluster.Node(name); record != nil && (hasStatus(record) || node != nil && covered()(node)) {
			forStatus = append(forStatus, name)
		}
	}
	for function, names := range map[bus.Function][]string{bus.NodeEvents: forNodeEvents, bus.Status: forStatus} {
		for _, name := range names {
			queue := bus.Queue{Function: function, Lane: bus.Urgent}
			if len(names) > backlogSize {
				queue.Lane = bus.Bulk
			}
			add(w.ups, Key{queue, bus.WakeNode, name}, w.nodes[name], bus.NodeWake{
				Deleted: w.deleted[name], RegistrarsVersion: w.Watched.Registrars, LedgersVersion: w.Watched.Ledgers,
			})
		}
	}
}

func hasStatus(record *v1alpha1.NodeClean) bool {
	return record.DeletionTimestamp != nil || record.Status.Phase != "" || record.Spec.Drain != nil
}
