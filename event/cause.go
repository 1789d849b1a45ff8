package event

import (
	"encoding/hex"
	"time"

	"github.com/google/uuid"
)

// The CloudEvents extensions that tie an event to what set it off.
const (
	causationID = "causationid"
	traceParent = "traceparent"
)

// SetCause records the id of the change in the cluster that led to e. The trace
// id is that id too, so any hop can join the trace with no more than the cause,
// even one that finds it in a ledger after a crash.
func SetCause(e *Event, cause string) {
	trace, err := uuid.Parse(cause)
	if err != nil {
		return
	}
	if cause != e.ID() {
		e.SetExtension(causationID, cause)
	}
	span, err := uuid.Parse(e.ID())
	if err != nil {
		span = uuid.New()
	}
	e.SetExtension(traceParent, "00-"+hex.EncodeToString(trace[:])+"-"+hex.EncodeToString(span[8:])+"-01")
}

// CauseOf returns the id of the event that led to e, or e's own if none did.
func CauseOf(e Event) string {
	if cause, ok := e.Extensions()[causationID].(string); ok {
		return cause
	}
	return e.ID()
}

// TraceParent returns e's W3C trace context, or "".
func TraceParent(e Event) string {
	trace, _ := e.Extensions()[traceParent].(string)
	return trace
}

// TimeOf returns when lbreg made the event with the given id.
func TimeOf(id string) (time.Time, bool) {
	parsed, err := uuid.Parse(id)
	if err != nil || parsed.Version() != 7 {
		return time.Time{}, false
	}
	return time.Unix(parsed.Time().UnixTime()), true
}
