package server

import (
	"testing"
	"time"
)

func TestWatchdog(t *testing.T) {
	// Each case gives the activity after some seconds, and is judged after three minutes.
	for name, tc := range map[string]struct {
		at     func(seconds uint64) activity
		silent bool
	}{
		"idle":                       {func(uint64) activity { return activity{} }, false},
		"nothing takes its wake-ups": {func(uint64) activity { return activity{waiting: 1} }, true},
		"every call fails":           {func(s uint64) activity { return activity{failed: s / 50} }, true},
		"some calls fail":            {func(s uint64) activity { return activity{failed: s, finished: s / 30} }, false},
		"one call failed long ago":   {func(uint64) activity { return activity{failed: 1} }, false},
		"another process does it":    {func(s uint64) activity { return activity{waiting: 1000 - s} }, false},
		"busy, and falling behind":   {func(s uint64) activity { return activity{waiting: s, finished: s} }, false},
		"NATS is away":               {func(uint64) activity { return activity{blocked: true} }, true},
		"NATS has just come back":    {func(s uint64) activity { return activity{blocked: s < 175} }, false},
		"a process just took over":   {func(s uint64) activity { return activity{waiting: 1 - s/175} }, false},
		"silent for a short while":   {func(s uint64) activity { return activity{waiting: s / 150} }, false},
	} {
		var w watchdog
		var since time.Time
		start := time.Now()
		for passed := time.Duration(0); passed <= 3*time.Minute; passed += watchdogInterval {
			since = w.observe(start.Add(passed), tc.at(uint64(passed.Seconds())))
		}
		if since.IsZero() == tc.silent {
			t.Errorf("%s: silent since %s", name, since)
		}
	}
}
