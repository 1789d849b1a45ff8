package hold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// watchLag is how long the snapshot gets to show the cordon that admission has already seen.
const watchLag = 10 * time.Second

// NodeIsLeaving reports whether an eviction from a node with this cordon and these taints means that it is
// being emptied.
func NodeIsLeaving(cordoned bool, taints []string, registrars []*v1alpha1.LBRegistrar) bool {
	return cordoned || slices.ContainsFunc(taints, func(key string) bool {
		listed := func(r *v1alpha1.LBRegistrar) bool { return slices.Contains(r.Spec.Drain.Taints, key) }
		return slices.Contains(snapshot.ScaleDownTaints, key) || slices.ContainsFunc(registrars, listed)
	})
}

// decideNode keeps the hold, and so the drain, until the node is uncordoned and untainted.
func (d *decider) decideNode(h *v1alpha1.LBHold) Decision {
	decision := Decision{Hold: h, Status: h.Status}
	node, released := d.Cluster.Machine(h.Spec.Node, h.Spec.NodeUID), h.Status.ReleasedAt != nil
	if node == nil || !NodeIsLeaving(node.Cordoned, node.Taints, d.Registrars) {
		decision.Over = released || olderThan(&h.Spec.Since, watchLag, d.Now) || fromTheFuture(h, d.Now)
		d.emptying[h.Spec.NodeUID] = aboutToDrain(h).waiting
		return decision
	}
	if released {
		return decision
	}
	v := d.nodeVerdict(h, node)
	if decision.Status = d.conclude(h, h.Status, v); decision.Status.ReleasedAt == nil {
		d.emptying[node.UID] = v.waiting
	}
	return decision
}

func (d *decider) nodeVerdict(h *v1alpha1.LBHold, node *event.Node) (v verdict) {
	evictedFrom := sets.New[*v1alpha1.SetRecord]()
	for _, h := range d.Holds {
		if h.Spec.NodeUID == node.UID && h.Spec.Pod != nil {
			for _, b := range d.backends[h.Spec.Pod.UID] {
				evictedFrom.Insert(b.set)
			}
		}
	}
	for _, b := range d.backends[node.UID] {
		switch {
		case !b.registrar.Writes():
			v = v.and(notWriting(b.registrar))
		case b.Pod != "" && b.awaitsPeers() && evictedFrom.Has(b.set):
			// Its replacement starts only once a pod has left. Each eviction has a hold of its own.
		case NodeIsLeaving(node.Cordoned, node.Taints, []*v1alpha1.LBRegistrar{b.registrar}):
			// A taint in drain.taints makes a node leave only the registrars that list it.
			v = v.and(b.drainVerdict(nil, d.Now))
		}
	}
	if !olderThan(&h.Spec.Since, reactionTime, d.Now) {
		v = v.and(aboutToDrain(h))
	}
	return v
}

func aboutToDrain(h *v1alpha1.LBHold) verdict {
	return waitFor(v1alpha1.ReasonDraining, "node %s is about to drain", h.Spec.Node)
}

func notWriting(r *v1alpha1.LBRegistrar) verdict {
	return giveUp(v1alpha1.ReasonSuspended,
		"the registrar %s is suspended or a dry run, so it drains nothing and requests may fail", r.Name)
}
