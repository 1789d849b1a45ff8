package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
)

// weight is a desired backend's weight, after the Weight hooks.
type weight struct {
	// value is 0 if neither the spec nor a hook states one, or a hook has not answered.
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
	freeInSet := unlimited
	if s.observed.Limit > 0 {
		freeInSet = s.observed.Limit - len(s.observed.Backends)
	}
	freeInSet = min(freeInSet, free.balancer)
	for i := range rows {
		switch r := &rows[i]; {
		case r.intent == intentRemoveNow && !r.mayOutliveNode() && r.next.Refusal == nil:
			freeInSet++ // No safeguard holds it, so it goes in the same write.
		case r.intent != intentKeep && r.intent != intentDrain:
		case !free.takeInLedger(r):
			r.intent = intentUnmanaged
		case r.intent == intentKeep:
			r.weight, _ = weigh(s, r, &fx)
		}
	}
	for i := range rows {
		r := &rows[i]
		if r.intent != intentAdd && r.intent != intentRestore {
			continue
		}
		r.weight, r.skipped = prepareAddition(s, r, &fx)
		switch needsRoom := s.declared(r.address) == nil; {
		case r.skipped.Code != "":
		case needsRoom && freeInSet <= 0 || !free.takeInLedger(r):
			r.skipped.Reason = target.Because(v1alpha1.ReasonOverCapacity, "there is no room for it yet")
		case needsRoom:
			freeInSet--
			free.balancer--
		}
		// A deleted Node's backend cannot wait outside the set, where no health check would show that it has stopped.
		if r.node == nil && r.skipped.Code != "" && r.skipped.unanswered == "" {
			r.intent, r.skipped = intentForget, hold{}
		}
	}
	return rows, free, fx
}

// prepareAddition returns the weight of a new backend, or why it cannot be added now.
func prepareAddition(s *backendSet, r *row, fx *effects) (weight, hold) {
	if why := s.observed.CannotAdd; why != "" && s.declared(r.address) == nil {
		return weight{}, hold{Reason: target.Reason{Code: v1alpha1.ReasonCannotAdd, Message: why}}
	}
	if due := retryDue(r, v1alpha1.ActionAdd); s.Now.Before(due) {
		fx.recheckAt(due)
		return weight{}, hold{Reason: r.refused()}
	}
	return weigh(s, r, fx)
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
	w := weight{value: int(s.Registrar.Spec.Weight)}
	if r.desired != nil {
		w.value = r.desired.Port.Weight
	} else if port, known := s.desired.Ports.Find(r.address.Port()); known {
		w.value = port.Weight
	}
	for _, h := range s.hooks {
		if h.Type != v1alpha1.WeightHook {
			break
		}
		question := h.describe(s.name, r)
		question.Weight = max(w.value, 1)
		use := lookUp(h, aboutBackend(s.name, &r.next), question)
		fx.hookUses = append(fx.hookUses, use)
		switch use.status {
		case unanswered:
			return weight{}, h.unanswered()
		case ignored:
			w.remark += h.ignoredRemark()
		case answered:
			if _, fresh := h.fresh[use.answer.About]; fresh && r.node != nil {
				w.cause = r.node.Cause
			}
			w.value = int(use.answer.Weight)
			w.remark += fmt.Sprintf("; the hook %s gave it the weight %d", h.Name, w.value)
		}
	}
	return w, hold{}
}

// peerWeight returns the weight for a new backend when none is stated: the one
// that most of the registrar's backends have, so that it gets an equal share.
func peerWeight(s *backendSet, rows []row) int {
	counts, common := map[int]int{}, 0
	for i := range rows {
		r := &rows[i]
		if r.observed == nil || r.observed.Weight == 0 || r.next.NodeUID == "" {
			continue
		}
		w := r.observed.Weight
		if counts[w]++; counts[w] > counts[common] {
			common = w
		}
	}
	return cmp.Or(common, s.observed.DefaultWeight, 1)
}
