package oci

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/provider"
)

// maxDetailCalls bounds the calls that one read of a set makes to explain unhealthy backends.
const maxDetailCalls = 3

// backendNamePattern matches the names that are safe in a path, which the SDK does not escape.
var backendNamePattern = regexp.MustCompile(`^[\w:\[][\w.:\[\]-]*$`)

// pendingReport is a call that has begun.
type pendingReport struct {
	await func() (healthReport, *provider.Error)
	// reportedAt is a time that OCI's report had reached before the call.
	reportedAt time.Time
}

// startReports asks for the health of the sets whose report needed no dating last time.
// That saves a round trip before a drain, since the balancer is read meanwhile.
func (b *balancer) startReports(ctx context.Context, sets []string) map[string]*pendingReport {
	reports := map[string]*pendingReport{}
	for _, set := range sets {
		if history := b.history(set); history.allReported.Swap(false) {
			reports[set] = &pendingReport{reportedAt: history.reportTime()}
			reports[set].await = parallel.StartPair(func() (healthReport, *provider.Error) { return b.readReport(ctx, set) })
		}
	}
	return reports
}

func (b *balancer) readReport(ctx context.Context, set string) (healthReport, *provider.Error) {
	return limited(b, "read the health of backend set "+set, func() (healthReport, error) {
		return b.service.health(sdkContext(ctx), set)
	})
}

// readHealth fills in the health of view's backends. An error leaves it unknown where it could not be read.
// Started may be nil.
func (b *balancer) readHealth(
	ctx context.Context, o overview, s set, view []provider.Backend, started *pendingReport,
) *provider.Error {
	history := b.history(s.name)
	history.observe(o, s.backends)
	if len(s.backends) == 0 {
		return nil
	}
	readReport := func() (healthReport, *provider.Error) { return b.readReport(ctx, s.name) }
	if started != nil && len(history.addedAfter(started.reportedAt, s.backends)) == 0 {
		readReport = started.await
	}
	// This comes first, so that the report is at least as new as the check that dates it.
	var dateErr *provider.Error
	if o.hasListener(s.name) {
		dateErr = b.dateReport(ctx, s, history)
	}
	unreported := map[string]bool{}
	for _, backend := range history.unreported(s.backends) {
		unreported[backend.name] = true
	}

	report, err := readReport()
	history.allReported.Store(err == nil && len(unreported) == 0)
	for i, health := range report.of(s.backends, o.hasListener(s.name)) {
		if err != nil || unreported[view[i].Name] && health != provider.Unchecked {
			health = provider.HealthUnknown
		}
		view[i].Health = health
	}
	return cmp.Or(err, dateErr, b.explainUnhealthy(ctx, s.name, view, history, o.readAt))
}

// dateReport finds out whether OCI's report covers the newest backends. The report
// has no time, and treats a backend that it does not know like a healthy one.
// One backend's checks do have a time, and OCI refreshes a whole set at once.
func (b *balancer) dateReport(ctx context.Context, s set, history *healthHistory) *provider.Error {
	unreported := history.unreported(s.backends)
	i := slices.IndexFunc(unreported, func(b backend) bool {
		return !b.offline && backendNamePattern.MatchString(b.name)
	})
	if i < 0 {
		return nil
	}
	results, err := b.readChecks(ctx, s.name, unreported[i].name)
	history.reported(results.oldest())
	return err
}

// explainUnhealthy sets HealthDetail. It asks about a backend at most once for each refresh of OCI's data.
func (b *balancer) explainUnhealthy(
	ctx context.Context, set string, view []provider.Backend, history *healthHistory, now time.Time,
) (err *provider.Error) {
	calls := 0
	for i, backend := range view {
		if backend.Health != provider.Unhealthy || !backendNamePattern.MatchString(backend.Name) {
			continue
		}
		failure := history.failure(backend.Name)
		if now.Sub(failure.readAt) >= healthRefresh && calls < maxDetailCalls && err == nil {
			calls++
			var results checkResults
			if results, err = b.readChecks(ctx, set, backend.Name); err == nil {
				failure = checkFailure{detail: results.failures(), readAt: now}
				history.setFailure(backend.Name, failure)
			}
		}
		view[i].HealthDetail = failure.detail
	}
	return err
}

func (b *balancer) readChecks(ctx context.Context, set, name string) (checkResults, *provider.Error) {
	results, err := limited(b, "read the health of backend "+name+" in set "+set, func() (checkResults, error) {
		return b.service.checks(sdkContext(ctx), set, name)
	})
	if err != nil && err.Code == provider.NotFound {
		return nil, nil // the backend is too new, or has just been removed
	}
	return results, err
}

// limited makes a health call, unless the tenancy's limiter forbids it.
func limited[T any](b *balancer, action string, call func() (T, error)) (result T, _ *provider.Error) {
	if !b.limiter.allow() {
		return result, errorf(provider.Throttled,
			"%s: skipped, because OCI is answering this tenancy with 429 and writes come first", action)
	}
	result, err := call()
	if err != nil {
		return *new(T), b.readError(err, action)
	}
	return result, nil
}

func (b *balancer) history(set string) *healthHistory {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.histories[set] == nil {
		b.histories[set] = &healthHistory{failures: map[string]checkFailure{}}
	}
	return b.histories[set]
}
