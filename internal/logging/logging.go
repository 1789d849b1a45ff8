// Package logging ties log lines to the event that is being handled.
package logging

import (
	"context"
	"log/slog"

	"github.com/lbreg/lbreg/event"
)

type eventKey struct{}

// WithEvent makes every line logged with ctx name the event, its cause and its trace.
func WithEvent(ctx context.Context, e event.Event) context.Context {
	return context.WithValue(ctx, eventKey{}, e)
}

// Handler adds what [WithEvent] put in the context.
type Handler struct{ slog.Handler }

// Handle implements [slog.Handler].
func (h Handler) Handle(ctx context.Context, record slog.Record) error {
	if e, ok := ctx.Value(eventKey{}).(event.Event); ok {
		record.AddAttrs(slog.String("event", e.ID()), slog.String("cause", event.CauseOf(e)),
			slog.String("traceparent", event.TraceParent(e)))
	}
	return h.Handler.Handle(ctx, record)
}

// WithAttrs implements [slog.Handler].
func (h Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return Handler{h.Handler.WithAttrs(attrs)}
}

// WithGroup implements [slog.Handler].
func (h Handler) WithGroup(name string) slog.Handler { return Handler{h.Handler.WithGroup(name)} }
