package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
)

// Page is a timeline, laid out. Positions are percentages of its width.
type Page struct {
	Start, End time.Time
	Ticks      []pageTick
	Gaps       []pageMark
	// GapBars has a bar for the period of each gap.
	GapBars []pageBar
	Sets    []pageSet
}

type pageTick struct {
	Left  float64
	Label string
}

type pageSet struct {
	event.Target
	Reloads []pageMark
	Lanes   []pageLane
}

type pageLane struct {
	Node, Address   string
	Bars            []pageBar
	Marks           []pageMark
	Written, Failed bool
}

type pageBar struct {
	Left, Width float64
	State       history.State
	From        time.Time
}

type pageMark struct {
	Left float64
	At   time.Time
	Kind markKind
	Text string
}

// Summary counts what the page shows.
func (p *Page) Summary() string {
	var lanes, changed, failed int
	for _, set := range p.Sets {
		for _, l := range set.Lanes {
			lanes++
			if l.Written {
				changed++
			}
			if l.Failed {
				failed++
			}
		}
	}
	return fmt.Sprintf("%d backends, %d with writes, %d with failed writes", lanes, changed, failed)
}

func (d *drawing) page() *Page {
	margin := max(d.last.Sub(d.first)/30, 100*time.Millisecond)
	p := &Page{Start: d.first.Add(-margin), End: d.last.Add(margin)}
	if d.filter.Since.After(p.Start) {
		p.Start = d.filter.Since
	}
	if !d.filter.Until.IsZero() && (d.filter.Until.Before(p.End) || d.filter.Until.Before(d.now)) {
		p.End = d.filter.Until
	} else if !d.filter.Since.IsZero() && d.now.After(p.End) {
		p.End = d.now // a quiet period is part of the answer
	}
	if !p.End.After(p.Start) {
		p.End = p.Start.Add(time.Minute)
	}
	p.Ticks, p.Gaps = p.ticks(), p.marks(d.gaps)
	for _, period := range d.periods {
		p.GapBars = append(p.GapBars, newBar(p.position(period.From), p.position(period.To)))
	}
	for _, l := range slices.SortedFunc(maps.Values(d.lanes), compareLanes) {
		if len(p.Sets) == 0 || p.Sets[len(p.Sets)-1].Target != l.Target {
			reloads := d.reloads[history.Writer{Registrar: l.Registrar, Balancer: l.Balancer}]
			p.Sets = append(p.Sets, pageSet{Target: l.Target, Reloads: p.marks(reloads)})
		}
		set := &p.Sets[len(p.Sets)-1]
		set.Lanes = append(set.Lanes, pageLane{
			Node: l.node, Address: l.address, Bars: p.bars(l.states), Marks: p.marks(l.marks),
			Written: l.hasMark(decidedMark, driftMark, confirmedMark, failedMark), Failed: l.hasMark(failedMark),
		})
	}
	return p
}

func (l *lane) hasMark(kinds ...markKind) bool {
	return slices.ContainsFunc(l.marks, func(m mark) bool { return slices.Contains(kinds, m.kind) })
}

func compareLanes(a, b *lane) int {
	first, _ := netip.ParseAddrPort(a.address)
	second, _ := netip.ParseAddrPort(b.address)
	return cmp.Or(cmp.Compare(a.Registrar, b.Registrar), cmp.Compare(a.Balancer, b.Balancer), cmp.Compare(a.Set, b.Set),
		first.Compare(second), cmp.Compare(a.node, b.node))
}

func (p *Page) position(t time.Time) float64 {
	share := t.Sub(p.Start).Seconds() / p.End.Sub(p.Start).Seconds()
	return math.Round(min(max(share, 0), 1)*1e6) / 1e4
}

func newBar(left, right float64) pageBar {
	return pageBar{Left: left, Width: math.Round((right-left)*1e4) / 1e4}
}

func (p *Page) bars(states []stateChange) (bars []pageBar) {
	for i, s := range states {
		right := 100.0
		if i+1 < len(states) {
			right = p.position(states[i+1].at)
		}
		if s.state != history.Out {
			bar := newBar(p.position(s.at), right)
			bar.State, bar.From = s.state, s.at
			bars = append(bars, bar)
		}
	}
	return bars
}

func (p *Page) marks(marks []mark) (placed []pageMark) {
	for _, m := range marks {
		placed = append(placed, pageMark{Left: p.position(m.at), At: m.at, Kind: m.kind, Text: m.text})
	}
	return placed
}

// ticks fall on round local times, and are few enough that their labels do not overlap.
func (p *Page) ticks() (ticks []pageTick) {
	const most, day = 8, 24 * time.Hour
	least := p.End.Sub(p.Start) / most
	step := least.Truncate(day) + day
	for _, round := range []time.Duration{
		time.Second, 2 * time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
		time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
		time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
	} {
		if round >= least {
			step = min(step, round)
		}
	}
	layout := time.TimeOnly
	if step >= time.Hour {
		layout = "Jan 2 15:04"
	}
	_, seconds := p.Start.Local().Zone()
	offset := time.Duration(seconds) * time.Second
	first := p.Start.Add(offset).Truncate(step).Add(step - offset)
	for t := first; t.Before(p.End) && len(ticks) <= most; t = t.Add(step) {
		ticks = append(ticks, pageTick{p.position(t), t.Local().Format(layout)})
	}
	return ticks
}
