package bridge

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// backlogSize is how many nodes a batch may wake a function for before they count as bulk.
const backlogSize = 32

// waker works out which functions one batch may have given work to.
type waker struct {
	outbox  *outbox
	cluster *snapshot.Snapshot
	seen
	// earlier has the registrars as the last batch saw them.
	earlier   map[string]*v1alpha1.LBRegistrar
	interests []*interest

	// Each has what to wake, with the id of the latest cause.
	balancers, nodes map[string]string
	deleted          map[string]*event.Node
}

// interest is the nodes that a registrar cares about.
type interest struct {
	*v1alpha1.LBRegistrar
	selector labels.Selector
	held     sets.Set[string]
}

func newInterest(r *v1alpha1.LBRegistrar) *interest {
	selector, err := plan.Selector(&r.Spec)
	if err != nil {
		selector = labels.Nothing()
	}
	return &interest{LBRegistrar: r, selector: selector}
}

func (i *interest) holds(name string) bool {
	if i.held == nil {
		i.held = sets.New[string]()
		for _, backend := range i.Status.Ledger.Backends() {
			i.held.Insert(backend.Node)
		}
	}
	return i.held.Has(name)
}

func (i *interest) covers(node *event.Node) bool {
	return node != nil && (i.selector.Matches(labels.Set(node.Labels)) || i.holds(node.Name))
}

func newWaker(o *outbox, cluster *snapshot.Snapshot, s seen, earlier []*v1alpha1.LBRegistrar) *waker {
	w := &waker{
		outbox: o, cluster: cluster, seen: s, earlier: map[string]*v1alpha1.LBRegistrar{},
		balancers: map[string]string{}, nodes: map[string]string{}, deleted: map[string]*event.Node{},
	}
	for _, r := range earlier {
		w.earlier[r.Name] = r
	}
	for _, r := range s.registrars {
		w.interests = append(w.interests, newInterest(r))
	}
	return w
}

// wake fills the outbox. A sweep wakes everything, and its balancers in the lane given.
func (w *waker) wake(delta projection.Delta, sweep bus.Lane) {
	for _, change := range delta.Nodes {
		w.nodeChanged(change)
	}
	for _, change := range delta.Services {
		w.serviceChanged(change.After)
	}
	for _, change := range delta.Registrars {
		w.registrarChanged(change)
	}
	for _, i := range w.interests {
		if delta.Rescoped && len(i.Spec.ReadinessGates) > 0 {
			w.wakeAllOf(i, "") // a gate may have begun or ceased to see its pods
		}
		if earlier := w.earlier[i.Name]; earlier != i.LBRegistrar || sweep != "" {
			addWake(w.outbox, bus.Queue{Function: bus.Status, Lane: bus.Urgent}, event.WakeRegistrar, i.Name, w.cluster.Registrar(i.Name).Cause, struct{}{})
			w.ledgerChanged(earlier, i)
		}
	}
	for name := range w.records {
		w.wakeNode(name, "")
	}
	if sweep != "" {
		for _, name := range slices.Concat(w.caches.Nodes.ListKeys(), w.caches.NodeCleans.ListKeys()) {
			w.wakeNode(name, "")
		}
	}
	w.queueBalancers(sweep)
	w.queueNodes()
}

