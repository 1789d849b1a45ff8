package server

import (
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/natstest"
)

func TestLivenessFailsForWhatOnlyARestartFixes(t *testing.T) {
	p, nats := &process{}, natstest.New(t, "")
	b := natstest.Bus(t, nats.ClientURL())
	nats.Shutdown()
	if err := p.checkNats(t.Context(), b); err != nil {
		t.Errorf("during an outage of NATS: %v", err)
	}
	if b.Close(); p.checkNats(t.Context(), b) == nil {
		t.Error("it passes with a client that will never reconnect")
	}

	for age, passes := range map[time.Duration]bool{0: true, 2 * snapshot.MaxAge: false} {
		p.publishedAt.Store(new(time.Now().Add(-age)))
		if err := p.checkPublishing(); (err == nil) != passes {
			t.Errorf("%s after the last batch: got %v", age, err)
		}
	}
}
