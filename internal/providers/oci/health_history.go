package oci

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// OCI refreshes health every 3 minutes. maxHealthAge adds a margin for the first check itself.
const (
	healthRefresh = 3 * time.Minute
	maxHealthAge  = healthRefresh + time.Minute
)

// healthHistory is what earlier reads showed of one set. It tells which backends
// may be newer than OCI's health report. All its times are by OCI's clock.
//
// Losing it is safe: every backend then counts as added by the balancer's last change.
type healthHistory struct {
	mu       sync.Mutex
	lastRead time.Time
	// added has, by backend name, the latest time at which each backend can have been added.
	added map[string]time.Time
	// reportedAt is a time that OCI's report is known to have reached.
	reportedAt time.Time
	failures   map[string]checkFailure
	// allReported means that the last read had a report on every backend, and that no write has followed.
	allReported atomic.Bool
}

// checkFailure is why a backend was unhealthy, and when OCI was asked.
type checkFailure struct {
	detail string
	readAt time.Time
}

// observe records the set's backends as a read of the balancer showed them.
func (h *healthHistory) observe(o overview, backends []backend) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// The last change explains a new backend only if it came after the previous read.
	addedBy := o.readAt
	if !o.busy && o.changedAt.After(h.lastRead) {
		addedBy = o.changedAt
	}
	added := make(map[string]time.Time, len(backends))
	for _, b := range backends {
		at, known := h.added[b.name]
		if !known {
			at = addedBy
		}
		added[b.name] = at
	}
	maps.DeleteFunc(h.failures, func(name string, _ checkFailure) bool { return added[name].IsZero() })
	h.added, h.lastRead = added, o.readAt
	h.reportedAt = later(h.reportedAt, o.readAt.Add(-maxHealthAge))
}

// reported records that OCI has published checks made at the given time.
func (h *healthHistory) reported(at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reportedAt = later(h.reportedAt, at)
}

// unreported returns the backends that OCI's report may not cover yet, oldest first.
func (h *healthHistory) unreported(backends []backend) []backend {
	return h.addedAfter(h.reportTime(), backends)
}

func (h *healthHistory) reportTime() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.reportedAt
}

func (h *healthHistory) addedAfter(reportedAt time.Time, backends []backend) []backend {
	h.mu.Lock()
	defer h.mu.Unlock()
	unreported := slices.DeleteFunc(slices.Clone(backends), func(b backend) bool {
		at, known := h.added[b.name]
		return known && !at.After(reportedAt)
	})
	slices.SortStableFunc(unreported, func(a, b backend) int { return h.added[a.name].Compare(h.added[b.name]) })
	return unreported
}

func (h *healthHistory) failure(name string) checkFailure {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failures[name]
}

func (h *healthHistory) setFailure(name string, f checkFailure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures[name] = f
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
