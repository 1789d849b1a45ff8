package election

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestCheckFailsOnlyWhileALeaderRunsPastItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, stop := &Candidate{Log: slog.New(slog.DiscardHandler)}, make(chan struct{})
		term, depose := context.WithCancel(t.Context())
		go func() { _ = c.serve(t.Context(), term, func(context.Context) error { <-stop; return nil }) }()
		expect := func(after time.Duration, when string, passes bool) {
			<-time.After(after) // on synctest's clock
			if err := c.Check(t.Context()); (err == nil) != passes {
				t.Errorf("%s: got %v", when, err)
			}
		}

		expect(time.Hour, "in its term", true)
		depose()
		expect(59*time.Second, "while it may be stopping", true)
		expect(2*time.Second, "a minute after its term", false)
		close(stop)
		expect(time.Second, "once it has stopped", true)
	})
}
