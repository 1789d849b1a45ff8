package hold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

// replacementWindow is how long a pod that is a backend waits for minBackends others.
// A drain that began later might not end before the deadline.
const replacementWindow = 30 * time.Second

// drainOwnBackends waits for the backends at the pod's own address. The hold alone makes the planner drain them.
func (p *podHold) drainOwnBackends() (v verdict) {
	backends := p.backends.of(p.pod.UID)
	if len(backends) == 0 && !p.isRegistered() {
		return verdict{}
	}
	serves := false
	for _, b := range backends {
		serves = serves || b.Leaving == "" || b.Held != "" && b.DrainStart == nil
		if b.awaitsPeers() || b.Held == v1alpha1.ReasonAwaitingReplacement || b.Held == v1alpha1.ReasonUnreachable {
			v = v.and(p.awaitPeers(b))
		} else {
			v = v.and(b.drainVerdict(nil, p.Now))
		}
	}
	if len(backends) == 0 && !olderThan(&p.hold.Spec.Since, reactionTime, p.Now) {
		v = waitFor(v1alpha1.ReasonDraining, "pod %s is about to drain", p.pod.Key())
	}
	// A closed gate stops traffic from inside the cluster too, and makes a ReplicaSet choose this pod again.
	if len(p.services) == 0 {
		p.status.GateClosed = p.Pods[p.pod.UID].Gated && !serves
	}
	return v
}

// isRegistered reports whether a registrar registers the pods of one of the pod's Services.
func (p *podHold) isRegistered() bool {
	return slices.ContainsFunc(p.writers, func(r *v1alpha1.LBRegistrar) bool {
		registers := func(service string) bool { return r.Spec.TargetsPodsOf(p.pod.Namespace, service) }
		return slices.ContainsFunc(p.pod.Services, registers)
	})
}

// awaitPeers is for a backend that a safeguard holds. The pod stops in the end whatever lbreg
// does. So if no other pod is coming, a drain below minBackends is better than none.
func (p *podHold) awaitPeers(b backend) verdict {
	late := olderThan(&p.hold.Spec.Since, replacementWindow, p.Now)
	serving := sets.New[types.UID]()
	for peer := range b.peers() {
		unreported := provider.Health(peer.Health) == provider.HealthUnknown && !peer.Standby && peer.DrainStart == nil
		if (ledger.Good(&b.registrar.Spec, peer) || late && unreported) && (peer.Leaving == "" || peer.Held != "") {
			serving.Insert(peer.OwnerUID())
		}
	}
	// A StatefulSet replaces a pod only once it has gone. After a deletion, there may be no replacement at all.
	replaced := !late || p.hold.Spec.Request == v1alpha1.Eviction
	coming, service := false, ""
	for _, source := range b.registrar.Spec.Sources() {
		switch {
		case source.Set != b.set.Name:
		case !source.TargetsPods():
			coming = true
		default:
			service = source.Service.Key()
			for uid, terminating := range p.Services[service].Pods {
				coming = coming || uid != p.pod.UID && !serving.Has(uid) && (!terminating || replaced)
			}
		}
	}
	switch {
	case serving.Len() > 0 && (late || !coming):
		p.status.NoReplacement = true
	case !coming && service != "":
		return onlyPod(service)
	}
	return b.awaitingReplacement()
}