func (w *waker) nodeChanged(change projection.NodeDelta) {
	w.wakeNode(change.Name, change.Cause)
	if change.After == nil {
		w.deleted[change.Name] = change.Before
	}
	for _, i := range w.interests {
		if i.covers(change.Before) || i.covers(change.After) {
			w.wakeBalancers(i.LBRegistrar, change.Cause)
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

// ledgerChanged wakes status, and never reconcile, for the nodes whose phase may have moved.
func (w *waker) ledgerChanged(earlier *v1alpha1.LBRegistrar, now *interest) {
	before := &v1alpha1.Ledger{}
	if earlier != nil {
		before = earlier.Status.Ledger
	}
	was, is := backendsByNode(before), backendsByNode(now.Status.Ledger)
	for name := range sets.KeySet(was).Union(sets.KeySet(is)) {
		if name != "" && !equality.Semantic.DeepEqual(was[name], is[name]) {
			w.wakeNode(name, "")
		}
	}
	if !slices.Equal(obstacles(before), obstacles(now.Status.Ledger)) || earlier != nil && plan.Unread(earlier) != plan.Unread(now.LBRegistrar) {
		for _, node := range w.cluster.Nodes {
			if now.covers(node) {
				w.wakeNode(node.Name, "")
			}
		}
	}
}

func backendsByNode(ledger *v1alpha1.Ledger) map[string][]*v1alpha1.BackendRecord {
	byNode := map[string][]*v1alpha1.BackendRecord{}
	for _, backend := range ledger.Backends() {
		byNode[backend.Node] = append(byNode[backend.Node], backend)
	}
	return byNode
}

// obstacles lists what a ledger says keeps nodes from joining.
func obstacles(ledger *v1alpha1.Ledger) []v1alpha1.Reason {
	var reasons []v1alpha1.Reason
	for _, record := range cmp.Or(ledger, &v1alpha1.Ledger{}).Balancers {
		if record.Failure != nil {
			reasons = append(reasons, record.Failure.Reason)
		}
		for _, notice := range record.Notices {
			if plan.IsFailure(notice) || notice.Reason == v1alpha1.ReasonOverCapacity {
				reasons = append(reasons, notice.Reason)
			}
		}
	}
	return reasons
}

func (w *waker) wakeAllOf(i *interest, cause string) {
	w.wakeBalancers(i.LBRegistrar, cause)
	for _, node := range w.cluster.Nodes {
		if i.covers(node) {
			w.wakeNode(node.Name, cause)
		}
	}
	for _, backend := range i.Status.Ledger.Backends() {
		if backend.Node != "" {
			w.wakeNode(backend.Node, cause)
		}
	}
}

// Ids sort by time, so max keeps the latest cause.
func (w *waker) wakeNode(name, cause string) { w.nodes[name] = max(w.nodes[name], cause) }

func (w *waker) wakeBalancers(r *v1alpha1.LBRegistrar, cause string) {
	for _, id := range r.BalancerIDs() {
		w.balancers[id] = max(w.balancers[id], cause)
	}
}

func (w *waker) queueBalancers(sweep bus.Lane) {
	if len(w.balancers) == 0 && sweep == "" {
		return
	}
	registrars := map[string][]string{}
	for _, r := range w.registrars {
		for _, id := range r.BalancerIDs() {
			registrars[id] = append(registrars[id], r.Name)
		}
	}
	for id, names := range registrars {
		lane := sweep
		cause, affected := w.balancers[id]
		if affected {
			lane = bus.Urgent
		}
		if lane != "" {
			addWake(w.outbox, bus.Queue{Function: bus.Reconcile, Lane: lane}, event.WakeBalancer, id, cause, event.BalancerWake{Balancer: id, Registrars: names})
		}
	}
}

// queueNodes passes over nodes whose NodeClean, as far as the caches show, needs nothing.
func (w *waker) queueNodes() {
	var forNodeEvents, forStatus []string
	for name := range w.nodes {
		record := projection.Get[v1alpha1.NodeClean](w.caches.NodeCleans, name)
		if w.deleted[name] != nil || !projection.InStep(projection.Get[projection.Node](w.caches.Nodes, name), record) {
			forNodeEvents = append(forNodeEvents, name)
		}
		if record != nil && w.hasStatus(record) {
			forStatus = append(forStatus, name)
		}
	}
	for function, names := range map[bus.Function][]string{bus.NodeEvents: forNodeEvents, bus.Status: forStatus} {
		for _, name := range names {
			queue := bus.Queue{Function: function, Lane: bus.Urgent}
			if len(names) > backlogSize {
				queue.Lane = bus.Bulk
			}
			addWake(w.outbox, queue, event.WakeNode, name, w.nodes[name], event.NodeWake{Deleted: w.deleted[name], RegistrarsVersion: w.watchedVersion})
		}
	}
}

func (w *waker) hasStatus(record *v1alpha1.NodeClean) bool {
	node := w.cluster.Node(record.Name)
	return record.DeletionTimestamp != nil || record.Status.Phase != "" || record.Spec.Drain != nil ||
		slices.ContainsFunc(w.interests, func(i *interest) bool { return i.covers(node) })
}
