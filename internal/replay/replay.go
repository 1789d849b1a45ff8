// Package replay runs recorded decisions through the planner again.
//
// It is handed nothing but a log, so it cannot reach a balancer or a cluster.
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
	"github.com/lbreg/lbreg/internal/inputs"
	"github.com/lbreg/lbreg/internal/plan"
)

// Verdict is how a replayed decision compares with the recorded one.
type Verdict string

// The verdicts.
const (
	Same      Verdict = "same"
	Different Verdict = "different"
	// Unknown means that the decision could not be replayed.
	Unknown Verdict = "unknown"
	// Gap is no decision, but a place where some may be missing.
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
	// Note explains an unknown verdict or a gap.
	Note string `json:"note,omitempty"`
}

// Run reports on each decision that passes the filter, in order. Each of with
// stands in for the recorded spec of the registrar that has its name.
func Run(ctx context.Context, log history.Log, filter history.Filter, with []*v1alpha1.LBRegistrar, report func(Result) error) error {
	r := &replayer{loader: inputs.NewLoader(log), specs: map[string]*v1alpha1.LBRegistrarSpec{}, partial: map[event.Target]Result{}}
	for _, registrar := range with {
		r.specs[registrar.Name] = &registrar.Spec
	}
	if err := history.Pipe(ctx, log, filter, r.start, report); err != nil {
		return err
	}
	for _, result := range r.partial {
		if err := report(result.unknown(errIncomplete)); err != nil {
			return err
		}
	}
	return nil
}

type replayer struct {
	loader *inputs.Loader
	specs  map[string]*v1alpha1.LBRegistrarSpec
	// partial has the decisions whose changes go on in a later event.
	partial map[event.Target]Result
}

var errIncomplete = errors.New("cannot be replayed: some of its changes are not in this log")

func (r *replayer) start(e history.Entry) (history.Job[Result], error) {
	result := Result{ID: e.ID, Time: e.Time}
	ready := func(context.Context) (Result, error) { return result, nil }
	if e.Type == event.LogGap {
		note, err := history.Describe(e, "")
		result.Verdict, result.Note = Gap, note
		if err != nil {
			return nil, err
		}
		return ready, nil
	}
	if e.Type != event.WriteDecided {
		return nil, nil
	}
	decision, err := history.DataOf[event.Decision](e)
	if err != nil {
		return nil, err
	}
	earlier, begun := r.partial[decision.Target]
	delete(r.partial, decision.Target)
	result.ID, result.Target, result.Recorded = cmp.Or(decision.Continues, e.ID), decision.Target, decision.Changes
	if begun && earlier.ID == result.ID {
		result.Recorded = slices.Concat(earlier.Recorded, decision.Changes)
		result.Verdict = earlier.Verdict
	} else if decision.Continues != "" {
		result = result.unknown(errIncomplete)
	}
	switch {
	case decision.More:
		r.partial[decision.Target] = result
		return nil, nil
	case result.Verdict == Unknown:
		result = result.unknown(errIncomplete)
		return ready, nil
	}
	return func(ctx context.Context) (Result, error) { return r.replay(ctx, result, decision.Input) }, nil
}

func (r *replayer) replay(ctx context.Context, result Result, hash string) (Result, error) {
	p, err := r.loader.Plan(ctx, hash, func(in *plan.Input) error { return inputs.Respecify(in, r.specs) })
	switch {
	case errors.Is(err, inputs.ErrUnusable):
		return result.unknown(err), nil
	case err != nil:
		return result, err
	case p.Inquiry != nil && r.specs[result.Registrar] != nil:
		return result.unknown(errors.New("cannot be known: a hook would be asked something that it never was")), nil
	}
	return result.compare(&p), nil
}

func (r Result) unknown(why error) Result {
	r.Verdict, r.Note = Unknown, why.Error()
	return r
}
