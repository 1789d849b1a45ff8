package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/event"
)

func TestARedirectLeavesTheEventToBeRetried(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer server.Close()
	e := event.New(event.NewID(), "test", event.WriteConfirmed, "web", time.Now(), event.Outcome{})
	if err := (&webhook{URL: server.URL}).Handle(t.Context(), e); err == nil || errors.Is(err, event.ErrMalformed) {
		t.Errorf("got %v, want an error that is retried", err)
	}
}

func TestRetryAfterPausesEveryEvent(t *testing.T) {
	for retryAfter, want := range map[string]time.Duration{
		"600": 10 * time.Minute,
		time.Now().Add(20 * time.Minute).UTC().Format(http.TimeFormat): 20 * time.Minute,
		"4000000000": maxPause,
		"soon":       0,
		"":           0,
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		w := &webhook{URL: server.URL}
		for range 2 {
			e := event.New(event.NewID(), "test", event.WriteConfirmed, "web", time.Now(), event.Outcome{})
			err := w.Handle(t.Context(), e)
			if again, _ := errors.AsType[event.AgainError](err); err == nil || again.After.Round(time.Minute) != want {
				t.Errorf("Retry-After %q: got %v, want a wait of %s", retryAfter, err, want)
			}
		}
		if paused := requests.Load() == 1; paused != (want > 0) {
			t.Errorf("Retry-After %q: the webhook got %d requests", retryAfter, requests.Load())
		}
		server.Close()
	}
}
