package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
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
	if err := (webhook{URL: server.URL}).Handle(t.Context(), e); err == nil || errors.Is(err, event.ErrMalformed) {
		t.Errorf("got %v, want an error that is retried", err)
	}
}
