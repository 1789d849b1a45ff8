package plan

import (
	"fmt"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
)

// weight is a desired backend's weight, after the Weight hooks.
type weight struct {
	// value is 0 if a hook has not answered.
	value int
	// remark tells what the hooks said, as the end of a message.
	remark string
	// cause is the node's last event, if a hook had to be asked again.
	cause string
}

// admit gives each desired backend its weight, and finds room for the new ones.
// Backends that are in the set get their place in the ledger first.
func admit(s *backendSet, rows []row, free room) ([]row, room, effects) {
	var fx effects
	rows = slices.Clone(rows)
	freeInSet := free.balancer
	if s.observed.Limit > 0 {
		freeInSet = min(freeInSet, s.observed.Limit-len(s.observed.Backends))
	}
	for i := range rows {
		switch r := &rows[i]; {
		case r.intent == intentRemoveNow:
			freeInSet++ // It goes in the same write.
		case r.intent != intentKeep && r.intent != intentDrain:
		case !free.takeInLedger(r):
			r.intent = intentUnmanaged
		case r.intent == intentKeep:
			r.weight, _ = weigh(s, r, &fx)
		}
	}
	for i := range rows {
		r := &rows[i]
		if r.intent != intentAdd {
			continue
		}
		if r.reason, r.skipped = retryRefused(s, r, r.reason, &fx); r.skipped.Code != "" {
			continue
		}
		if r.weight, r.skipped = weigh(s, r, &fx); r.skipped.Code != "" {
			continue
		}
		if freeInSet <= 0 || !free.takeInLedger(r) {
			r.skipped.Reason = target.Because(v1alpha1.ReasonOverCapacity, "there is no room for it yet")
			continue
		}
		freeInSet--
		free.balancer--
	}
	return rows, free, fx
}

// takeInLedger reports whether the ledger has room for the backend, and reserves it.
func (free *room) takeInLedger(r *row) bool {
	if r.recorded != nil {
		return true
	}
	if free.ledger <= 0 {
		return false
	}
	free.ledger--
	return true
}

// weigh passes the spec's weight through the Weight hooks, in order.
func weigh(s *backendSet, r *row, fx *effects) (weight, hold) {
	w := weight{value: r.desired.Port.Weight}
	for _, h := range s.hooks {
		if h.Type != v1alpha1.WeightHook {
			break
		}
		question := h.describe(s.name, r)
		question.Weight = w.value
		use := lookUp(h, aboutBackend(s.name, &r.next), question)
		fx.hookUses = append(fx.hookUses, use)
		switch use.status {
		case unanswered:
			return weight{}, h.unanswered()
		case ignored:
			w.remark += h.ignoredRemark()
		case answered:
			if _, fresh := h.fresh[use.answer.About]; fresh {
				w.cause = r.node.Cause
			}
			w.value = int(use.answer.Weight)
			w.remark += fmt.Sprintf("; the hook %s gave it the weight %d", h.Name, w.value)
		}
	}
	return w, hold{}
}
