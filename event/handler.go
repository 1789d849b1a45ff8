package event

import (
	"context"
	"errors"
	"time"
)

// Handler is a function: stateless, and unaware of how events reach it.
//
// Events may come twice, late or out of order. Returning nil settles the event,
// [Again] has it delivered once more after a wait, [ErrMalformed] parks it as a
// dead letter, and any other error retries it with backoff.
type Handler interface {
	Handle(ctx context.Context, e Event) error
}

// ErrMalformed marks an event that can never be handled.
var ErrMalformed = errors.New("malformed event")

// AgainError is no failure: the handler has more to do after a wait.
type AgainError struct{ After time.Duration }

func (e AgainError) Error() string { return "again in " + e.After.String() }

// Again asks for the event to be delivered again after d. A handler returns it
// in place of sleeping, so that the wait holds no worker and survives a crash.
func Again(d time.Duration) error { return AgainError{After: d} }
