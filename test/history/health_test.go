package history_test

import (
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/provider"
)

func TestHealthAndReloadsAreShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, bus.Storage{}, 3)
	w.started = w.now.Add(-time.Hour)
	w.sync()
	report := func(health provider.Health, detail string) {
		w.pass(time.Minute)
		w.set.Backends[1].Health, w.set.Backends[1].HealthDetail = health, detail
		w.sync()
	}
	report(provider.Unhealthy, "connection refused")
	w.pass(time.Minute)
	w.started = w.now
	report(provider.Healthy, "")

	const down = `is unhealthy \(connection refused\)`
	for _, s := range w.liveAndExported() {
		s.expect(t, 0, "events", `health.changed .*worker-1 \(10.0.0.2:30080\) `+down, "balancer.reloaded",
			"is healthy")
		s.expect(t, 0, "events --node worker-1 --type health", down)
		lacks(t, s.expect(t, 0, "events --node worker-0"), "health")
		s.expect(t, 0, "why worker-1", "is in set web", "health .*"+down, "health .*is healthy", "reload .*reloaded")
		lacks(t, s.expect(t, 0, "why 10.0.0.1", "reload .*reloaded"), "health", "Drift")
		lacks(t, s.expect(t, 0, "why worker-1 --at 2026-03-01T03:01Z", down), "is healthy", "reload")
		s.expect(t, 0, "timeline -o -", `<i class="reload" style`, `<i class="unhealthy" style.*`+down, "is healthy")
		s.expect(t, 0, "replay", "1 the same, 0 different, 0 unknown. Gaps in the log: 0")
	}
}
