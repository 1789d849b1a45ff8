package reconcile

import (
	"context"
	"time"

	"github.com/lbreg/lbreg/internal/plan"
)

// hookReserve is what hooks must leave of a call, for the write and for siblings without hooks.
const hookReserve = 7 * time.Second

// consult returns the plan, with the hooks' answers in it. If a sibling's have
// left too little time for that, the turn waits for the next pass.
func (t *turn) consult(ctx context.Context, in *plan.Input) (next plan.Plan, final bool) {
	next = plan.Make(in)
	// Nothing is decided at a busy balancer, so nothing is asked.
	if next.HookRequest == nil || in.Observed.Busy {
		return next, true
	}
	need := hookReserve
	for _, hook := range t.registrar.Spec.Hooks {
		need += hook.Timeout()
	}
	if hasLessThan(ctx, need) {
		t.settled = true
		t.again(0)
		return next, false
	}
	return t.Plugins.Plan(ctx, in), true
}

// lastTurn counts a hook's failure as an attempt, so that a registrar whose hook hangs goes after its siblings.
func (t *turn) lastTurn() time.Time {
	last := t.lastAttempt()
	for _, hook := range t.record.Hooks {
		if hook.Failure != nil && hook.Failure.At.After(last) {
			last = hook.Failure.At.Time
		}
	}
	return last
}
