package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// keep looks after a backend that is wanted and there, adopting it if need be.
func (s *setPlanner) keep(b *backend) {
	if !s.takeLedgerRoom(b) {
		s.result.NotOurs = append(s.result.NotOurs, b.record.Address)
		return
	}
	node := b.want.node
	s.bind(b, node)

	after, weighed := *b.seen, s.weigh(b)
	after.Weight = cmp.Or(weighed.weight, b.seen.Weight)
	after.Drain = b.seen.Drain && !b.record.OwnsDrain
	// An adopted backend keeps its identity, unless it names a machine that the node is not.
	if b.seen.InstanceID != "" && node.InstanceID != "" {
		after.InstanceID = node.InstanceID
	}
	why, cause := s.difference(b, after, weighed)
	if why.reason == "" {
		b.record.Suspect, b.record.Refusal = false, nil
	}
	switch {
	case b.drainIsOurs():
		after.InstanceID = b.seen.InstanceID // a new one may be refused, so it gets an update of its own
		s.change(b, v1alpha1.ActionUndrain, drainCancelled, s.causeOf(b.want), &after)
	case why.reason == "" || s.awaitsRetry(b, &why):
		s.result.Kept = append(s.result.Kept, b.note(cmp.Or(why, verdict{v1alpha1.ReasonServing, "it is wanted, and in the set"})))
	default:
		s.change(b, v1alpha1.ActionUpdate, why, cause, &after)
	}
	s.stay(b)
	if !passes(&s.Registrar.Spec, b.seen.Health) {
		s.poll(later(b.record.Since.Time, RetriedAt(node, v1alpha1.PhaseHealthy)))
	}
	s.remember(b)
}

// difference is why a backend that stays needs an update, if it does.
func (s *setPlanner) difference(b *backend, after provider.Backend, weighed weighing) (why verdict, cause string) {
	switch {
	case after.InstanceID != b.seen.InstanceID:
		return verdict{v1alpha1.ReasonInstanceChanged, "another machine has the address now"}, b.want.node.Cause
	case after.Weight != b.seen.Weight && weighed.credit != "":
		return because(v1alpha1.ReasonWeightChanged, "the weight is %d, not %d%s", b.seen.Weight, after.Weight, weighed.credit), s.latestCause(weighed.cause)
	case after.Weight != b.seen.Weight && s.unconfirmed():
		return because(v1alpha1.ReasonWeightChanged, "the weight is %d, and the spec says %d", b.seen.Weight, after.Weight), s.registrarCause()
	case after.Weight != b.seen.Weight:
		return because(v1alpha1.ReasonDrift, "the weight at the balancer is %d, not %d", b.seen.Weight, after.Weight), ""
	case b.seen.Incomplete:
		return verdict{v1alpha1.ReasonDrift, "adding it was cut short"}, ""
	}
	return verdict{}, ""
}

var drainCancelled = verdict{v1alpha1.ReasonDrainCancelled, "the reason to drain it has gone"}

// bind makes the backend the node's. It inherits nothing from a former machine at the address.
func (s *setPlanner) bind(b *backend, node *event.Node) {
	r := &b.record
	if r.NodeUID != node.UID {
		r.Suspect, r.Refusal, r.Since = false, nil, nil
		if r.Registered {
			r.Since = s.stamp()
		}
	}
	r.Node, r.NodeUID = node.Name, node.UID
}

// stay clears every trace of leaving. The drain's start stays until a read
// shows the flag gone, so that the backend does not count as serving too soon.
func (s *setPlanner) stay(b *backend) {
	r := &b.record
	if r.Leaving != "" && r.Registered {
		r.Since = s.stamp()
	}
	r.Leaving, r.Cause, r.Held, r.Drained = "", "", "", false
	if !b.drainIsOurs() {
		r.DrainStart = nil
	}
}

// join adds wanted backends while there is room, and reports whether any that
// has not been refused is on its way in.
func (s *setPlanner) join(joining []*backend) (adding bool) {
	room := s.room
	if s.observed.Limit > 0 {
		room = min(room, s.observed.Limit-len(s.observed.Backends))
	}
	// So far the only removals are those of nodes that are gone. They share the write.
	for _, change := range s.result.Changes {
		if change.Action == v1alpha1.ActionRemove {
			room++
		}
	}
	for _, b := range joining {
		node := b.want.node
		s.bind(b, node)
		s.stay(b)
		if b.owned {
			s.remember(b)
		}
		why, cause := verdict{v1alpha1.ReasonNodeJoined, "the node is selected and ready"}, s.causeOf(b.want)
		if b.record.Since != nil {
			why, cause = verdict{v1alpha1.ReasonDrift, "it went missing from the set, and lbreg did not remove it"}, ""
		}
		if s.awaitsRetry(b, &why) {
			s.result.Skipped = append(s.result.Skipped, b.note(why))
			continue
		}
		weighed := s.weigh(b)
		if weighed.objection.reason != "" {
			adding = true // or the hook's silence would let out what waits for this backend
			s.result.Skipped = append(s.result.Skipped, b.note(weighed.objection))
			continue
		}
		why.message += weighed.credit
		if room <= 0 || !s.takeLedgerRoom(b) {
			s.outOfRoom = true
			s.result.Skipped = append(s.result.Skipped, b.note(verdict{v1alpha1.ReasonOverCapacity, "there is no room for it yet"}))
			continue
		}
		room--
		s.room--
		adding = adding || b.record.Refusal == nil

		added := &provider.Backend{Address: b.address.Addr(), Port: b.address.Port(), Weight: weighed.weight}
		if s.observed.WantsInstanceID {
			added.InstanceID = node.InstanceID
		}
		s.change(b, v1alpha1.ActionAdd, why, cause, added)
	}
	return adding
}

func (s *setPlanner) causeOf(w *want) string { return s.latestCause(w.node.Cause, w.port.cause) }

// RetriedAt is when an operator last asked for the phase to be tried again.
func RetriedAt(node *event.Node, phase v1alpha1.Phase) time.Time {
	if node == nil || node.Retry == nil || cmp.Or(node.Retry.Phase, phase) != phase {
		return time.Time{}
	}
	return node.Retry.Seen
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
