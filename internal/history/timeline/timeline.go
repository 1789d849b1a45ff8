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
)

// maxMarks keeps a page within what a browser shows with ease.
const maxMarks = 100_000

type laneKey struct {
	event.Target
	address, node string
}

type lane struct {
	laneKey
	// turns are in order. The first may be from before the page starts.
	turns []turn
	marks []mark
}

type turn struct {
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
)

type mark struct {
	at   time.Time
	kind markKind
	text string
}

type write struct {
	id      string
	changes []event.Change
}

// drawing is one pass over the log.
type drawing struct {
	filter history.Filter
	now    time.Time
	loader *inputs.Loader
	causes history.Causes

	lanes  map[laneKey]*lane
	writes map[event.Target]write
	// surveyed are the sets whose untouched backends have been given lanes.
	surveyed    map[event.Target]bool
	gaps        []mark
	marks       int
	first, last time.Time
}

// Draw reads the whole log, since how a backend stands when the page starts was settled before.
// Now is when the log ends.
func Draw(ctx context.Context, log history.Log, filter history.Filter, now time.Time) (*Page, error) {
	d := &drawing{
		filter: filter, now: now, loader: inputs.NewLoader(log), causes: history.NewCauses(),
		lanes: map[laneKey]*lane{}, writes: map[event.Target]write{}, surveyed: map[event.Target]bool{},
	}
	if err := history.Scan(ctx, log, history.Filter{Until: filter.Until}, func(e history.Entry) error { return d.take(ctx, e) }); err != nil {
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
	if e.Type == event.LogGap {
		text, err := history.Describe(e, "")
		d.mark(&d.gaps, mark{e.Time, gapMark, text})
		return err
	}
	if d.first.IsZero() || e.Time.Before(d.first) {
		d.first = e.Time
	}
	if e.Time.After(d.last) {
		d.last = e.Time
	}
	switch {
	case d.marks > maxMarks:
		return errors.New("there are too many writes for one page: narrow it with --since, --until or --registrar")
	case cmp.Or(d.filter.Registrar, e.Subject) != e.Subject:
	case e.Type == event.WriteDecided:
		return d.decide(ctx, e)
	case e.IsOutcome():
		return d.conclude(e)
	}
	return nil
}

func (d *drawing) decide(ctx context.Context, e history.Entry) error {
	decision, err := history.DataOf[event.Decision](e)
	if err != nil {
		return err
	}
	w := write{cmp.Or(decision.Continues, e.ID), decision.Changes}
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
		l := d.lane(laneKey{decision.Target, change.Address, change.Node}, before)
		if last := l.turns[len(l.turns)-1]; last.state != before {
			d.turn(l, turn{e.Time, before})
		}
		if cause != nil && !slices.Contains(l.marks, mark{cause.Time, causeMark, cause.Text}) {
			d.mark(&l.marks, mark{cause.Time, causeMark, cause.Text})
		}
		kind := decidedMark
		if change.Reason == v1alpha1.ReasonDrift {
			kind = driftMark
		}
		d.mark(&l.marks, mark{e.Time, kind, fmt.Sprintf("%s, rule %s: %s", change.Action, change.Reason, change.Message)})
	}
	return d.survey(ctx, decision)
}

// survey gives lanes to the backends that were there before the set's first logged write.
func (d *drawing) survey(ctx context.Context, decision event.Decision) error {
	if d.surveyed[decision.Target] {
		return nil
	}
	p, err := d.loader.Plan(ctx, decision.Input, nil)
	if errors.Is(err, inputs.ErrUnusable) {
		return nil
	}
	d.surveyed[decision.Target] = true
	for set, backend := range p.Record.Backends() {
		if set == decision.Set && backend.Registered {
			state := history.In
			if backend.DrainStart != nil {
				state = history.Draining
			}
			d.lane(laneKey{decision.Target, backend.Address, backend.Node}, state)
		}
	}
	return err
}

func (d *drawing) conclude(e history.Entry) error {
	outcome, err := history.DataOf[event.Outcome](e)
	w := d.writes[outcome.Target]
	if err != nil || w.id != outcome.Decision {
		return err
	}
	delete(d.writes, outcome.Target)
	for _, change := range w.changes {
		l := d.lane(laneKey{outcome.Target, change.Address, change.Node}, history.StateOf(change.Before))
		if outcome.Failure != nil {
			d.mark(&l.marks, mark{e.Time, failedMark, history.Receipt(outcome)})
			continue
		}
		d.mark(&l.marks, mark{e.Time, confirmedMark, history.Receipt(outcome)})
		d.turn(l, turn{e.Time, history.StateOf(change.After)})
		if change.After == nil && e.Time.Before(d.filter.Since) {
			delete(d.lanes, l.laneKey)
		}
	}
	return nil
}

func (d *drawing) lane(key laneKey, atFirst history.State) *lane {
	if d.lanes[key] == nil {
		d.lanes[key] = &lane{laneKey: key, turns: []turn{{state: atFirst}}}
	}
	return d.lanes[key]
}

func (d *drawing) turn(l *lane, t turn) {
	switch {
	case t.at.Before(d.filter.Since):
		l.turns = []turn{t}
	case l.turns[len(l.turns)-1].state != t.state:
		l.turns = append(l.turns, t)
	}
}

func (d *drawing) mark(marks *[]mark, m mark) {
	if !m.at.Before(d.filter.Since) {
		*marks = append(*marks, m)
		d.marks++
	}
}
