package when_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/lbreg/lbreg/internal/text/when"
)

func TestParse(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 3, 2, 9, 30, 0, 0, paris)
	for _, c := range []struct {
		text, first string
		length      time.Duration
	}{
		{"now", "2026-03-02T08:30:00Z", 1},
		{"2h", "2026-03-02T06:30:00Z", 1},
		{" 1h30m  ago", "2026-03-02T07:00:00Z", 1},
		{"-1d2h", "2026-03-01T06:30:00Z", 1},
		{"1d12h", "2026-02-28T20:30:00Z", 1},
		{"2d", "2026-02-28T08:30:00Z", 1},
		{"90m ago", "2026-03-02T07:00:00Z", 1},
		{"3:12pm", "2026-03-01T14:12:00Z", time.Minute},
		{"03:12Z", "2026-03-02T03:12:00Z", time.Minute},
		{"23:12-10:00", "2026-03-01T09:12:00Z", time.Minute},
		{"03:12 +0530", "2026-03-01T21:42:00Z", time.Minute},
		{"03:12 Europe/Zurich", "2026-03-02T02:12:00Z", time.Minute},
		{"today", "2026-03-01T23:00:00Z", 24 * time.Hour},
		{"2026-03-01 UTC", "2026-03-01T00:00:00Z", 24 * time.Hour},
		{"2026-03-01 03:12", "2026-03-01T02:12:00Z", time.Minute},
		{"2026-03-01T03:12:00+01:00", "2026-03-01T02:12:00Z", time.Second},
		{"03:12", "2026-03-02T02:12:00Z", time.Minute},
		{"3:12 pm", "2026-03-01T14:12:00Z", time.Minute},
		{"23:50:07", "2026-03-01T22:50:07Z", time.Second},
		{"03:12 utc", "2026-03-02T03:12:00Z", time.Minute},
		{"03:12 America/New_York", "2026-03-02T08:12:00Z", time.Minute},
		{"yesterday 03:12", "2026-03-01T02:12:00Z", time.Minute},
		{"2026-03-29", "2026-03-28T23:00:00Z", 23 * time.Hour},
		{"2026-03-01T03:12:00Z", "2026-03-01T03:12:00Z", time.Second},
		{"2026-03-01T03:12:00.25-05:00", "2026-03-01T08:12:00.25Z", 10 * time.Millisecond},
		{"2026-03-01 03:12:07.120 CET", "2026-03-01T02:12:07.12Z", time.Millisecond},
		{"2025-10-26 02:30 CEST", "2025-10-26T00:30:00Z", time.Minute},
		{"2025-10-26 02:30 CET", "2025-10-26T01:30:00Z", time.Minute},
	} {
		span, err := when.Parse(c.text, now)
		first, length := span.First.UTC().Format(time.RFC3339Nano), span.Last.Sub(span.First)+1
		if err != nil || first != c.first || length != c.length {
			t.Errorf("%q: got %s for %s (%v), want %s for %s", c.text, first, length, err, c.first, c.length)
		}
	}
	// Each of these could be read in two ways, or in none.
	for _, text := range []string{
		"", "12", "25:00", "01/02/2026", "03:12 IST", "2026-02-30", "ago", "1.2.3h", "today pm", "d", "--2h", "UTC",
	} {
		if span, err := when.Parse(text, now); err == nil {
			t.Errorf("%q: got %s, want an error", text, span.First)
		}
	}
}

func TestWhatIsPrintedCanBeTyped(t *testing.T) {
	want := time.Date(2026, 3, 1, 3, 12, 7, 120e6, time.UTC)
	if span, err := when.Parse(when.Format(want), time.Now()); err != nil || !span.First.Equal(want) {
		t.Errorf("%s reads back as %s (%v)", when.Format(want), span.First, err)
	}
}
