// Package backoff says how long to wait after a failure.
package backoff

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Cap is the longest wait.
const Cap = 30 * time.Second

// After returns a jittered wait that doubles with each failure in a row, counted from 1.
func After(failures int) time.Duration {
	ceiling := min(250*time.Millisecond<<min(max(failures, 1), 8), Cap)
	return wait.Jitter(ceiling/2, 1)
}

// Pause waits, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
