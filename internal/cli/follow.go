package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/history"
)

// follower follows a cluster's log from whichever pod answers. Each replica numbers its copy in its own way, so
// the follower goes on by the events' times and ids.
type follower struct {
	*incluster.Connection
	server *natsServer
	cmd    *cobra.Command
}

// Read implements [history.Log].
func (f *follower) Read(ctx context.Context, since time.Time, visit func(history.Entry) error) error {
	// An event may be logged this long after a later one.
	const overlap = time.Minute
	var latest, resumeAt time.Time
	seen := lru.New(1 << 15)
	visitNew := func(e history.Entry) error {
		if _, repeated := seen.Get(e.ID); repeated || e.Time.Before(resumeAt) {
			return nil
		}
		if err := visit(e); err != nil {
			return err
		}
		if seen.Add(e.ID, struct{}{}); e.Time.After(latest) {
			latest = e.Time
		}
		return nil
	}
	for {
		if lost, err := f.readUntilLost(ctx, since, visitNew); !lost {
			return err
		}
		if err := f.reconnect(ctx); err != nil {
			return err
		}
		if latest.Add(-overlap).After(since) {
			resumeAt = latest.Add(-overlap)
			since = resumeAt
		}
	}
}

func (f *follower) readUntilLost(
	ctx context.Context, since time.Time, visit func(history.Entry) error,
) (lost bool, err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	b := f.Bus
	go wait.UntilWithContext(reading, func(context.Context) {
		if b.Connected() != nil {
			stop()
		}
	}, time.Second/4)
	err = history.Live{Bus: f.Bus, Follow: true}.Read(reading, since, visit)
	return ctx.Err() == nil && f.Connected() != nil, err
}

func (f *follower) reconnect(ctx context.Context) error {
	say(f.cmd.ErrOrStderr(), "Lost the connection to %s.", f.Server)
	f.Close()
	var reported string
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		c, err := f.server.connect(f.cmd, incluster.Read)
		if err == nil {
			f.Connection = c
		} else if reported == "" {
			reported = err.Error()
			say(f.cmd.ErrOrStderr(), "Still trying: %s", reported)
		}
		return err == nil, nil
	})
}
