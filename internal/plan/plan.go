// Package plan decides what to change in a balancer.
//
// It does no I/O: values and the time go in, and changes with their reasons come
// out. The controller, dry runs and the command line all call [Make].
//
// A plan is made in stages. Each stage is a function in the file of the same
// name, and returns its result without changing its arguments:
//
//	desired   which targets belong in each set
//	limit     the subset of them that fits
//	fallback  adds the former target type, while the new one cannot be reached
//	merge     one row for each backend: desired, observed and recorded
//	classify  one intent and reason for each row
//	admit     Weight hooks, and room for additions
//	guard     the safeguards that hold a backend which should leave
//	diff      the changes, drain timers and Removal hooks
//	isolate   keeps a change that the balancer refuses from blocking the others
//	record    the set's next record in the ledger
//	report    notices for the registrar's status
//	approve   Write hooks
package plan

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
)

// Make returns the plan for the input. It does not change the input.
func Make(in *Input) Plan {
	rules, hooks := target.NewRules(&in.Registrar.Spec, in.Cluster), hooksOf(in)
	var all effects
	if rules.Invalid != nil {
		all.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonInvalidSpec, "%v", rules.Invalid)
	}

	sets, free := limit(in, desired(in, rules, hooks))
	var results []setResult
	for _, s := range sets {
		var result setResult
		result, free = planSet(s, free)
		results = append(results, result)
		all.add(result.effects)
	}
	return assemble(in, hooks, results, all)
}

// setResult is the outcome of the stages for one set.
type setResult struct {
	Set
	record v1alpha1.SetRecord
	// named is false for a former set. applied means that the spec is in effect in the set.
	named, applied bool
	effects
}

// planSet runs the stages for one set. It returns the room that is left for the next.
func planSet(s *backendSet, free room) (setResult, room) {
	s, fellBack := fallback(s)
	rows, merged := merge(s)
	rows = classify(s, rows)
	rows, free, admitted := admit(s, rows, free)
	rows, edit := guard(s, rows)
	set, backends, diffed := diff(s, rows)
	set.Changes, set.Retry = isolate(set.Changes, backends)
	record := recordSet(s, rows, set, backends, edit.baseline)
	reported := report(s, rows, set, record)
	approved, approval := approve(s, set)

	withheld := approved.Held[len(set.Held):]
	result := setResult{Set: approved, record: recordWithheld(record, withheld), named: s.named}
	result.applied = !s.named || !edit.held && len(withheld) == 0 && !approved.hasNewChange()
	result.add(fellBack, merged, admitted, diffed, reported, approval)
	return result, free
}

// assemble joins the results of the sets into the plan and the next record.
func assemble(in *Input, hooks []*hookState, results []setResult, all effects) Plan {
	p := Plan{Record: *in.Registrar.Record.DeepCopy(), dryRun: in.Registrar.Spec.DryRun}
	// Drop the records of sets that the spec no longer names. A dry run keeps them.
	planned := in.Registrar.SetNames()
	p.Record.Sets = slices.DeleteFunc(p.Record.Sets, func(s v1alpha1.SetRecord) bool {
		return !p.dryRun || len(s.Backends) == 0 || slices.Contains(planned, s.Name)
	})
	applied := true
	for _, result := range results {
		p.Sets = append(p.Sets, result.Set)
		applied = applied && result.applied
		if result.named || len(result.record.Backends) > 0 {
			p.Record.Sets = append(p.Record.Sets, result.record)
		}
	}

	var failures effects
	p.Record.Hooks, failures = recordHooks(hooks, all.hookUses, &p.Record)
	all.add(failures)
	p.HookRequest = firstHookRequest(hooks, all.hookUses)
	p.RecheckIn = all.recheckIn(in.Now)

	p.Record.Generation, p.Record.Started, p.Record.Notices = in.Registrar.Generation, in.started(), all.notices
	// A dry run is in effect once it has a plan to show.
	if (applied || p.dryRun) && !slices.ContainsFunc(all.notices, ledger.IsFailure) {
		p.Record.ConfirmedGeneration = in.Registrar.Generation
	}
	return p
}
