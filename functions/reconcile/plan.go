package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plan"
)

// hookReserve is what hooks must leave of a call, for the write and for registrars without hooks.
const hookReserve = 7 * time.Second

// decision is a plan that has a write to make.
type decision struct {
	*registrar
	input *plan.Input
	plan  *plan.Plan
	set   *plan.Set
	// inputHash waits until the input is stored. It is set once the write is recorded.
	inputHash func() string
}

// readsAny reports whether the plan rests on a read of any of the sets.
func (d *decision) readsAny(sets []string) bool {
	return slices.ContainsFunc(d.plan.Sets, func(set plan.Set) bool { return slices.Contains(sets, set.Name) })
}

// plan returns the registrar's next write. If there is none, it updates the record and returns nil.
func (s *balancerSync) plan(ctx context.Context, read *reading) *decision {
	r := read.registrar
	// The time is taken after the read, so that a drain's clock does not start before its flag shows.
	in := plan.NewInput(s.now(), s.cluster, s.balancer, r.LBRegistrar, s.registrarsOfThisCluster())
	in.Registrar.Record, in.Observed = *r.record.DeepCopy(), read.observed

	next := plan.Make(in)
	if in.Observed.Busy {
		s.awaitIdle(r, next.Next() != nil)
		return nil
	}
	if next.HookRequest != nil {
		if !hasTimeForHooks(ctx, r.Spec.Hooks) {
			s.again(0)
			return nil
		}
		next = s.Plugins.Plan(ctx, in)
	}

	if others := s.affectedBy(r, &next.Record); len(others) > 0 {
		if r.err = s.confirmOthers(ctx, others); r.err != nil {
			return nil
		}
		s.again(time.Second) // they plan with the record as it was, and no event tells them of the next one
	}

	r.observed = &read.observed
	if r.record.Generation != r.Generation {
		next.Record.Failure = nil // it was an earlier spec's
	}
	next.Record.Notices = append(next.Record.Notices, r.opened.Notices...)
	if set := next.Next(); set != nil {
		return &decision{registrar: r, input: in, plan: &next, set: set}
	}
	s.accept(r, in, &next)
	return nil
}

// registrarsOfThisCluster have their records as saved: a backend is only handed over to a ledger that is stored.
func (s *balancerSync) registrarsOfThisCluster() (all []*v1alpha1.LBRegistrar) {
	for _, r := range s.registrars {
		if r.BelongsTo(s.cluster.Cluster) {
			all = append(all, r.LBRegistrar)
		}
	}
	return all
}

func hasTimeForHooks(ctx context.Context, hooks []v1alpha1.Hook) bool {
	need := hookReserve
	for _, hook := range hooks {
		need += hook.Timeout()
	}
	deadline, bounded := ctx.Deadline()
	return !bounded || time.Until(deadline) >= need
}

// accept takes the record of a plan that has nothing to write, and schedules the next read.
func (s *balancerSync) accept(r *registrar, in *plan.Input, next *plan.Plan) {
	r.record = next.Record
	r.record.Failure = nil
	if s.Synced != nil {
		s.Synced(r.Name, s.balancer)
	}
	if !r.namesBalancer() && len(r.record.Sets) == 0 {
		s.again(0) // a former balancer is empty now, and the next sync deletes its ledger
	}
	if next.RecheckIn > 0 {
		s.again(next.RecheckIn)
	}
	if poll := in.Observed.Capabilities.PollInterval; poll > 0 && r.opened.Watchable == nil {
		s.again(poll)
	}
}

// awaitIdle holds off while someone else's write is pending. What was read is
// about to change, so nothing in the ledger is decided from it.
func (s *balancerSync) awaitIdle(r *registrar, hasChanges bool) {
	s.again(time.Second)
	busy := v1alpha1.Notice{
		Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonBalancerBusy,
		Message: "changes wait for another write to the balancer to finish",
	}
	if hasChanges && !slices.Contains(r.record.Notices, busy) {
		r.record.Notices = append(r.record.Notices, busy)
	}
}
