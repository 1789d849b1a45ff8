package overhttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

func newDispatcher(t *testing.T, function http.HandlerFunc) Dispatcher {
	server := httptest.NewServer(function)
	t.Cleanup(server.Close)
	d := Dispatcher{Function: bus.Status, URL: server.URL, TokenFile: filepath.Join(t.TempDir(), "token")}
	d.rotate(t, "first")
	return d
}

func (d Dispatcher) rotate(t *testing.T, token string) {
	if err := os.WriteFile(d.TokenFile, []byte(token+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

var wake = event.New(event.NewID(), "test", bus.WakeRegistrar, "web", time.Now(), struct{}{})

// settlement is what the bus does with a result.
func settlement(err error) string {
	switch again, isAgain := errors.AsType[event.AgainError](err); {
	case err == nil:
		return "ack"
	case errors.Is(err, event.ErrMalformed):
		return "park"
	case isAgain:
		return again.Error()
	}
	return "retry"
}

func TestAResultSurvivesTheTrip(t *testing.T) {
	for _, want := range []error{
		nil, errors.New("no luck"), fmt.Errorf("%w: no subject", event.ErrMalformed),
		event.Again(0), event.Again(250 * time.Microsecond), event.Again(20 * time.Millisecond),
		event.Again(time.Hour),
	} {
		got := newDispatcher(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(functionHeader, string(bus.Status))
			answer(w, want)
		}).Handle(t.Context(), wake)
		if settlement(got) != settlement(want) {
			t.Errorf("%v became %v", want, got)
		}
	}
	recorder := httptest.NewRecorder()
	answer(recorder, event.Again(20*time.Millisecond))
	if recorder.Code != http.StatusTooManyRequests || recorder.Header().Get("Retry-After") != "1" {
		t.Errorf("other senders are told %d %v, want 429 and a second", recorder.Code, recorder.Header())
	}
}

func TestAnswersOfAProxy(t *testing.T) {
	for _, c := range []struct {
		status           int
		retryAfter, want string
	}{
		{200, "", "retry"}, {202, "", "retry"}, {400, "", "retry"}, {413, "", "retry"},
		{429, "3", "again in 3s"}, {429, "86400", "again in 30s"}, {429, "", "retry"}, {429, "-1", "retry"},
		{307, "", "retry"}, {401, "", "retry"}, {403, "", "retry"}, {404, "", "retry"},
		{421, "", "retry"}, {503, "", "retry"}, {504, "", "retry"},
	} {
		err := newDispatcher(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/" {
				w.Header().Set("Retry-After", c.retryAfter)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.status)
			}
		}).Handle(t.Context(), wake)
		if got := settlement(err); got != c.want {
			t.Errorf("%d with Retry-After %q: got %s, want %s", c.status, c.retryAfter, got, c.want)
		}
	}
}

func TestAPluginNeedNotIdentifyItself(t *testing.T) {
	d := newDispatcher(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	d.Function = bus.PluginFunction("webhook")
	if err := d.Handle(t.Context(), wake); err != nil {
		t.Error(err)
	}
}

func TestRequestsCarryTheTraceAndTheCurrentToken(t *testing.T) {
	headers := make(chan http.Header, 1)
	d := newDispatcher(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(functionHeader, string(bus.Status))
		headers <- r.Header
	})
	for _, token := range []string{"first", "second"} {
		d.rotate(t, token)
		if err := d.Handle(t.Context(), wake); err != nil {
			t.Fatal(err)
		}
		got := <-headers
		if got.Get("Authorization") != "Bearer "+token || got.Get("Traceparent") != event.TraceParent(wake) {
			t.Errorf("got %v", got)
		}
	}
}
