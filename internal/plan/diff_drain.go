package plan

import (
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/plugin/hook"
)

// leave takes the next step for a backend that should leave, unless guard holds it.
func (d *differ) leave(r *row) {
	if r.held.Code == "" {
		d.drain(r)
		return
	}
	r.next.Held = r.held.Code
	// If it had begun to drain it serves again, unless the only trouble is a fact that is unknown.
	unknown := r.held.Code == v1alpha1.ReasonHealthUnknown || r.held.Code == v1alpha1.ReasonGateUnknown
	if r.drainIsOurs() && !unknown && !r.next.Drained {
		d.undrain(r, r.held)
	}
	d.set.Held = append(d.set.Held, r.heldNote(hold{Reason: r.held}))
	d.poll(r.next.Since.Time, d.Now)
}

func (d *differ) undrain(r *row, why target.Reason) {
	after := *r.observed
	after.Drain = false
	d.change(r, v1alpha1.ActionUndrain, why, "", &after)
}

// drain sets the flag, waits, then removes. The timer starts when a read shows
// the flag, however long the write that set it took.
func (d *differ) drain(r *row) {
	request, timeout := r.request(), d.Registrar.Spec.DrainTimeout()
	keepRegistered := request.KeepRegistered && r.reason.Code == v1alpha1.ReasonDrainRequested
	if request.Force {
		timeout = 0
		r.reason.Message += "; the drain was forced"
	}

	// With no drain time the flag is skipped, unless the backend may stay in the set.
	mayStay := keepRegistered || !request.Force && hasHook(d.hooks, v1alpha1.RemovalHook)
	if !r.closed() && (timeout > 0 || mayStay) {
		after := *r.observed
		after.Drain = true
		d.change(r, v1alpha1.ActionDrain, r.reason, r.cause, &after)
		return
	}
	if r.closed() && r.next.DrainStart == nil {
		r.next.DrainStart = d.stamp()
	}
	idle := r.observed.Connections != nil && *r.observed.Connections == 0
	over := timeout == 0 || idle || r.next.Drained || !d.Now.Before(r.next.DrainStart.Add(timeout))
	r.next.Drained = over && keepRegistered
	switch {
	case r.next.Drained:
		d.set.Kept = append(d.set.Kept, r.note(target.Because(v1alpha1.ReasonDrained,
			"it is drained, and stays registered at an operator's request")))
	case over:
		d.removeDrained(r)
	default:
		end := r.next.DrainStart.Add(timeout)
		d.set.Kept = append(d.set.Kept, r.note(target.Because(v1alpha1.ReasonDraining,
			"%s; it drains until %s", r.reason.Message, end.UTC().Format(time.RFC3339))))
		d.recheckAt(end)
		if r.observed.Connections != nil {
			d.poll(r.next.DrainStart.Time, d.Now)
		}
	}
}

// removeDrained removes a backend whose drain is over, unless a Removal hook holds it.
func (d *differ) removeDrained(r *row) {
	if !r.request().Force {
		question := func(h *hookState) hook.Removal {
			return hook.Removal{Backend: h.describe(d.name, r), Reason: r.reason.Code, Since: r.next.Since.UTC()}
		}
		remark, refusal, fx := askPermission(d.hooks, v1alpha1.RemovalHook, aboutBackend(d.name, &r.next), question)
		d.add(fx)
		if refusal.Code != "" {
			r.next.Held = refusal.Code
			d.set.Held = append(d.set.Held, r.heldNote(refusal))
			return
		}
		r.reason.Message += remark
	}
	d.change(r, v1alpha1.ActionRemove, r.reason, r.cause, nil)
}
