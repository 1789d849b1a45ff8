package server

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/internal/server/knative"
)

const (
	watchdogInterval = 5 * time.Second
	// silentAfter is how long a component may have work and finish none. It allows for a cold start.
	silentAfter = time.Minute
	// retryGap is more than the longest time between two failed calls for one wake-up.
	retryGap = 90 * time.Second
)

// activity is what can be seen of a component at one moment.
type activity struct {
	// finished and failed count this process's calls of it so far.
	finished, failed uint64
	// waiting is how many wake-ups no worker has taken.
	waiting uint64
	// blocked means that it cannot work at all.
	blocked bool
}

// watchdog notices a component that has work and finishes none. An idle one is not silent.
type watchdog struct {
	last activity
	// firstMiss and lastMiss bound the current run of signs that work is not being done.
	firstMiss, lastMiss time.Time
}

// observe returns since when the component has been silent, or zero.
func (w *watchdog) observe(now time.Time, a activity) time.Time {
	failed, stuck := a.failed > w.last.failed, a.waiting > 0 && a.waiting >= w.last.waiting
	finished := a.finished > w.last.finished
	missed := !finished && (a.blocked || failed || stuck)
	// Another process may be the one that takes the wake-ups.
	taken := !missed && a.waiting < w.last.waiting
	if finished || taken || now.Sub(w.lastMiss) > retryGap || w.last.blocked && !missed {
		w.firstMiss = time.Time{}
	}
	if w.last = a; missed {
		if w.lastMiss = now; w.firstMiss.IsZero() {
			w.firstMiss = now
		}
	}
	if w.firstMiss.IsZero() || w.lastMiss.Sub(w.firstMiss) < silentAfter {
		return time.Time{}
	}
	return w.firstMiss
}

// watchComponents has the Lease name a silent component, for lbreg status and lbreg wait, until the term ends.
func (p *process) watchComponents(term context.Context, b *bus.Bus, monitor *knative.Monitor) {
	defer p.candidate.SetSilence(election.Silence{})
	components := []string{bridgeComponent, string(bus.Reconcile), string(bus.Status)}
	watchdogs := make([]watchdog, len(components))
	wait.UntilWithContext(term, func(ctx context.Context) {
		var silence election.Silence
		// It comes first, because it is why the functions would be silent.
		if since := monitor.Activators().NoneSince; !since.IsZero() {
			silence = election.Silence{Component: election.Activator, Since: since}
		}
		for i, component := range components {
			since := watchdogs[i].observe(time.Now(), p.activityOf(ctx, b, component))
			if !since.IsZero() && silence.Component == "" {
				silence = election.Silence{Component: component, Since: since}
			}
		}
		p.candidate.SetSilence(silence)
	}, watchdogInterval)
}

func (p *process) activityOf(ctx context.Context, b *bus.Bus, component string) (a activity) {
	if component == bridgeComponent {
		return activity{blocked: p.checkBridge(ctx) != nil}
	}
	ctx, cancel := context.WithTimeout(ctx, watchdogInterval/2)
	defer cancel()
	function := bus.Function(component)
	a.finished, a.failed = p.metrics.Handlers.Calls(function)
	for _, lane := range []bus.Lane{bus.Urgent, bus.Bulk} {
		waiting, _, err := b.Backlog(ctx, bus.Queue{Function: function, Lane: lane})
		a.waiting, a.blocked = a.waiting+waiting, a.blocked || err != nil
	}
	return a
}
