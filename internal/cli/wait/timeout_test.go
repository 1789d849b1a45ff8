package wait

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const notReadyNode = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cold", "uid": "uid"},
	"status": {"conditions": [{"type": "Ready", "status": "False", "message": %q}]}}`

// ticking is an API server in memory, which can so run on synctest's clock. It has one node, which is not
// Ready. Once a minute, for as many minutes as it is told, it sends an Event or changes the node's message.
type ticking struct{ events, changes int }

func (s ticking) RoundTrip(r *http.Request) (*http.Response, error) {
	aboutNode := strings.HasSuffix(r.URL.Path, "/nodes")
	answer := func(body io.ReadCloser) (*http.Response, error) {
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: body}, nil
	}
	if r.URL.Query().Get("watch") == "" {
		items := ""
		if aboutNode {
			items = fmt.Sprintf(notReadyNode, "booting")
		}
		return answer(io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "List", "items": [` + items + `]}`)))
	}

	body, watch := io.Pipe()
	context.AfterFunc(r.Context(), func() { _ = watch.Close() })
	sendAt := func(minute int, object string) {
		time.AfterFunc(time.Duration(minute)*time.Minute, func() {
			fmt.Fprintf(watch, `{"type": "MODIFIED", "object": %s}`, object)
		})
	}
	if aboutNode {
		for i := 1; i <= s.changes; i++ {
			sendAt(i, fmt.Sprintf(notReadyNode, fmt.Sprint("step ", i)))
		}
	} else if r.URL.Query().Get("fieldSelector") == "involvedObject.uid=uid" {
		for i := 1; i <= s.events; i++ {
			sendAt(i, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Event", "metadata": {"uid": "e", `+
				`"resourceVersion": "%d"}}`, i))
		}
	}
	return answer(body)
}

func TestTimeouts(t *testing.T) {
	const timeout, quiet = 10*time.Minute + time.Second, 90 * time.Second
	for _, c := range []struct {
		name    string
		options Options
		server  ticking
		state   judge.State
		after   time.Duration
		says    string
	}{{
		name:    "the timeout reports the last state",
		options: Options{Timeout: timeout},
		state:   TimedOut, after: timeout, says: "after 10m1s, Ready is False",
	}, {
		name:    "silence ends the wait early",
		options: Options{Timeout: timeout, NoActivityTimeout: quiet},
		state:   NoActivity, after: quiet, says: "nothing happened for 1m30s, and Ready is False",
	}, {
		name:    "Events count as activity",
		options: Options{NoActivityTimeout: quiet},
		server:  ticking{events: 3},
		state:   NoActivity, after: 3*time.Minute + quiet,
	}, {
		name:    "changes of state count as activity",
		options: Options{NoActivityTimeout: quiet},
		server:  ticking{changes: 4},
		state:   NoActivity, after: 4*time.Minute + quiet, says: "step 4",
	}, {
		name:    "activity does not extend the timeout",
		options: Options{Timeout: timeout, NoActivityTimeout: quiet},
		server:  ticking{events: 20, changes: 20},
		state:   TimedOut, after: timeout, says: "step 10",
	}} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.options.Feed = func(Line) {}
				tracker, err := New(&rest.Config{Host: "http://in-memory.invalid", Transport: c.server}, c.options)
				check.NoError(t, err)

				start := time.Now()
				err = tracker.Ready(t.Context(), node("cold"), nil)
				unmet, ok := errors.AsType[*UnmetError](err)
				if !ok || unmet.State != c.state || !strings.Contains(unmet.Message, c.says) {
					t.Errorf("got %v, want %s with %q", err, c.state, c.says)
				}
				if took := time.Since(start); took != c.after {
					t.Errorf("the wait ended after %s, want %s", took, c.after)
				}
			})
		})
	}
}
