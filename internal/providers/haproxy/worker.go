package haproxy

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// worker is the HAProxy process behind a session. Each reload starts another.
type worker struct {
	workerID
	majorVersion int
	uptime       time.Duration
	// stopping means that it only finishes its open connections.
	stopping bool
}

type workerID struct {
	pid string
	// startedAt is the time since 1970 by HAProxy's clock.
	startedAt time.Duration
}

// identify updates s.worker.
func (s *session) identify(ctx context.Context) error {
	const command = "show info float"
	replies, err := s.ask(ctx, command)
	if err != nil {
		return err
	}
	field := func(name string) string {
		_, rest, _ := strings.Cut(replies[0], "\n"+name+": ")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	startedAt, startErr := time.ParseDuration(field("Start_time_sec") + "s")
	uptime, uptimeErr := time.ParseDuration(field("Uptime_sec") + "s")
	major, _, _ := strings.Cut(field("Version"), ".")
	majorVersion, versionErr := strconv.Atoi(major)
	if startErr != nil || uptimeErr != nil || versionErr != nil {
		return failure(provider.Misconfigured, "%s answered %q without a version and a start time; "+
			"use a stats socket of HAProxy 2.6 or later", s.socket.address, command)
	}
	s.worker = worker{
		workerID:     workerID{pid: field("Pid"), startedAt: startedAt},
		majorVersion: majorVersion, uptime: uptime, stopping: field("Stopping") == "1",
	}
	return nil
}

// start is when a worker started, by our clock.
type start struct {
	worker workerID
	at     time.Time
}

// started takes a worker that has just been identified.
func (b *Balancer) started(w worker) time.Time {
	if last := b.lastStart.Load(); last != nil && last.worker == w.workerID {
		return last.at
	}
	// The skew is rounded so that every lbreg process arrives at the same time.
	const tolerance = 4 * time.Second
	at := time.Unix(0, 0).Add(w.startedAt).UTC()
	at = at.Add(time.Since(at.Add(w.uptime)).Round(tolerance))
	b.lastStart.Store(&start{worker: w.workerID, at: at})
	return at
}
