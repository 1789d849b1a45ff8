// Package check holds what every suite needs to wait for a condition, to ask
// for a prerequisite and to stop at an error. It imports only the standard library.
package check

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// timeout is long, because only a test that fails waits for all of it.
const timeout = time.Minute

// pause grows with the wait: many tests poll at once, and share the machine with what they wait for.
func pause(waited time.Duration) time.Duration {
	return min(20*time.Millisecond+waited/20, 100*time.Millisecond)
}

// Eventually calls cond until it returns nil. After a minute it fails the test
// with cond's last error.
func Eventually(t testing.TB, what string, cond func() error) {
	t.Helper()
	// Not the test's context, which has ended by the time that cleanups run.
	if err := Poll(context.Background(), what, cond); err != nil {
		t.Fatal(err)
	}
}

// Poll is [Eventually] outside a test. It also gives up when ctx ends.
func Poll(ctx context.Context, what string, cond func() error) error {
	return PollFor(ctx, timeout, what, cond)
}

// PollFor is [Poll] with another limit.
func PollFor(ctx context.Context, timeout time.Duration, what string, cond func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
	defer cancel()
	for start := time.Now(); ; {
		err := cond()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pause(time.Since(start))):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last error: %w", what, context.Cause(ctx), err)
		}
	}
}
