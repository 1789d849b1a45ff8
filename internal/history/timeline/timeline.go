// Package timeline draws the log as one page with a lane for each backend.
package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/provider"
)

// maxMarks keeps a page small enough for a browser.
const maxMarks = 100_000

type laneKey struct {
	event.Target
	address, node string
}

type lane struct {
	laneKey
	// states are in order. The first may be from before the page starts.
	states []stateChange
	marks  []mark
}

func (l *lane) state() history.State { return l.states[len(l.states)-1].state }

type stateChange struct {
	at    time.Time
	state history.State
}

type markKind string

const (
	causeMark     markKind = "cause"
	decidedMark   markKind = "decided"
	driftMark     markKind = "drift"
	confirmedMark markKind = "confirmed"
	failedMark    markKind = "failed"
	gapMark       markKind = "gap"
	reloadMark    markKind = "reload"
	healthyMark   markKind = "healthy"
	unhealthyMark markKind = "unhealthy"
	// healthMark is any other health, such as unknown.
	healthMark markKind = "health"
)

type mark struct {
	at   time.Time
	kind markKind
	text string
}

type write struct {
	id      string
	decided time.Time
	changes []event.Change
}

// drawing is one read of the log.
type drawing struct {
	filter    history.Filter
	now       time.Time
	loader    *inputs.Loader
	causes    history.Causes
	gapFinder history.GapFinder

	lanes  map[laneKey]*lane
	writes map[event.Target]write
	// loaded are the sets whose backends have been loaded from a decision's input since the last gap.
	loaded  map[event.Target]bool
	reloads map[history.Writer][]mark
	gaps    []mark
	// periods are those of the gaps that have a length, and lastGap is that of the last gap to end.
	periods     []history.Period
	lastGap     history.Period
	marks       int
	first, last time.Time
}

// Draw reads the log from its start, since earlier events decide each backend's state when the page starts.
// Now is when the log ends.
func Draw(ctx context.Context, log history.Log, filter history.Filter, now time.Time) (*Page, error) {
	d := &drawing{
		filter:  filter,
		now:     now,
		loader:  inputs.NewLoader(log),
		causes:  history.NewCauses(),
		lanes:   map[laneKey]*lane{},
		writes:  map[event.Target]write{},
		loaded:  map[event.Target]bool{},
		reloads: map[history.Writer][]mark{},
	}
	take := func(e history.Entry) error { return d.take(ctx, e) }
	if err := history.Scan(ctx, log, history.Filter{Until: filter.Until}, take); err != nil {
		return nil, err
	}
	page := d.page()
	if len(page.Sets) == 0 {
		return nil, errors.New("the log shows no backend in that time: lbreg events --type write lists the writes")
	}
	return page, nil
}

func (d *drawing) take(ctx context.Context, e history.Entry) error {
	d.causes.Note(e)
	period, err := d.gapFinder.Take(e)
	switch {
	case err != nil:
		return err
	case d.marks > maxMarks:
		return errors.New("there are too many events for one page: narrow it with --since, --until or --registrar")
	case e.Type == event.LogGap:
		return d.takeGap(e, period)
	}
	d.include(e.Time)
	switch {
	case cmp.Or(d.filter.Registrar, e.Subject) != e.Subject:
	case e.Type == event.WriteDecided:
		return d.takeDecision(ctx, e)
	case e.IsOutcome():
		return d.takeOutcome(e)
	case e.Type == event.HealthChanged:
		return d.takeHealth(e)
	case e.Type == event.BalancerReloaded:
		return d.takeReload(e)
	}
	return nil
}

// include widens the page to a time.
func (d *drawing) include(t time.Time) {
	if d.first.IsZero() || t.Before(d.first) {
		d.first = t
	}
	if t.After(d.last) {
		d.last = t
	}
}

// takeGap makes every backend's state unknown, from the start of the gap until its set is next read.
func (d *drawing) takeGap(e history.Entry, period history.Period) error {
	text, err := history.Describe(e, "")
	d.gaps = d.addMark(d.gaps, mark{e.Time, gapMark, text})
	if period.To.IsZero() {
		return err
	}
	d.include(period.To)
	if period.To.After(d.filter.Since) {
		d.periods = append(d.periods, period)
	}
	if period.To.After(d.lastGap.To) {
		d.lastGap = period
	}
	clear(d.loaded)
	for _, l := range d.lanes {
		d.hide(l, period)
	}
	return err
}

// hide may find states from after the gap, since a gap can be logged late.
func (d *drawing) hide(l *lane, gap history.Period) {
	all := l.states
	l.states = []stateChange{all[0]}
	for _, s := range all[1:] {
		if !s.at.After(gap.From) {
			d.setState(l, s)
		}
	}
	if l.state() != history.Out && !all[0].at.After(gap.To) {
		d.setState(l, stateChange{gap.From, history.Unknown})
	}
	for _, s := range all[1:] {
		switch {
		case !s.at.Before(gap.To):
			d.setState(l, s)
		case s.at.After(gap.From) && s.state != history.Out:
			d.setState(l, stateChange{s.at, history.Unknown})
		}
	}
}

