package oci

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Oracle publishes no rate limit. Its own cloud controller makes at most 20 calls
// a second, so this leaves half of that for writes.
const (
	healthCallsPerSecond = 10
	healthCallBurst      = 50
	// limitFor is how long health calls stay limited after a 429.
	limitFor = time.Minute
)

// healthLimiter limits the health calls of one tenancy while OCI throttles it.
// It never waits and is otherwise off, because every write follows a read of health.
type healthLimiter struct {
	mu     sync.Mutex
	until  time.Time
	tokens *rate.Limiter
}

// limiterKey is what OCI throttles as one. A principal has no tenancy in its Config, and is one per process.
type limiterKey struct {
	auth                      Auth
	tenancy, region, endpoint string
}

var limiters = struct {
	sync.Mutex
	byKey map[limiterKey]*healthLimiter
}{byKey: map[limiterKey]*healthLimiter{}}

func sharedLimiter(key limiterKey) *healthLimiter {
	limiters.Lock()
	defer limiters.Unlock()
	if limiters.byKey[key] == nil {
		limiters.byKey[key] = newHealthLimiter()
	}
	return limiters.byKey[key]
}

func newHealthLimiter() *healthLimiter {
	return &healthLimiter{tokens: rate.NewLimiter(healthCallsPerSecond, healthCallBurst)}
}

// throttled records that OCI answered a call of any kind with 429.
func (l *healthLimiter) throttled() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = time.Now().Add(limitFor)
}

func (l *healthLimiter) allow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().After(l.until) || l.tokens.Allow()
}
