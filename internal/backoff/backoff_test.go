package backoff_test

import (
	"math"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/backoff"
)

func TestWaitDoublesWithJitterUpToTheCap(t *testing.T) {
	for failures, most := range map[int]time.Duration{
		0: 500 * time.Millisecond, 1: 500 * time.Millisecond, 2: time.Second, 6: 16 * time.Second,
		7: backoff.Cap, math.MaxInt: backoff.Cap,
	} {
		seen := map[time.Duration]bool{}
		for range 100 {
			wait := backoff.After(failures)
			if seen[wait] = true; wait < most/2 || wait > most {
				t.Fatalf("after %d failures: %s, want %s to %s", failures, wait, most/2, most)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
}
