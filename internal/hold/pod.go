package hold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
)

const (
	// proxyLag is how long kube-proxy gets to follow a change of an EndpointSlice.
	proxyLag = 2 * time.Second
	// defaultSettleTime is how long open requests get where no balancer can count them.
	defaultSettleTime = 10 * time.Second
)

// podHold is the hold of one pod, with its next status.
type podHold struct {
	*decider
	hold   *v1alpha1.LBHold
	pod    *v1alpha1.HeldPod
	status v1alpha1.LBHoldStatus
	// services are those that balancers reach through nodes.
	services []service
}

// service is one of the pod's Services.
type service struct {
	Service
	key        string
	registrars []*v1alpha1.LBRegistrar
	// gated means that closing the gate takes the pod out of the Service.
	gated bool
	// others has the nodes with another ready pod that is not leaving.
	others sets.Set[string]
}

func (d *decider) decidePod(h *v1alpha1.LBHold) Decision {
	p := &podHold{decider: d, hold: h, pod: h.Spec.Pod, status: h.Status}
	p.findServices()
	p.noteReadiness()
	_, running := d.Pods[p.pod.UID]
	lapsed := Lapsed(h, d.Now)
	if h.Status.ReleasedAt == nil && (running && !lapsed || Passes(h, d.Now)) {
		v := p.advance()
		p.status = d.conclude(h, p.status, v)
	}
	// A node that drained for the pod returns only when kube-proxy no longer sends the pod anything.
	left := !running && (p.status.DrainingSince == nil || olderThan(p.status.UnreadySince, proxyLag, d.Now))
	return Decision{Hold: h, Status: p.status, Over: left || lapsed, Lapsed: lapsed && running}
}

func (p *podHold) findServices() {
	for _, name := range p.pod.Services {
		s := service{key: snapshot.ServiceKey(p.pod.Namespace, name), others: sets.New[string]()}
		var exists bool
		s.Service, exists = p.Services[s.key]
		for _, r := range p.writers {
			if p.goesThroughNodes(r, name, s.Service) {
				s.registrars = append(s.registrars, r)
			}
		}
		if !exists || len(s.registrars) == 0 {
			continue
		}
		s.gated = p.Pods[p.pod.UID].Gated && !s.IgnoresReadiness
		for uid, node := range s.Ready {
			if uid != p.pod.UID && !p.leaving.Has(uid) {
				s.others.Insert(node)
			}
		}
		p.services = append(p.services, s)
	}
}

// goesThroughNodes reports whether the registrar registers the Service's node port, or has yet to stop doing so.
func (p *podHold) goesThroughNodes(r *v1alpha1.LBRegistrar, name string, s Service) bool {
	named := false
	for _, source := range r.Spec.Sources() {
		if ref := source.Service; ref != nil && ref.Namespace == p.pod.Namespace && ref.Name == name {
			if named = true; !source.TargetsPods() {
				return true
			}
		}
	}
	for _, b := range r.Ledger.Backends() {
		if named && s.servesAt(b) && b.DrainStart == nil {
			return true
		}
	}
	return false
}

// servesAt reports whether the backend is a node at one of the Service's node ports.
func (s Service) servesAt(b *v1alpha1.BackendRecord) bool {
	return b.Pod == "" && slices.Contains(s.NodePorts, b.AddrPort().Port())
}

func (p *podHold) noteReadiness() {
	_, running := p.Pods[p.pod.UID]
	ready := slices.ContainsFunc(p.services, func(s service) bool {
		_, listed := s.Ready[p.pod.UID]
		return listed && (!running || !s.IgnoresReadiness)
	})
	switch {
	case ready || running && !p.status.GateClosed:
		p.status.UnreadySince = nil
	case p.status.UnreadySince == nil:
		p.status.UnreadySince = stamp(p.Now)
	}
}

