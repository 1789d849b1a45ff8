// Package check holds what every suite needs to wait for a condition, to ask
// for a prerequisite and to stop at an error. It imports only the standard library.
package check

import (
	"context"
	"fmt"
	"testing"
	"time"
)

const (
	// Generous, because it is only ever spent by a test that fails.
	patience     = time.Minute
	pollInterval = 20 * time.Millisecond
)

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
	return PollFor(ctx, patience, what, cond)
}

// PollFor is [Poll] with another limit.
func PollFor(ctx context.Context, patience time.Duration, what string, cond func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %s", patience))
	defer cancel()
	tick := time.Tick(pollInterval)
	for {
		err := cond()
		if err == nil {
			return nil
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last error: %w", what, context.Cause(ctx), err)
		}
	}
}
