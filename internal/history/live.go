package history

import (
	"bytes"
	"context"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
)

// Live is the log in NATS.
type Live struct {
	*bus.Bus
	// Follow makes Read wait for more, until its context ends.
	Follow bool
}

// Read implements [Log].
func (l Live) Read(ctx context.Context, since time.Time, visit func(Entry) error) error {
	if !since.IsZero() {
		since = since.Add(-time.Minute) // NATS uses its own clock, which may differ
	}
	visit = withoutRepeats(visit)
	return l.ReadLog(ctx, since, l.Follow, func(stored bus.Stored) error {
		if stored.Missing != "" {
			return visit(newGap(stored.Time, "%s", stored.Missing))
		}
		e, err := parseEntry(bytes.TrimSpace(stored.Data))
		if err == nil {
			// A file can be exported again, but the log cannot, so one bad message must not make it unreadable.
			err = e.checkData()
		}
		if err != nil {
			return visit(newGap(stored.Time, "message %d of the log cannot be read: %v", stored.Sequence, err))
		}
		e.origin, e.number = "message", stored.Sequence
		return visit(e)
	})
}
