package haproxy

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/lbreg/lbreg/internal/providers/watch"
)

// Watchers has a process's watcher of each instance that is being watched.
type Watchers struct {
	mu        sync.Mutex
	byAddress map[string]*watcher
}

// NewWatchers returns watchers of no instance yet.
func NewWatchers() *Watchers {
	return &Watchers{byAddress: map[string]*watcher{}}
}

// find returns nil if the instance is not being watched.
func (ws *Watchers) find(address string) *watcher {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.byAddress[address]
}

// subscription is one registrar's share in a watcher.
type subscription struct {
	watch.Request
	balancer *Balancer
	watcher  *watcher
}

// Watch implements [watch.Balancer].
func (b *Balancer) Watch(request watch.Request) watch.Watch {
	ws := b.watchers
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byAddress[b.socket.address]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = newWatcher(ws, request.Log, stop)
		ws.byAddress[b.socket.address] = w
		go w.run(ctx)
	}
	s := &subscription{Request: request, balancer: b, watcher: w}
	w.subscriptions = append(w.subscriptions, s)
	return s
}

func (s *subscription) Version() uint64 { return s.watcher.version.Load() }

func (s *subscription) Stop() {
	w, ws := s.watcher, s.balancer.watchers
	ws.mu.Lock()
	defer ws.mu.Unlock()
	i := slices.Index(w.subscriptions, s)
	if i < 0 {
		return
	}
	if w.subscriptions = slices.Delete(w.subscriptions, i, i+1); len(w.subscriptions) == 0 {
		delete(ws.byAddress, s.balancer.socket.address)
		w.stop()
	}
}

func (w *watcher) subscribers() []*subscription {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	return slices.Clone(w.subscriptions)
}

func setsOf(subscriptions []*subscription) []string {
	var names []string
	for _, s := range subscriptions {
		names = slices.AppendSeq(names, maps.Keys(s.Sets))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
