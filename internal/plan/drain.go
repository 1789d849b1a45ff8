package plan

import (
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// drain sets the flag, waits, then removes. The clock starts when a read shows
// the flag, however long the write that set it took.
func (s *setPlanner) drain(l leaver) {
	defer s.remember(l.backend)
	r, request := &l.record, l.request()
	timeout := s.Registrar.Spec.DrainTimeout()
	parks := request.KeepRegistered && l.why.reason == v1alpha1.ReasonDrainRequested
	if request.Force {
		timeout = 0
		l.why.message += "; the drain was forced"
	}

	// With no drain time the flag is skipped, unless the backend may stay.
	if !l.shut() && (timeout > 0 || parks || !request.Force && s.hasHook(v1alpha1.RemovalHook)) {
		after := *l.seen
		after.Drain = true
		s.change(l.backend, v1alpha1.ActionDrain, l.why, r.Cause, &after)
		return
	}
	if l.shut() && r.DrainStart == nil {
		r.DrainStart = s.stamp()
	}
	idle := l.seen.Connections != nil && *l.seen.Connections == 0
	over := timeout == 0 || idle || r.Drained || !s.Now.Before(r.DrainStart.Add(timeout))
	r.Drained = over && parks
	switch {
	case r.Drained:
		s.result.Kept = append(s.result.Kept, l.note(verdict{v1alpha1.ReasonDrained, "it is drained, and stays registered at an operator's request"}))
	case over:
		s.removeDrained(l)
	default:
		end := r.DrainStart.Add(timeout)
		s.result.Kept = append(s.result.Kept, l.note(because(v1alpha1.ReasonDraining, "%s; it drains until %s", l.why.message, end.UTC().Format(time.RFC3339))))
		s.recheckAt(end)
		if l.seen.Connections != nil {
			s.poll(r.DrainStart.Time)
		}
	}
}

func (s *setPlanner) undrain(b *backend, why verdict) bool {
	if !b.drainIsOurs() {
		return false
	}
	after := *b.seen
	after.Drain = false
	s.change(b, v1alpha1.ActionUndrain, why, "", &after)
	return true
}

// hold keeps a leaving backend in. If it had begun to drain it serves again,
// unless all that is wrong is that something is unknown.
func (s *setPlanner) hold(b *backend, why, safeguard verdict) {
	b.record.Held = safeguard.reason
	if !isUnknown(safeguard.reason) && !b.record.Drained {
		s.undrain(b, safeguard)
	}
	s.result.Held = append(s.result.Held, b.note(because(safeguard.reason, "%s, but %s", why.message, safeguard.message)))
	s.poll(b.record.Since.Time)
	s.remember(b)
}

func isUnknown(reason v1alpha1.Reason) bool {
	return reason == v1alpha1.ReasonHealthUnknown || reason == v1alpha1.ReasonGateUnknown
}
