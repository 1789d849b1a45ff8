package plan

import (
	"cmp"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/plugin/hook"
	"github.com/lbreg/lbreg/provider"
)

// leave takes the next step for a backend that should leave, unless guard holds it.
func (d *differ) leave(r *row) {
	switch {
	case r.held.Code != "":
		d.keepHeld(r)
	case r.intent == intentRemoveNow:
		d.change(r, v1alpha1.ActionRemove, r.reason, r.cause, nil)
	default:
		d.drain(r)
	}
}

func (d *differ) keepHeld(r *row) {
	r.next.Held = r.held.Code
	r.next.OutlivedNode = r.reason.Code == v1alpha1.ReasonNodeGone
	if !d.retained() && (r.intent == intentHandOver || !r.request().KeepRegistered) {
		r.next.Drained = false // The request that kept it drained no longer applies.
	}
	// If it had begun to drain it serves again, unless a fact is unknown or a successor carries the drain on.
	unknown := r.held.Code == v1alpha1.ReasonHealthUnknown || r.held.Code == v1alpha1.ReasonGateUnknown
	if r.drainIsOurs() && !unknown && !r.next.Drained && !d.retained() {
		d.undrain(r, r.held)
	}
	d.set.Held = append(d.set.Held, r.heldNote(hold{Reason: r.held}))
	d.recheckAt(d.nextPoll(r.next.Since.Time))
	if d.retained() {
		d.recheckAt(d.Now.Add(time.Second)) // No event says that the successor has recorded it.
	}
}

func (d *differ) undrain(r *row, why target.Reason) {
	d.change(r, v1alpha1.ActionUndrain, why, "", r.withoutOurFlags(*r.observed))
}

// withoutOurFlags clears the flags that lbreg set. If lbreg took the backend offline but
// did not drain it, a person had drained it, and that flag may be hidden, so it is set again.
func (r *row) withoutOurFlags(after provider.Backend) *provider.Backend {
	after.Drain = !r.next.OwnsDrain
	if r.offlineIsOurs() {
		after.SetOffline = new(false)
	}
	return &after
}

// awaitOldWorker keeps the record, and so keeps the node from being called clean.
func (d *differ) awaitOldWorker(r *row) {
	until := oldWorkersUntil(d.backendSet, r)
	r.next.Since, r.next.DrainStart = nil, cmp.Or(r.recorded.DrainStart, d.stamp())
	d.set.Kept = append(d.set.Kept, r.note(target.Because(v1alpha1.ReasonDraining,
		"%s; a reload dropped it, and its open connections have until %s",
		r.reason.Message, until.UTC().Format(time.RFC3339))))
	d.recheckAt(until)
}

// drain sets the flag, waits, then removes. The timer starts when a read shows
// the flag, however long the write that set it took.
func (d *differ) drain(r *row) {
	request, timeout := r.request(), d.Registrar.Spec.DrainTimeout()
	keepRegistered := r.staysRegistered()
	if request.Force {
		timeout = 0
		r.reason.Message += "; the drain was forced"
	}

	// With no drain time the flag is skipped, unless the backend may stay in the set.
	mayStay := keepRegistered || d.asksRemovalHooks(r)
	if !r.closed() && (timeout > 0 || mayStay) {
		d.setDrainFlag(r)
		return
	}
	if r.closed() && r.next.DrainStart == nil {
		r.next.DrainStart = d.stamp()
	}
	// The count of connections leaves out those of workers from before a reload.
	counted := oldWorkersUntil(d.backendSet, r)
	idle := r.observed.Connections != nil && *r.observed.Connections == 0 && !d.Now.Before(counted)
	over := timeout == 0 || idle || r.next.Drained || r.offlineIsOurs() || !d.Now.Before(r.next.DrainStart.Add(timeout))
	// A drain flag does not stop sticky clients, so a backend that stays must also go offline.
	stillReachable := d.Observed.Capabilities.SetsOffline && !r.observed.Offline
	r.next.Drained = over && keepRegistered && !stillReachable
	switch {
	case over && keepRegistered && stillReachable:
		after := *r.observed
		after.SetOffline = new(true)
		r.reason.Message += "; its drain is over, so it goes offline"
		d.change(r, v1alpha1.ActionDrain, r.reason, r.cause, &after)
	case r.next.Drained:
		why := "at an operator's request"
		if r.reason.Code == v1alpha1.ReasonPodLeaving {
			why = "until the pod has left"
		}
		d.set.Kept = append(d.set.Kept, r.note(target.Because(v1alpha1.ReasonDrained,
			"it is drained, and stays registered %s", why)))
	case over:
		d.removeDrained(r)
	default:
		end := r.next.DrainStart.Add(timeout)
		d.set.Kept = append(d.set.Kept, r.note(target.Because(v1alpha1.ReasonDraining,
			"%s; it drains until %s", r.reason.Message, end.UTC().Format(time.RFC3339))))
		d.recheckAt(end, counted)
		if r.observed.Connections != nil {
			d.recheckAt(d.nextPoll(r.next.DrainStart.Time))
		}
	}
}

// setDrainFlag waits while another ledger claims the flag. That registrar would take the
// new flag for its own old one, and clear it or count the drain from the earlier start.
func (d *differ) setDrainFlag(r *row) {
	if owner := d.others.flagOwner[r.address]; owner != "" {
		d.set.Kept = append(d.set.Kept, r.note(target.Because(v1alpha1.ReasonHandingOver,
			"%s, but the registrar %q has yet to confirm its own change of the drain flag", r.reason.Message, owner)))
		d.recheckAt(d.Now.Add(time.Second)) // No event says that it has.
		return
	}
	after := *r.observed
	after.Drain = true
	d.change(r, v1alpha1.ActionDrain, r.reason, r.cause, &after)
}

// removeDrained removes a backend whose drain is over, unless a Removal hook holds it.
func (d *differ) removeDrained(r *row) {
	if d.asksRemovalHooks(r) {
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

func (d *differ) asksRemovalHooks(r *row) bool {
	return hasHook(d.hooks, v1alpha1.RemovalHook) && !r.request().Force && !addressIsLost(r.reason.Code)
}
