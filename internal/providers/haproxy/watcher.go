package haproxy

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// reloadPoll bounds the time for which a reload goes unnoticed.
	reloadPoll = 50 * time.Millisecond
	// retryPoll is the time between attempts to reach an instance that has been down for a while.
	retryPoll = 200 * time.Millisecond
	// statePoll is how often the watched backends are read.
	statePoll = time.Second
	// connectTimeout keeps TCP's own backoff from delaying the return of a host that was off.
	connectTimeout = 2 * time.Second
)

// watcher keeps one session with an instance, and remembers its watched backends.
//
// It remembers what HAProxy shows, not what this process wrote. After a reload
// its session is still with the old worker, so it reads that one a last time. What
// it restores therefore includes every change by an operator or another lbreg.
type watcher struct {
	all *Watchers
	// subscriptions is guarded by all.mu.
	subscriptions []*subscription
	log           *slog.Logger
	stop          context.CancelFunc
	version       atomic.Uint64

	// lock guards the rest. Reads and writes hold it too, so none comes between a reload and its restore.
	lock    chan struct{}
	session *session
	// memory has the servers of each watched backend, as worker last showed them.
	memory map[string][]*server
	// digests tell which of those backends have not changed.
	digests map[string]uint64
	// lastReload is by backend.
	lastReload  map[string]slotsAfterReload
	worker      workerID
	lastContact time.Time
	lastRead    time.Time
	// failures counts the polls in a row that failed.
	failures int
}

func newWatcher(all *Watchers, log *slog.Logger, stop context.CancelFunc) *watcher {
	return &watcher{
		all: all, log: log, stop: stop, lock: make(chan struct{}, 1),
		memory: map[string][]*server{}, digests: map[string]uint64{}, lastReload: map[string]slotsAfterReload{},
	}
}

func (w *watcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.lock <- struct{}{}
		w.poll(ctx)
		pause := reloadPoll
		if w.failures > 0 && time.Since(w.lastContact) > time.Second {
			pause = retryPoll
		}
		<-w.lock
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	w.lock <- struct{}{}
	w.disconnect()
	<-w.lock
}

func (w *watcher) poll(ctx context.Context) {
	subscribers := w.subscribers()
	if len(subscribers) == 0 {
		return
	}
	// Each registrar's credentials get a try, so that one with bad ones harms no other.
	socket := subscribers[w.failures%len(subscribers)].balancer.socket
	if w.session != nil {
		socket = w.session.socket
	}
	err := w.connect(ctx, socket, connectTimeout)
	if err == nil && time.Since(w.lastRead) >= statePoll {
		sets := setsOf(subscribers)
		maps.DeleteFunc(w.memory, func(name string, _ []*server) bool { return !slices.Contains(sets, name) })
		maps.DeleteFunc(w.digests, func(name string, _ uint64) bool { return !slices.Contains(sets, name) })
		if err = w.refill(ctx, subscribers); err == nil {
			err = w.remember(ctx, sets)
		}
		w.lastRead = time.Now()
	}

	if wasFailing := w.failures > 0; wasFailing != (err != nil) {
		w.version.Add(1)
	}
	if err == nil {
		w.failures = 0
	} else {
		w.failures++
	}
}

// use calls work with the session, once any reload has been dealt with.
func (w *watcher) use(ctx context.Context, socket *socket, sets []string, work func(*session) error) (err error) {
	select {
	case w.lock <- struct{}{}:
		defer func() { <-w.lock }()
	case <-ctx.Done():
		return socket.explain(ctx, ctx.Err())
	}
	subscribers := w.subscribers()
	if len(subscribers) == 0 {
		defer w.disconnect() // run may have ended already
	}
	if err := w.connect(ctx, socket, replyTimeout); err != nil {
		return err
	}
	w.session.lastReload = w.lastReload
	err = work(w.session)
	watched := setsOf(subscribers)
	sets = slices.DeleteFunc(slices.Clone(sets), func(name string) bool { return !slices.Contains(watched, name) })
	// A crash before the next poll must not undo a write. If this fails, that poll notices.
	_ = w.remember(ctx, sets)
	return err
}

// connect leaves a session with the current worker, opened with the socket's
// credentials. If the worker is new, it restores the backends first.
func (w *watcher) connect(ctx context.Context, socket *socket, timeout time.Duration) error {
	if w.session != nil {
		if err := w.session.identify(ctx); err != nil {
			w.disconnect()
		} else if w.session.worker.stopping {
			w.replaceSession(ctx, nil)
		}
	}
	if w.session == nil || w.session.socket.credentials != socket.credentials {
		opening, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		opened, err := socket.open(opening)
		if err != nil {
			return err
		}
		w.replaceSession(ctx, opened)
	}
	if current := w.session.worker.workerID; current != w.worker {
		if err := w.restore(ctx); err != nil {
			return err
		}
		w.worker = current
		w.version.Add(1)
		if err := w.remember(ctx, slices.Collect(maps.Keys(w.memory))); err != nil {
			return err
		}
	}
	w.lastContact = time.Now()
	return nil
}

// replaceSession reads a worker a last time before it leaves it.
func (w *watcher) replaceSession(ctx context.Context, next *session) {
	if w.session != nil && (next == nil || next.worker.workerID != w.worker) {
		_ = w.remember(ctx, setsOf(w.subscribers())) // if it has gone, the last poll must do
	}
	w.disconnect()
	w.session = next
}

func (w *watcher) disconnect() {
	if w.session != nil {
		w.session.close()
		w.session = nil
	}
}

// remember reads the sets into memory, unless the session's worker has yet to be restored.
func (w *watcher) remember(ctx context.Context, sets []string) error {
	if w.session.worker.workerID != w.worker {
		return nil
	}
	backends, err := w.session.readChangedStates(ctx, sets, w.digests)
	if err != nil {
		return err
	}
	// A backend that is missing stays in memory, in case a faulty configuration is rolled back.
	for _, b := range backends {
		before, known := w.memory[b.name]
		sameState := func(a, b *server) bool { return a.serverState == b.serverState }
		if !known || !slices.EqualFunc(before, b.servers, sameState) {
			w.version.Add(1)
		}
		w.memory[b.name] = b.servers
	}
	return nil
}
