// Package replay runs recorded decisions through the planner again.
//
// It is given only a log, so it cannot reach a balancer or a cluster.
package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/plan"
)

// Verdict says how a replayed decision compares with the recorded one.
type Verdict string

// The results of a comparison.
const (
	Same      Verdict = "same"
	Different Verdict = "different"
	// Unknown means that the decision could not be replayed.
	Unknown Verdict = "unknown"
	// Gap marks a place in the log where decisions may be missing.
	Gap Verdict = "gap"
)

// Result is one decision, replayed.
type Result struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Verdict Verdict   `json:"verdict"`
	event.Target
	Recorded []event.Change `json:"recorded,omitempty"`
	// Dropped are recorded changes that the replay does not make, and Added those that only it makes.
	Dropped []Difference `json:"dropped,omitempty"`
	Added   []Difference `json:"added,omitempty"`
	// Note explains a gap, or why the result is unknown.
	Note string `json:"note,omitempty"`
	// From and To are the times of a gap, if it has any.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// Run reports on each decision that passes the filter, in order. Each of with
// replaces the recorded spec of the registrar that has its name.
func Run(
	ctx context.Context, log history.Log, filter history.Filter, with []*v1alpha1.LBRegistrar,
	report func(Result) error,
) error {
	r := &replayer{
		loader:  inputs.NewLoader(log),
		specs:   map[string]*v1alpha1.LBRegistrarSpec{},
		partial: map[event.Target]Result{},
	}
	for _, registrar := range with {
		r.specs[registrar.Name] = &registrar.Spec
	}
	reportEach := func(results []Result) error {
		for _, result := range results {
			if err := report(result); err != nil {
				return err
			}
		}
		return nil
	}
	if err := history.Pipe(ctx, log, filter, r.start, reportEach); err != nil {
		return err
	}
	var cutOff []Result
	for _, result := range r.partial {
		cutOff = append(cutOff, result.unknown(errIncomplete))
	}
	return reportEach(cutOff)
}

type replayer struct {
	loader *inputs.Loader
	specs  map[string]*v1alpha1.LBRegistrarSpec
	// partial has the decisions whose changes continue in a later event.
	partial map[event.Target]Result
}

var (
	errIncomplete     = errors.New("cannot be replayed: some of its changes are not in this log")
	errNewHookRequest = errors.New("cannot be replayed: it needs a hook's answer that is not in this log")
)

func (r *replayer) start(e history.Entry) (history.Job[[]Result], error) {
	switch e.Type {
	case event.WriteDecided:
		return r.startDecision(e)
	case event.LogGap:
		gap, err := history.DataOf[event.Gap](e)
		if err != nil {
			return nil, err
		}
		note := history.DescribeGap(gap)
		return ready(Result{ID: e.ID, Time: e.Time, Verdict: Gap, Note: note, From: gap.From, To: gap.To}), nil
	}
	return nil, nil
}

func ready(results ...Result) history.Job[[]Result] {
	return func(context.Context) ([]Result, error) { return results, nil }
}

func (r *replayer) startDecision(e history.Entry) (history.Job[[]Result], error) {
	decision, err := history.DataOf[event.Decision](e)
	if err != nil {
		return nil, err
	}
	id := cmp.Or(decision.Continues, e.ID)
	result := Result{ID: id, Time: e.Time, Target: decision.Target, Recorded: decision.Changes}
	if decision.Continues != "" {
		result = result.unknown(errIncomplete) // unless its start is here
	}
	var cutOff []Result
	if earlier, begun := r.partial[decision.Target]; begun && earlier.ID == result.ID {
		earlier.Time, earlier.Recorded = e.Time, slices.Concat(earlier.Recorded, decision.Changes)
		result = earlier
	} else if begun {
		cutOff = append(cutOff, earlier.unknown(errIncomplete))
	}
	delete(r.partial, decision.Target)
	switch {
	case decision.More:
		r.partial[decision.Target] = result
		return ready(cutOff...), nil
	case result.Verdict == Unknown:
		return ready(append(cutOff, result)...), nil
	}
	return func(ctx context.Context) ([]Result, error) {
		replayed, err := r.replay(ctx, result, decision.Input)
		return append(cutOff, replayed), err
	}, nil
}

func (r *replayer) replay(ctx context.Context, result Result, hash string) (Result, error) {
	p, err := r.loader.Plan(ctx, hash, func(in *plan.Input) error { return inputs.Respecify(in, r.specs) })
	switch {
	case errors.Is(err, inputs.ErrUnusable):
		return result.unknown(err), nil
	case err != nil:
		return result, err
	case p.HookRequest != nil && r.specs[result.Registrar] != nil:
		return result.unknown(errNewHookRequest), nil
	}
	return result.compare(&p), nil
}

func (r Result) unknown(why error) Result {
	r.Verdict, r.Note = Unknown, why.Error()
	return r
}
