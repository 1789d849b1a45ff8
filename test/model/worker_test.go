package model

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/functions/nodeevents"
	"github.com/lbreg/lbreg/functions/reconcile"
	"github.com/lbreg/lbreg/functions/status"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/internal/plugins"
)

// inOrder keeps every call on its worker's coroutine.
var inOrder = parallel.Runner{Sequential: true}

// instance is a process that has the functions, with whatever they have cached.
type instance map[bus.Function]event.Handler

// takeInstance is the one place where the functions are built.
func (w *world) takeInstance() instance {
	if last := len(w.warm) - 1; last >= 0 {
		warm := w.warm[last]
		w.warm = w.warm[:last]
		return warm
	}
	client, log, now := w.client(), slog.New(slog.DiscardHandler), w.clock
	if w.OneProcess {
		client = w.bridge.sharedClient()
	}
	hooks := plugins.Client{Connect: func() (plugins.Caller, error) { return w.hooks, nil }}
	return instance{
		bus.NodeEvents: &nodeevents.Function{Kube: client, Log: log},
		bus.Reconcile: &reconcile.Function{
			Kube: client, Snapshots: w.nats, Bus: w.nats, Balancers: opener{w}, Plugins: hooks,
			Parallel: inOrder, Now: now, Log: log,
		},
		bus.Status: &status.Function{Kube: client, Snapshots: w.nats, Now: now, Log: log},
	}
}

// worker is one call of a function. It is a coroutine, so that it can be held up at any call that it makes.
type worker struct {
	function bus.Function
	dead     bool
	pause    func(time.Duration) bool
	stop     func()

	// The rest is what it has been told, against which the oracle checks what it does.
	cluster    *view
	registrars map[string]*v1alpha1.LBRegistrar
	reads      map[string]*reading
	decisions  map[string]event.Decision
	// answers is true for each change that a hook allowed, and false for each that it refused.
	answers map[question]bool
}

// start runs a function, and passes on its answer unless it crashes.
func (w *world) start(function bus.Function, e event.Event, answer func(error)) {
	worker := &worker{
		function: function, registrars: map[string]*v1alpha1.LBRegistrar{}, reads: map[string]*reading{},
		decisions: map[string]event.Decision{}, answers: map[question]bool{},
	}
	var next func() (time.Duration, bool)
	next, worker.stop = iter.Pull(func(pause func(time.Duration) bool) {
		defer func() {
			if p := recover(); p != nil {
				panic(fmt.Sprintf("%v\n%s", p, debug.Stack())) // iter.Pull would pass it on without its stack
			}
		}()
		worker.pause = pause
		process := w.takeInstance()
		if err := process[function].Handle(context.Background(), e); !worker.dead {
			w.warm = append(w.warm, process)
			answer(err)
		}
	})
	var resume func()
	resume = func() {
		w.worker = worker
		if d, paused := next(); paused {
			w.paused = append(w.paused, worker)
			w.after(d, resume)
		}
		w.worker = nil
	}
	resume()
}

// close ends the workers that a failed history has left paused.
func (w *world) close() {
	for _, w.worker = range w.paused {
		w.worker.stop()
	}
}

type mishap string

const (
	crashBefore mishap = "crashes before"
	crashAfter  mishap = "crashes after"
	failure     mishap = "gets an error from"
	lostAnswer  mishap = "loses the answer to"
	pauseBefore mishap = "is paused before"
	pauseAfter  mishap = "is paused after"
)

// trap is a mishap that waits for its call.
type trap struct {
	function bus.Function
	// call is empty for any. Skip is how many to let through first.
	call   string
	skip   int
	mishap mishap
	pause  time.Duration
}

func (w *world) takeTrap(name string) trap {
	for i := range w.traps {
		t := &w.traps[i]
		if t.function != w.worker.function || t.call != "" && t.call != name {
			continue
		}
		if t.skip--; t.skip < 0 {
			taken := *t
			w.traps = slices.Delete(w.traps, i, i+1)
			w.tell("%s %s %q (%v)", taken.function, taken.mishap, name, taken.pause)
			return taken
		}
	}
	return trap{}
}

func (w *worker) suffer(t trap, crash, pause mishap) {
	if t.mishap == crash || t.mishap == pause && !w.pause(t.pause) {
		w.dead = true
	}
}

// callAPI is [call] for a request to the API server.
func callAPI[T any](w *world, name string, do func() (T, error)) (T, error) {
	if worker := w.worker; w.apiLatency > 0 && !worker.dead && !worker.pause(w.apiLatency) {
		worker.dead = true
	}
	return call(w, name, do)
}

var errInjected = errors.New("no answer")

// call is the way from a function to everything outside it. Nothing that a dead worker does has any effect.
func call[T any](w *world, name string, do func() (T, error)) (none T, err error) {
	worker := w.worker
	if worker.dead {
		return none, errInjected
	}
	t := w.takeTrap(name)
	if name == writeCall {
		t.pause = min(t.pause, latestWrite)
	}
	worker.suffer(t, crashBefore, pauseBefore)
	if worker.dead || t.mishap == failure {
		return none, errInjected
	}
	result, err := do()
	worker.suffer(t, crashAfter, pauseAfter)
	if worker.dead || t.mishap == lostAnswer {
		return none, errInjected
	}
	return result, err
}
