package bridge

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// watches are the informers, and a note of where their caches have changed.
type watches struct {
	client  *kube.Client
	log     *slog.Logger
	running *sync.WaitGroup

	nodes, nodeCleans, services, slices, registrars, ledgers, holds *informer
	// pods are read by readiness gates, and backends are registered.
	pods     map[string]*podInformer
	backends map[projection.PodSelector]*podInformer
	joiner   projection.Joiner

	// changed has a value while there may be something to take.
	changed chan struct{}

	mu    sync.Mutex
	dirty projection.Dirty
	// records names the NodeCleans that have changed.
	records sets.Set[string]
	scope   snapshot.Scope
}

// seen is the caches at the start of a batch.
type seen struct {
	caches     projection.Caches
	dirty      projection.Dirty
	records    sets.Set[string]
	registrars []*v1alpha1.LBRegistrar
	orphans    []projection.Orphan
	// watched is how far the watches of registrars and ledgers have come, deletions included.
	watched   kube.Versions
	currentAt time.Time
}

func startWatches(ctx context.Context, client *kube.Client, running *sync.WaitGroup, log *slog.Logger) *watches {
	w := &watches{
		client: client, log: log, running: running, changed: make(chan struct{}, 1),
		pods: map[string]*podInformer{}, backends: map[projection.PodSelector]*podInformer{},
		dirty: nothingDirty(), records: sets.New[string](),
	}
	w.nodes = newInformer(client.LeanNodes, &kube.LeanNode{}, "", func(before, after *projection.Node) {
		if before == nil || after == nil || !before.Same(after) {
			w.note(func() { w.dirty.Nodes.Insert(cmp.Or(after, before).Name) })
		}
	})
	w.nodeCleans = newInformer(client.NodeCleans, &v1alpha1.NodeClean{}, "", func(before, after *v1alpha1.NodeClean) {
		name := cmp.Or(after, before).Name
		w.note(func() { w.dirty.Nodes.Insert(name); w.records.Insert(name) })
	})
	w.registrars = newInformer(client.Registrars, &v1alpha1.LBRegistrar{}, "", func(_, _ *v1alpha1.LBRegistrar) {
		w.note(func() {})
	})
	w.ledgers = newInformer(client.Ledgers, &v1alpha1.LBLedger{}, "", func(_, _ *v1alpha1.LBLedger) {
		w.note(func() {})
	})
	w.holds = newInformer(client.Holds, &v1alpha1.LBHold{}, "", func(before, after *v1alpha1.LBHold) {
		w.note(func() { w.dirty.Nodes.Insert(cmp.Or(before, after).Spec.Node, cmp.Or(after, before).Spec.Node) })
	})
	w.services = newInformer(client.CoreV1().Services(""), &corev1.Service{}, "", func(before, after *corev1.Service) {
		service := cmp.Or(after, before)
		if slices.Contains(w.currentScope().Services, snapshot.ServiceKey(service.Namespace, service.Name)) {
			w.note(func() {})
		}
	})
	w.slices = newInformer(client.DiscoveryV1().EndpointSlices(""), &discoveryv1.EndpointSlice{},
		discoveryv1.LabelServiceName, w.sliceChanged)
	for _, i := range w.required() {
		running.Go(func() { i.controller.RunWithContext(ctx) })
	}
	return w
}

func nothingDirty() projection.Dirty {
	return projection.Dirty{Nodes: sets.New[string](), DeletedPods: sets.New[types.UID]()}
}

func (w *watches) sliceChanged(before, after *projection.Slice) {
	followed := w.currentScope().Endpoints
	was, is := cmp.Or(before, after).Service, cmp.Or(after, before).Service
	if slices.Contains(followed, was) || slices.Contains(followed, is) {
		w.note(func() { w.dirty.Endpoints = true })
	}
}

// required are the informers that there is no snapshot without.
func (w *watches) required() []*informer {
	return []*informer{w.nodes, w.nodeCleans, w.services, w.slices, w.registrars, w.ledgers, w.holds}
}

func (w *watches) awaitSync(ctx context.Context) bool {
	defer time.AfterFunc(time.Second, func() { w.explainLedgerAccess(ctx) }).Stop()
	for _, i := range w.required() {
		select {
		case <-i.controller.HasSyncedChecker().Done():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// explainLedgerAccess gives the fix for an upgrade that changed the image but not the roles.
func (w *watches) explainLedgerAccess(ctx context.Context) {
	if w.ledgers.controller.HasSynced() {
		return
	}
	if _, _, err := w.client.ListLedgers(ctx, ""); apierrors.IsForbidden(err) {
		w.log.ErrorContext(ctx, "no balancer is synced until lbreg can read its ledgers", "error", err)
	}
}

func (w *watches) note(mark func()) {
	w.mu.Lock()
	mark()
	w.mu.Unlock()
	parallel.Signal(w.changed)
}

func (w *watches) currentScope() snapshot.Scope {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.scope
}

// setScope says which Services matter. One that has just begun to may have
// changed unnoticed since the batch read it, so another batch follows.
func (w *watches) setScope(scope snapshot.Scope) {
	last := w.currentScope()
	if !slices.Equal(last.Services, scope.Services) || !slices.Equal(last.Endpoints, scope.Endpoints) {
		w.note(func() { w.scope, w.dirty.Endpoints = scope, true })
	}
}

// take returns what has changed since it was last called.
func (w *watches) take(ctx context.Context) seen {
	// The time is read before the caches, so that they are at least that current.
	s := seen{currentAt: time.Now()}
	for _, i := range w.required() {
		if at := i.currentAt(); at.Before(s.currentAt) {
			s.currentAt = at
		}
	}
	w.mu.Lock()
	s.dirty, s.records = w.dirty, w.records
	w.dirty, w.records = nothingDirty(), sets.New[string]()
	w.mu.Unlock()

	s.registrars, s.orphans = w.joiner.Join(
		projection.List[v1alpha1.LBRegistrar](w.registrars), projection.List[v1alpha1.LBLedger](w.ledgers))
	s.watched = kube.Versions{
		Registrars: w.registrars.LastStoreSyncResourceVersion(), Ledgers: w.ledgers.LastStoreSyncResourceVersion(),
	}
	s.caches = projection.Caches{
		Nodes: w.nodes, NodeCleans: w.nodeCleans, Services: w.services, Slices: w.slices, Holds: w.holds,
		Pods: w.followPods(ctx, s.registrars),
	}
	s.caches.Backends = w.knownBackends(ctx, projection.SelectedPods(s.caches, s.registrars))
	return s
}

// anyLedger reports whether lbreg has run in this cluster before.
func (w *watches) anyLedger() bool {
	hasLegacyLedger := func(r *v1alpha1.LBRegistrar) bool { return r.Status.LegacyLedger != nil }
	return len(w.ledgers.ListKeys()) > 0 ||
		slices.ContainsFunc(projection.List[v1alpha1.LBRegistrar](w.registrars), hasLegacyLedger)
}