// advance takes the steps that are safe now, and returns what is left to wait for.
func (p *podHold) advance() (v verdict) {
	if i := slices.IndexFunc(p.services, func(s service) bool { return s.others.Len() == 0 }); i >= 0 {
		p.status.GateClosed = false
		v = p.lastPod(p.services[i])
	} else {
		v = p.drainNode()
		v = v.and(p.closeGate(v))
	}
	v = v.and(p.drainOwnBackends())
	for _, r := range p.Registrars {
		names := func(service string) bool { return r.Spec.NamesService(p.pod.Namespace, service) }
		if r.Suspended() && slices.ContainsFunc(p.pod.Services, names) {
			v = v.and(notWriting(r))
		}
	}
	if waiting, ok := p.emptying[p.hold.Spec.NodeUID]; ok && p.hold.Spec.Request == v1alpha1.Eviction {
		v = v.and(verdict{waiting: waiting})
	}
	return v
}

// lastPod waits for another pod, if there is one that may turn ready or that should leave first.
// A held request starts no replacement, so with no other pod there is nothing to wait for.
func (p *podHold) lastPod(s service) verdict {
	for uid, terminating := range s.Pods {
		// A StatefulSet replaces an evicted pod only once it has gone.
		if uid != p.pod.UID && (!terminating || p.hold.Spec.Request == v1alpha1.Eviction) {
			return waitFor(v1alpha1.ReasonAwaitingReplacement,
				"it is the last ready pod of the Service %s, and waits for another", s.key)
		}
	}
	return onlyPod(s.key)
}

func onlyPod(service string) verdict {
	return giveUp(v1alpha1.ReasonLastPod,
		"it is the only pod of the Service %s, so requests may fail; run two or more replicas", service)
}

// gateSuffices reports whether the Service's new connections can be kept from the pod while its node serves on.
func (p *podHold) gateSuffices(s service) bool {
	return s.gated && (!s.Local || s.others.Has(p.hold.Spec.Node))
}

// closeGate takes the pod out of the Services that have another pod for its traffic. Under Local, a node
// drops traffic once it has no ready pod, so the gate of its last pod stays open until the node has drained.
func (p *podHold) closeGate(drain verdict) (v verdict) {
	drained := drain == verdict{} && p.status.DrainingSince != nil
	wanted := slices.ContainsFunc(p.services, p.gateSuffices)
	blocked := slices.ContainsFunc(p.services, func(s service) bool { return s.Local && s.gated && !p.gateSuffices(s) })
	p.status.GateClosed = wanted && (!blocked || drain.waiting.Code == "")
	for _, s := range p.services {
		switch {
		case s.Local && (drained || !p.gateSuffices(s)):
		case !s.gated:
			v = v.and(noGate(s))
		case !olderThan(p.status.UnreadySince, settleTime(s.registrars), p.Now):
			v = v.and(waitFor(v1alpha1.ReasonSettling, "it is being taken out of the Service %s, "+
				"and its open requests get %s", s.key, settleTime(s.registrars)))
		}
	}
	return v
}

func noGate(s service) verdict {
	if s.IgnoresReadiness {
		return giveUp(v1alpha1.ReasonNoGate, "the Service %s has publishNotReadyAddresses, so every node may still "+
			"send the pod requests; unset that, or set externalTrafficPolicy: Local", s.key)
	}
	return giveUp(v1alpha1.ReasonNoGate, "it has no readiness gate, so every node may still send it requests for "+
		"the Service %s; label its namespace %s=enabled, and restart the pods", s.key, v1alpha1.InjectLabel)
}

// settleTime is drain.timeout where that is set. Its default would make every rollout slow, since this wait
// cannot end early.
func settleTime(registrars []*v1alpha1.LBRegistrar) (settle time.Duration) {
	for _, r := range registrars {
		if timeout := r.Spec.Drain.Timeout; timeout != nil {
			settle = max(settle, timeout.Duration+proxyLag)
		} else {
			settle = max(settle, defaultSettleTime)
		}
	}
	return min(settle, maxSettleTime)
}

// maxSettleTime ends before the deadline of the longest hold.
const maxSettleTime = longest - writeTime
