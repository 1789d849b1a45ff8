package bus

import (
	"context"
	"slices"
	"time"
)

const (
	// readTimeout allows for a port-forward over a slow link.
	readTimeout = 15 * time.Second
	// idleCheck is how long a reader waits before it asks whether its stream still exists.
	idleCheck = time.Second
)

// Stored is a message of the log or of the dead letters, or a range that is missing.
type Stored struct {
	Sequence uint64
	Time     time.Time
	Data     []byte
	// Missing, if set, says what is not there.
	Missing string

	subject string
}

// ReadLog visits what was logged at or after since, in order. If it follows, it
// continues after outages and returns only when ctx ends or visit fails.
func (b *Bus) ReadLog(ctx context.Context, since time.Time, follow bool, visit func(Stored) error) error {
	var late []Stored
	collect := func(stored Stored) error { late = append(late, stored); return nil }
	lateOnes := cursor{bus: b, stream: EventStream, only: lateSubject, since: since, visit: collect}
	if err := lateOnes.run(ctx); err != nil {
		return err
	}
	return (&cursor{bus: b, stream: EventStream, since: since, follow: follow, visit: withLate(late, visit)}).run(ctx)
}

// withLate visits the late copies by the time at which they were first logged, and not where they are stored.
// One that arrives while the log is being read is visited as it comes.
func withLate(late []Stored, visit func(Stored) error) func(Stored) error {
	if len(late) == 0 {
		return visit
	}
	lastLate := late[len(late)-1].Sequence
	slices.SortStableFunc(late, func(a, b Stored) int { return a.Time.Compare(b.Time) })
	return func(stored Stored) error {
		for ; len(late) > 0 && !late[0].Time.After(stored.Time); late = late[1:] {
			if err := visit(late[0]); err != nil {
				return err
			}
		}
		if stored.subject == lateSubject && stored.Sequence <= lastLate {
			return nil
		}
		return visit(stored)
	}
}

// LogIsEmpty reports whether nothing is known to be in the log.
func (b *Bus) LogIsEmpty(ctx context.Context) bool {
	log, err := b.js.Stream(ctx, EventStream)
	return err != nil || log.CachedInfo().State.LastSeq == 0
}

// LoggedChangeAfter reports whether the log has a change in the cluster from after the given time.
func (b *Bus) LoggedChangeAfter(ctx context.Context, at time.Time) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	log, err := b.js.Stream(ctx, EventStream)
	if err != nil {
		return false
	}
	for _, kind := range []string{"node", "nodeclean", "endpoints", "service", "registrar", "pod", "hold"} {
		if last, err := log.GetLastMsgForSubject(ctx, eventPrefix+kind+".>"); err == nil {
			if e, err := Decode(last.Data); err == nil && e.Time().After(at) {
				return true
			}
		}
	}
	return false
}
