package inputs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plan"
)

// Plan runs the planner on the input that [Split] gave the hash of, after edit
// if there is one. Edit must not change a node, since inputs share them.
func (l *Loader) Plan(ctx context.Context, hash string, edit func(*plan.Input) error) (p plan.Plan, err error) {
	// An export may have been edited by hand into an input that could never occur.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: the planner panicked: %v", ErrUnusable, cause)
		}
	}()
	in, err := l.load(ctx, hash)
	if err == nil && edit != nil {
		err = edit(in)
	}
	if err != nil {
		return p, err
	}
	return plan.Make(in), nil
}

// Respecify replaces specs by their registrars' names. It keeps the generations, so no spec counts as just
// edited. It returns [ErrUnusable] if a spec needs something that the input does not hold.
func Respecify(in *plan.Input, specs map[string]*v1alpha1.LBRegistrarSpec) error {
	var lacking []string
	for i := range in.Others {
		if spec := specs[in.Others[i].Name]; spec != nil {
			in.Others[i].Spec = *spec
			lacking = append(lacking, in.Cluster.Scope.Lacks(spec)...)
		}
	}
	if spec := specs[in.Registrar.Name]; spec != nil {
		lacking = append(lacking, respecifyOwn(in, spec)...)
	}
	if len(lacking) > 0 {
		return fmt.Errorf("%w: the log did not record %s", ErrUnusable, strings.Join(lacking, ", "))
	}
	return nil
}

func respecifyOwn(in *plan.Input, spec *v1alpha1.LBRegistrarSpec) (lacking []string) {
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
