// Package watch is the interface of balancers that lbreg follows between syncs.
//
// A watched balancer need not be synced to learn that nothing has changed. If a
// reload undoes lbreg's writes, the watch repeats them from memory.
package watch

import (
	"log/slog"

	"github.com/lbreg/lbreg/provider"
)

// Balancer is a balancer that can be watched.
type Balancer interface {
	// Watch returns at once. The watch runs until it is stopped.
	Watch(Request) Watch
}

// Request is one registrar's interest in a balancer.
type Request struct {
	Mode Mode
	// Sets has the registrar's backends, by the name of their set. Incomplete
	// marks one that the last read did not show.
	Sets map[string][]provider.Backend
	// Log is told what is restored at the balancer.
	Log *slog.Logger
}

// Mode is what a watch may change.
type Mode int

const (
	// Observe changes nothing.
	Observe Mode = iota
	// Restore returns the registrar's backends to how they were before a reload.
	Restore
	// Refill is Restore for a registrar that no sync looks after. If the watch has
	// never seen a set and finds all the backends missing, it adds them as given.
	Refill
)

// Watch is a running watch. Its methods are safe for concurrent use.
type Watch interface {
	// Version changes when a watched set does, apart from its connection counts.
	// It also changes when the balancer reloads, stops answering or answers again.
	Version() uint64
	// Stop ends the watch.
	Stop()
}
