package hold

import (
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// optionalDrainWindow is how long a pod waits for its node's turn when the gate protects new connections
// anyway. A drain that began later might not end before the deadline.
const optionalDrainWindow = 30 * time.Second

// drainNode drains the pod's node from the sets of its Services with externalTrafficPolicy Local.
//
// If the node has no other pod, or the pod has no gate, that is the only way to keep traffic from it.
// Otherwise the drain is optional: it adds only that kept-alive connections end too.
func (p *podHold) drainNode() (v verdict) {
	local := slices.DeleteFunc(slices.Clone(p.services), func(s service) bool { return !s.Local })
	if len(local) == 0 {
		return verdict{}
	}
	optional := !slices.ContainsFunc(local, func(s service) bool { return !p.gateSuffices(s) })
	if p.status.DrainingSince == nil {
		switch turn := p.awaitTurn(local, optional); {
		case turn == verdict{}:
			p.status.DrainingSince = stamp(p.Now)
		case optional && (turn.waiting.Code == "" || olderThan(&p.hold.Spec.Since, optionalDrainWindow, p.Now)):
			return verdict{}
		default:
			return turn
		}
	}
	for _, s := range local {
		for _, b := range p.backendsFor(s) {
			v = v.and(b.drainVerdict(s.others.Clone().Delete(b.Node), p.Now))
		}
	}
	if !olderThan(p.status.DrainingSince, reactionTime, p.Now) {
		v = v.and(aboutToDrain(p.hold))
	}
	if optional && v.unmet.Code != "" {
		p.status.DrainingSince = nil
		return verdict{}
	}
	return v
}

// awaitTurn keeps the holds of a rollout from asking for more drains at once than the sets can spare.
// The planner would otherwise hold all of them, since none would leave enough backends.
func (p *podHold) awaitTurn(local []service, optional bool) (v verdict) {
	if p.draining.Has(p.hold.Spec.NodeUID) {
		return verdict{}
	}
	for _, s := range local {
		for _, b := range p.backendsFor(s) {
			spec := &b.registrar.Spec
			peers, atSamePort := b.servingPeers(p.draining)
			switch spare := peers >= spec.MinSize() && atSamePort > 0; {
			case b.Leaving != "" && b.Held == "" && b.Leaving != v1alpha1.ReasonPodLeaving:
				// It is leaving anyway.
			case spare && optional && 2*peers < len(b.set.Backends):
				v = v.and(waitFor(v1alpha1.ReasonAwaitingTurn, "%s drains when other nodes have returned", b))
			case spare || provider.Health(b.Health) == provider.Unhealthy:
			case !b.replaceable(s.others.Clone().Delete(b.Node), p.Now):
				v = v.and(b.lastBackend())
			default:
				v = v.and(b.awaitingReplacement())
			}
		}
	}
	return v
}

// backendsFor returns the node's backends at the Service's node ports.
func (p *podHold) backendsFor(s service) []backend {
	return slices.DeleteFunc(p.backends.of(p.hold.Spec.NodeUID), func(b backend) bool {
		return !slices.Contains(s.registrars, b.registrar) || !s.servesAt(b.BackendRecord)
	})
}
