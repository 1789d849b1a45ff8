package ocisim

import (
	"context"
	"iter"
	"time"
)

// Kind is a kind of call.
type Kind string

// The kinds of call.
const (
	GetBalancer    Kind = "GetBalancer"
	GetSet         Kind = "GetSet"
	GetHealth      Kind = "GetHealth"
	GetChecks      Kind = "GetChecks"
	PutSet         Kind = "PutSet"
	ListWork       Kind = "ListWork"
	GetWork        Kind = "GetWork"
	ListWorkErrors Kind = "ListWorkErrors"
	// Unsupported is any call that is not simulated.
	Unsupported Kind = "Unsupported"
	// AnyCall stands for all kinds, in faults and counts.
	AnyCall Kind = ""
)

func (k Kind) covers(other Kind) bool { return k == AnyCall || k == other }

// Call is one HTTP request. It is logged on arrival.
type Call struct {
	Time      time.Time
	Kind      Kind
	Balancer  string
	Set       string
	RequestID string
	// Status is 0 until there is an answer.
	Status int
}

// Outcome is what became of a write.
type Outcome string

// The outcomes.
const (
	Rejected  Outcome = "Rejected" // never accepted
	Pending   Outcome = "Pending"
	Succeeded Outcome = "Succeeded"
	Failed    Outcome = "Failed"
)

// Write is a PUT that a balancer looked at. A retry of an accepted write is
// only a [Call], and so is a PUT that [Balancer.Fail] answered.
// Its slices are shared, and must not be changed.
type Write struct {
	Balancer  string
	Set       string
	Token     string
	RequestID string
	WorkID    string
	Status    int
	Outcome   Outcome
	// Accepted is zero if the write was rejected, and Finished while it is pending.
	Accepted, Finished time.Time
	// Wanted is the list that was sent.
	Wanted []Backend
	// Before and After are the set's backends on either side of Finished. They
	// differ only if the write succeeded.
	Before, After []Backend
	// Overlapped means that it came while another was pending at the balancer.
	Overlapped bool
}

// Change is an edit of a set's backends that took effect.
// Its slices are shared, and must not be changed.
type Change struct {
	Time     time.Time
	Balancer string
	Set      string
	// WorkID is empty for an edit by hand.
	WorkID        string
	Before, After []Backend
}

// Calls returns every call so far, in order of arrival.
func (s *Sim) Calls() []Call {
	defer s.lock()()
	return copies(s.calls, func(*Call) bool { return true })
}

// Calls returns the calls to this balancer.
func (b *Balancer) Calls() []Call {
	defer b.sim.lock()()
	return copies(b.sim.calls, func(c *Call) bool { return c.Balancer == b.ID })
}

// Count returns how many calls of a kind have arrived.
func (s *Sim) Count(kind Kind) int {
	return s.count(func(c *Call) bool { return kind.covers(c.Kind) })
}

// Count returns how many calls of a kind have arrived for this balancer.
func (b *Balancer) Count(kind Kind) int {
	return b.sim.count(func(c *Call) bool { return c.Balancer == b.ID && kind.covers(c.Kind) })
}

func (s *Sim) count(matches func(*Call) bool) (n int) {
	defer s.lock()()
	for _, c := range s.calls {
		if matches(c) {
			n++
		}
	}
	return n
}

// Writes returns every write so far, in the order that they were looked at.
func (s *Sim) Writes() []Write {
	defer s.lock()()
	return copies(s.writes, func(*Write) bool { return true })
}

// Writes returns the writes to this balancer.
func (b *Balancer) Writes() []Write {
	defer b.sim.lock()()
	return copies(b.sim.writes, func(w *Write) bool { return w.Balancer == b.ID })
}

func copies[T any](log []*T, keep func(*T) bool) []T {
	var out []T
	for _, entry := range log {
		if keep(entry) {
			out = append(out, *entry)
		}
	}
	return out
}

// Changes yields every change so far, in order, then each new one until ctx ends.
// A slow reader misses nothing and blocks nothing.
func (s *Sim) Changes(ctx context.Context) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for seen := 0; ; {
			s.mu.Lock()
			fresh, changed := s.changes[seen:], s.changed
			s.mu.Unlock()
			for _, c := range fresh {
				if !yield(c) {
					return
				}
			}
			seen += len(fresh)
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *Sim) publish(c Change) {
	s.changes = append(s.changes, c)
	close(s.changed)
	s.changed = make(chan struct{})
}
