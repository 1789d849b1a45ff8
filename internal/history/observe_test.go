package history_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var start = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

// recordOf returns a record with a registered backend for each health.
func recordOf(health ...provider.Health) *v1alpha1.BalancerRecord {
	set := v1alpha1.SetRecord{Name: "web"}
	for i, h := range health {
		set.Backends = append(set.Backends, v1alpha1.BackendRecord{
			Address: fmt.Sprintf("10.0.%d.%d:80", i/250, i%250), Node: fmt.Sprint("n", i),
			Registered: true, Health: string(h),
		})
	}
	return &v1alpha1.BalancerRecord{ID: "a", Sets: []v1alpha1.SetRecord{set}}
}

func changesIn(t *testing.T, events []event.Event) (changes []event.HealthChange) {
	t.Helper()
	for _, e := range events {
		report, err := event.DataOf[event.HealthReport](e)
		check.NoError(t, err)
		changes = append(changes, report.Changes...)
	}
	return changes
}

func TestObserveLogsChangesOfHealth(t *testing.T) {
	const up, down, unknown = provider.Healthy, provider.Unhealthy, provider.HealthUnknown
	missing := recordOf("")
	missing.Sets[0].Backends[0].Registered = false
	for name, c := range map[string]struct {
		before, after *v1alpha1.BalancerRecord
		want          []string
	}{
		"no change":             {recordOf(up, down), recordOf(up, down), nil},
		"two changes":           {recordOf(up, down), recordOf(down, up), []string{"n0 Unhealthy", "n1 Healthy"}},
		"the first check":       {recordOf(unknown), recordOf(up), []string{"n0 Healthy"}},
		"new backends":          {recordOf(), recordOf(up, unknown, down), []string{"n2 Unhealthy"}},
		"a backend is removed":  {recordOf(down), recordOf(), nil},
		"a backend is missing":  {recordOf(up), missing, nil},
		"a backend is restored": {missing, recordOf(up), nil},
	} {
		events, _ := history.Observe(history.Sync{Before: c.before, After: c.after, Time: start}, history.Flaps{})
		var got []string
		for _, change := range changesIn(t, events) {
			got = append(got, change.Node+" "+string(change.Health))
		}
		if !slices.Equal(got, c.want) || len(events) > 1 {
			t.Errorf("%s: got %q in %d events, want %q", name, got, len(events), c.want)
		}
	}
}

func TestObserveLogsAReloadOnce(t *testing.T) {
	never, first, second := recordOf(), recordOf(), recordOf()
	first.Started, second.Started = new(metav1.NewMicroTime(start)), new(metav1.NewMicroTime(start.Add(time.Second)))
	for name, c := range map[string]struct {
		before, after *v1alpha1.BalancerRecord
		want          int
	}{
		"the first read": {never, first, 0},
		"no reload":      {first, first, 0},
		"a reload":       {first, second, 1},
		"a dropped time": {first, never, 0},
	} {
		events, _ := history.Observe(history.Sync{Before: c.before, After: c.after, Time: start}, history.Flaps{})
		if len(events) != c.want || c.want > 0 && events[0].Type() != event.BalancerReloaded {
			t.Errorf("%s: got %v, want %d reloads", name, events, c.want)
		}
	}
}

func TestFlappingBackendsDoNotFloodTheLog(t *testing.T) {
	const flapping = 500
	// The last backend is steady, until it fails once in the middle.
	health := append(slices.Repeat([]provider.Health{provider.Healthy}, flapping), provider.Healthy)
	record, latest := recordOf(health...), map[string]event.HealthChange{}
	var flaps history.Flaps
	var count, size, flips, accounted int
	for elapsed := time.Duration(0); elapsed < 31*time.Minute; elapsed += 5 * time.Second {
		if elapsed < 20*time.Minute {
			flips++
			for i := range flapping {
				health[i] = []provider.Health{provider.Healthy, provider.Unhealthy}[flips%2]
			}
		}
		failsNow := elapsed == 7*time.Minute
		if failsNow {
			health[flapping] = provider.Unhealthy
		}
		sync := history.Sync{Before: record, After: recordOf(health...), Time: start.Add(elapsed)}
		var events []event.Event
		events, flaps = history.Observe(sync, flaps)
		record = sync.After
		for _, e := range events {
			count, size = count+1, size+len(e.Data())
		}
		for _, change := range changesIn(t, events) {
			if latest[change.Node] = change; change.Node == "n0" {
				accounted += change.Skipped
			}
		}
		if failsNow && latest["n500"].Health != provider.Unhealthy {
			t.Error("the failure of a steady backend was not logged at once")
		}
	}
	// Four changes, four summaries, the end of the flapping, and the steady backend.
	if count != 10 || size > 400<<10 {
		t.Errorf("%d changes took %d events and %d KiB, want 10 and under 400", flips*flapping, count, size>>10)
	}
	if last := latest["n0"]; last.Flapping || last.Health != health[0] || accounted != flips-4 {
		t.Errorf("the last report is %+v, and summaries count %d of %d changes", last, accounted, flips)
	}
}

func TestRecordDoesNotWaitForTheLog(t *testing.T) {
	stalled, failed := make(chan []event.Event), make(chan error)
	var output check.Output
	recorder := &history.Recorder{
		Log: slog.New(slog.NewTextHandler(&output, nil)),
		Append: func(ctx context.Context, events ...event.Event) error {
			stalled <- events
			return errors.Join(<-failed, ctx.Err())
		},
	}
	ctx, endSync := context.WithCancel(t.Context())
	recorder.Record(ctx, history.Sync{Before: recordOf(provider.Healthy), After: recordOf(provider.Unhealthy)})
	endSync()
	if changes := changesIn(t, <-stalled); len(changes) != 1 {
		t.Errorf("got %+v, want one change", changes)
	}
	failed <- errors.New("the disk is full")
	output.Shows(t, `error="the disk is full"`)
}
