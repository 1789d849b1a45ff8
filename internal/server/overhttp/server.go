package overhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/logging"
)

// Server gives a function the CloudEvents that are posted to it, structured or
// binary. It finishes before it answers: Knative may freeze an idle container.
type Server struct {
	Function bus.Function
	Handler  event.Handler
	Caller   *Caller
	Log      *slog.Logger
}

func (s Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if denied := s.Caller.admit(r); denied.err != nil {
		s.Caller.logDenial.Do(func() {
			s.Log.WarnContext(r.Context(), "refused a request", "status", denied.status, "error", denied.err)
		})
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, denied.err.Error(), denied.status)
		return
	}
	w.Header().Set(functionHeader, string(s.Function))
	if meant := r.Header.Get(functionHeader); meant != "" && meant != string(s.Function) {
		problem := fmt.Sprintf("this is %s, not %q: correct the function's URL in the bridge", s.Function, meant)
		http.Error(w, problem, http.StatusMisdirectedRequest)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxEvent))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "an event may be at most 1 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		answer(w, err) // the transfer failed, and the event may be valid
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	answer(w, s.handle(r))
}

func (s Server) handle(r *http.Request) error {
	e, err := cehttp.NewEventFromHTTPRequest(r)
	if err == nil {
		err = e.Validate()
	}
	if err != nil {
		return fmt.Errorf("%w: post one CloudEvent, structured or binary: %w", event.ErrMalformed, err)
	}
	// A caller that hangs up must not cut a write short.
	ctx := logging.WithEvent(context.WithoutCancel(r.Context()), *e)
	err = bus.Call(ctx, s.Handler, *e)
	if _, again := errors.AsType[event.AgainError](err); err != nil && !again {
		s.Log.WarnContext(ctx, "cannot handle an event", "subject", e.Subject(), "error", err)
	}
	return err
}
