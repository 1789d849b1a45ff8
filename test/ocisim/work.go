package ocisim

import (
	"crypto/sha256"
	"sync"
	"time"
)

// Cause is why a work request fails.
type Cause string

// The causes, as a Load Balancer names them.
const (
	BadInput      Cause = "BAD_INPUT"
	InternalError Cause = "INTERNAL_ERROR"
)

type workFailure struct {
	cause   Cause
	message string
}

// work is a work request: a write that was accepted.
type work struct {
	*Write
	update  update
	digest  [sha256.Size]byte // of the body, to tell a retry from a reused token
	failure *workFailure      // nil if it is to succeed
	// These are the times in responses, by the simulator's clock.
	shownAccepted, shownFinished time.Time
	due                          bool // it has run for long enough
}

// HoldWork keeps work requests from finishing until release is called.
func (b *Balancer) HoldWork() (release func()) {
	defer b.sim.lock()()
	b.holds++
	return sync.OnceFunc(func() {
		defer b.sim.lock()()
		b.holds--
		b.advance()
	})
}

func (b *Balancer) enqueue(w *work) {
	b.sim.works[w.WorkID] = w
	w.shownAccepted = w.Accepted.Add(b.sim.clockOffset)
	if w.Token != "" {
		b.tokens[w.Token] = w
	}
	b.history = append(b.history, w)
	b.queue = append(b.queue, w)
	if len(b.queue) == 1 {
		b.start(w)
	}
}

func (b *Balancer) start(w *work) {
	time.AfterFunc(b.writeDuration, func() {
		defer b.sim.lock()()
		w.due = true
		b.advance()
	})
}

// advance finishes the running work request if it may, and starts the next.
func (b *Balancer) advance() {
	if b.holds > 0 || len(b.queue) == 0 || !b.queue[0].due {
		return
	}
	b.finish(b.queue[0])
	if b.queue = b.queue[1:]; len(b.queue) > 0 {
		b.start(b.queue[0])
	}
}

// finish does not look at the ETag again: a queued write overwrites whatever
// finished ahead of it.
func (b *Balancer) finish(w *work) {
	s := b.sets[w.Set]
	if s == nil {
		w.failure = &workFailure{BadInput, "Backend set " + w.Set + " does not exist."}
	} else {
		w.Before, w.After = s.backends, s.backends
	}
	w.Outcome, w.Finished = Failed, time.Now()
	w.shownFinished = w.Finished.Add(b.sim.clockOffset)
	b.updated = w.shownFinished
	if w.failure == nil {
		w.Outcome, w.After = Succeeded, w.update.backends
		s.settings = w.update.settings
		b.commit(s, w.After, w.WorkID)
	}
	w.update = update{}
}
