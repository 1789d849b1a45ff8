// Package replay runs recorded decisions through the planner again.
//
// It is handed nothing but a log, so it cannot reach a balancer or a cluster.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	r := &replayer{loader: inputs.NewLoader(log), with: with, partial: map[event.Target]Result{}}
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
	with   []*v1alpha1.LBRegistrar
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
	in, err := r.loader.Load(ctx, hash)
	if errors.Is(err, inputs.ErrUnusable) {
		return result.unknown(err), nil
	}
	if err != nil {
		return result, err
	}
	if lacking := r.respecify(in); len(lacking) > 0 {
		return result.unknown(fmt.Errorf("cannot be known: the log did not record %s", strings.Join(lacking, ", "))), nil
	}
	p, err := Plan(in)
	if err != nil {
		return result.unknown(err), nil
	}
	if p.Inquiry != nil && r.specOf(result.Registrar) != nil {
		return result.unknown(errors.New("cannot be known: a hook would be asked something that it never was")), nil
	}
	return result.compare(&p), nil
}

// Plan is [plan.Make] for an input that may have been edited by hand into one that could never occur.
func Plan(in *plan.Input) (p plan.Plan, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: the planner panicked: %v", inputs.ErrUnusable, cause)
		}
	}()
	return plan.Make(in), nil
}

func (r Result) unknown(why error) Result {
	r.Verdict, r.Note = Unknown, why.Error()
	return r
}

func (r *replayer) specOf(name string) *v1alpha1.LBRegistrarSpec {
	if i := slices.IndexFunc(r.with, func(other *v1alpha1.LBRegistrar) bool { return other.Name == name }); i >= 0 {
		return &r.with[i].Spec
	}
	return nil
}

// respecify swaps specs in, and returns what they ask about that the input does not hold.
// Generations stay, so a spec counts as having been in effect all along and not as an edit.
func (r *replayer) respecify(in *plan.Input) (lacking []string) {
	for i := range in.Siblings {
		if spec := r.specOf(in.Siblings[i].Name); spec != nil {
			in.Siblings[i].Spec = *spec
			lacking = append(lacking, in.Cluster.Scope.Lacks(spec)...)
		}
	}
	if spec := r.specOf(in.Registrar.Name); spec != nil {
		lacking = append(lacking, Respecify(in, spec)...)
	}
	return lacking
}

// Respecify gives the input's registrar another spec, and returns what that asks about and the input does not hold.
func Respecify(in *plan.Input, spec *v1alpha1.LBRegistrarSpec) (lacking []string) {
	read, balancers := in.Registrar.SetNames(), in.Registrar.Spec.BalancerIDs()
	in.Registrar.Spec = *spec
	lacking = in.Cluster.Scope.Lacks(spec)
	for _, set := range in.Registrar.SetNames() {
		if !slices.Contains(read, set) {
			lacking = append(lacking, "the backends of the set "+set)
		}
	}
	if id := in.Registrar.Record.ID; slices.Contains(balancers, id) && !slices.Contains(spec.BalancerIDs(), id) {
		lacking = append(lacking, "the balancer "+strings.Join(spec.BalancerIDs(), " or "))
	}
	return lacking
}