func (d *drawing) takeDecision(ctx context.Context, e history.Entry) error {
	decision, err := history.DataOf[event.Decision](e)
	if err != nil {
		return err
	}
	w := write{cmp.Or(decision.Continues, e.ID), e.Time, decision.Changes}
	if earlier := d.writes[decision.Target]; earlier.id == w.id {
		w.changes = slices.Concat(earlier.changes, w.changes)
	}
	d.writes[decision.Target] = w
	for _, change := range decision.Changes {
		cause, err := d.causes.Of(change)
		if err != nil {
			return err
		}
		before := history.StateOf(change.Before)
		l := d.lane(laneKey{decision.Target, change.Address, change.Owner()}, before)
		d.setState(l, stateChange{e.Time, d.provenBy(e.Time, before)})
		if cause != nil && !slices.Contains(l.marks, mark{cause.Time, causeMark, cause.Text}) {
			l.marks = d.addMark(l.marks, mark{cause.Time, causeMark, cause.Text})
		}
		kind := decidedMark
		if change.Reason == v1alpha1.ReasonDrift {
			kind = driftMark
		}
		text := fmt.Sprintf("%s, rule %s: %s", change.Action, change.Reason, change.Message)
		l.marks = d.addMark(l.marks, mark{e.Time, kind, text})
	}
	return d.loadSet(ctx, decision, e.Time)
}

// provenBy returns a state if the read that showed it came after the last gap, and otherwise Unknown.
func (d *drawing) provenBy(read time.Time, state history.State) history.State {
	if read.Before(d.lastGap.To) {
		return history.Unknown
	}
	return state
}

// loadSet takes from a decision's input the backends that no logged write explains. They are those from before the
// set's first logged write, and those whose state a gap has made unknown.
func (d *drawing) loadSet(ctx context.Context, decision event.Decision, read time.Time) error {
	if d.loaded[decision.Target] || read.Before(d.lastGap.To) {
		return nil
	}
	p, err := d.loader.Plan(ctx, decision.Input, nil)
	if errors.Is(err, inputs.ErrUnusable) {
		return nil
	}
	if err != nil {
		return err
	}
	d.loaded[decision.Target] = true
	for set, backend := range p.Record.Backends() {
		if set == decision.Set && backend.Registered {
			state := history.In
			if backend.DrainStart != nil {
				state = history.Draining
			}
			l := d.lane(laneKey{decision.Target, backend.Address, backend.Owner()}, state)
			if l.state() == history.Unknown || l.state() == history.Out {
				d.setState(l, stateChange{read, state})
			}
		}
	}
	for _, l := range d.lanes {
		if l.Target == decision.Target && l.state() == history.Unknown {
			d.setState(l, stateChange{read, history.Out})
		}
	}
	return nil
}

func (d *drawing) takeOutcome(e history.Entry) error {
	outcome, err := history.DataOf[event.Outcome](e)
	w := d.writes[outcome.Target]
	if err != nil || w.id != outcome.Decision {
		return err
	}
	delete(d.writes, outcome.Target)
	for _, change := range w.changes {
		l := d.lane(laneKey{outcome.Target, change.Address, change.Owner()}, history.StateOf(change.Before))
		if outcome.Failure != nil {
			l.marks = d.addMark(l.marks, mark{e.Time, failedMark, history.Receipt(outcome)})
			continue
		}
		l.marks = d.addMark(l.marks, mark{e.Time, confirmedMark, history.Receipt(outcome)})
		d.setState(l, stateChange{e.Time, d.provenBy(w.decided, history.StateOf(change.After))})
		if l.state() == history.Out && e.Time.Before(d.filter.Since) {
			delete(d.lanes, l.laneKey)
		}
	}
	return nil
}

func (d *drawing) takeHealth(e history.Entry) error {
	report, err := history.DataOf[event.HealthReport](e)
	for _, change := range report.Changes {
		kind := healthMark
		switch change.Health {
		case provider.Healthy:
			kind = healthyMark
		case provider.Unhealthy:
			kind = unhealthyMark
		default:
		}
		l := d.lane(laneKey{report.Target, change.Address, change.Owner()}, history.In)
		l.marks = d.addMark(l.marks, mark{e.Time, kind, "the backend " + history.DescribeHealth(change)})
	}
	return err
}

func (d *drawing) takeReload(e history.Entry) error {
	reload, err := history.DataOf[event.Reload](e)
	key := history.Writer{Registrar: reload.Registrar, Balancer: reload.Balancer}
	d.reloads[key] = d.addMark(d.reloads[key], mark{reload.Started, reloadMark, "the balancer reloaded or restarted"})
	return err
}

// lane returns a backend's lane. A new lane starts in the state first seen, unless a gap came before that.
func (d *drawing) lane(key laneKey, firstSeen history.State) *lane {
	if d.lanes[key] == nil {
		if firstSeen != history.Out && !d.lastGap.To.IsZero() {
			firstSeen = history.Unknown
		}
		d.lanes[key] = &lane{laneKey: key, states: []stateChange{{state: firstSeen}}}
	}
	return d.lanes[key]
}

func (d *drawing) setState(l *lane, s stateChange) {
	switch {
	case l.state() == s.state:
	case s.at.Before(d.filter.Since):
		l.states = []stateChange{s}
	default:
		l.states = append(l.states, s)
	}
}

func (d *drawing) addMark(marks []mark, m mark) []mark {
	if m.at.Before(d.filter.Since) {
		return marks
	}
	d.marks++
	return append(marks, m)
}
