package model

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// writeCheck is the check of one write.
type writeCheck struct {
	*oracle
	desired
	place place
	write provider.Write
	read  *reading
	seen  map[string]backend
	// nodes has the node that the logged decision gives for each backend.
	nodes map[string]types.UID
	// podUIDs has its pod, if it gives one.
	podUIDs map[string]types.UID
}

// checkWrite returns whose write it is, and the node that it gives for each backend.
func (o *oracle) checkWrite(name string, p place, write provider.Write) (types.UID, map[string]types.UID) {
	r, read, nodes := o.worker.registrars[name], o.worker.reads[name], map[string]types.UID{}
	decision, logged := o.worker.decisions[write.Token]
	podUIDs := map[string]types.UID{}
	for _, change := range decision.Changes {
		nodes[change.Address], podUIDs[change.Address] = change.NodeUID, change.PodUID
		o.tell("%s sends to %v: %s", r.UID, p, change)
	}
	o.writes++
	o.expect(logged, "promise 7: a write is not in the log")
	o.expect(read.began.Sub(o.worker.cluster.currentAt) <= staleAfter, "promise 1: a write rests on a stale snapshot")
	o.expect(!read.busy, "promise 6: a write rests on a read of a busy balancer")
	o.expect(len(write.Add)+len(write.Update)+len(write.Remove) > 0, "promise 6: an empty write")

	c := writeCheck{
		oracle: o, desired: o.worker.cluster.desiredBy(r, p),
		place: p, write: write, read: read, seen: read.sets[p], nodes: nodes, podUIDs: podUIDs,
	}
	for _, added := range write.Add {
		c.checkAddition(added)
	}
	for _, updated := range write.Update {
		c.checkUpdate(updated)
	}
	for _, removed := range write.Remove {
		c.checkRemoval(c.seen[removed.Name])
	}
	c.checkLimits()
	return r.UID, nodes
}

// nodeOf is nil for a backend that has no node, or whose node is gone.
func (c writeCheck) nodeOf(address string) *corev1.Node { return c.node(c.nodes[address]) }

// lostItsNode reports whether the backend's node or pod is gone, or has another address.
func (c writeCheck) lostItsNode(b backend) bool {
	node := c.nodeOf(b.Name)
	if uid := c.podUIDs[b.Name]; uid != "" {
		return node == nil || !isRunning(c.truth().pod(uid))
	}
	return c.nodes[b.Name] != "" && (node == nil || movedFrom(node, b.Address))
}

func (c writeCheck) owns(address string) bool {
	return c.pasts[c.registrar.UID].mayOwn.Has(slot{c.place, address})
}

func (c writeCheck) checkOwned(address string) {
	c.expect(c.owns(address) || c.exclusive(), "promise 2: %s is changed, but is not ours", address)
}

func (c writeCheck) checkAddition(added provider.Backend) {
	address := addressOf(added)
	_, present := c.seen[address]
	c.expect(!present, "promise 6: %s is added, but was there", address)
	c.checkWeight(address, added.Weight)
	if c.podUIDs[address] != "" {
		c.checkPodAddition(address)
		return
	}
	if c.restores(address) {
		return
	}
	c.expect(c.read.live.Has(c.nodes[address]), "promise 4: %s is added for a node that had been deleted", address)
	c.checkAllowed(v1alpha1.WriteHook, v1alpha1.ActionAdd, address)
	c.expect(slices.Contains(c.withFallback(c.seen).allowed(), address), "promise 2: %s is added, but is not wanted", address)
	if node := c.nodeOf(address); node != nil {
		member := c.read.members[c.place].Has(node.UID)
		c.expect(member || c.canJoin(node),
			"%s is added, but its node is not Ready or has not passed the gate", address)
	}
}

// restores reports whether the addition puts back a backend that a reload may have dropped.
func (c writeCheck) restores(address string) bool {
	return c.Balancer.Reloads && c.read.recorded.Has(slot{c.place, address})
}

// checkLimits counts only backends that are certainly wanted, and so may miss an excess but never invents one.
func (c writeCheck) checkLimits() {
	if len(c.write.Add) == 0 {
		return
	}
	size := len(c.seen) + len(c.write.Add) - len(c.write.Remove)
	c.expect(c.SetLimit == 0 || size <= c.SetLimit, "a write would put %d backends in a set of %d", size, c.SetLimit)

	present, added := 0, 0
	for _, address := range c.needed() {
		isAdded := slices.ContainsFunc(c.write.Add, func(b provider.Backend) bool { return addressOf(b) == address })
		if _, seen := c.seen[address]; seen && c.keeps(address, "") {
			present++
		} else if isAdded && !c.restores(address) {
			added++
		}
	}
	c.expect(added == 0 || present+added <= c.maxBackends(),
		"a write adds %d backends to %d, and maxBackends is %d", added, present, c.maxBackends())
}

func (c writeCheck) checkUpdate(after provider.Backend) {
	address := after.Name
	before, at, action := c.seen[address], slot{c.place, address}, v1alpha1.ActionUpdate
	c.expect(before.Drain != after.Drain || before.Weight != after.Weight,
		"promise 6: an update of %s changes nothing", address)
	if before.Weight != after.Weight {
		stated := c.registrar.Spec.Weight != 0 || hookOf(c.registrar, v1alpha1.WeightHook) != nil
		c.expect(stated && (slices.Contains(c.withFallback(c.seen).allowed(), address) || c.podUIDs[address] != ""),
			"promise 2: the weight of %s is changed, but no spec states one for it", address)
		c.checkWeight(address, after.Weight)
	}
	switch {
	case after.Drain && !before.Drain:
		action = v1alpha1.ActionDrain
		c.flagged.Insert(at)
		c.checkOwned(address)
		c.checkLeaving(before)
	case before.Drain && !after.Drain:
		action = v1alpha1.ActionUndrain
		c.expect(c.flagged.Has(at), "promise 2: someone else's drain of %s is cancelled", address)
	}
	forced := action == v1alpha1.ActionDrain && c.forced(c.nodeOf(address))
	// A backend that should leave serves again when the set cannot do without it.
	needed := action == v1alpha1.ActionUndrain && !c.keeps(address, c.nodes[address]) &&
		!slices.Contains(c.certainPods(), address)
	if !c.lostItsNode(before) && !forced && !needed {
		c.checkAllowed(v1alpha1.WriteHook, action, address)
	}
}

func (c writeCheck) checkRemoval(b backend) {
	c.checkOwned(b.Name)
	c.checkLeaving(b)
	node, lost := c.nodeOf(b.Name), c.lostItsNode(b)
	if c.forced(node) || lost && (node == nil || b.Health == provider.Unhealthy || isPodIP(b.Address)) {
		return
	}
	if !lost {
		c.checkAllowed(v1alpha1.RemovalHook, v1alpha1.ActionRemove, b.Name)
		c.checkAllowed(v1alpha1.WriteHook, v1alpha1.ActionRemove, b.Name)
	}
	c.expect(b.Drain, "promise 3: %s is cut without a drain", b.Name)
	timeout, now := c.registrar.Spec.DrainTimeout(), c.now
	idle := b.Connections != nil && *b.Connections == 0
	oldWorkerIsDone := now.Sub(c.set(c.place).oldWorkerSince[b.Name]) >= timeout
	c.expect(b.tampered || now.Sub(b.drained) >= timeout || idle && oldWorkerIsDone,
		"promise 3: %s is cut after draining for only %v", b.Name, now.Sub(b.drained))
}

// checkLeaving is for a drain or a removal.
func (c writeCheck) checkLeaving(b backend) {
	if c.podUIDs[b.Name] != "" {
		c.checkPodLeaving(b)
		return
	}
	c.checkNobodyKeeps(b)
	node := c.nodeOf(b.Name)
	if c.lostItsNode(b) && node == nil {
		// Its machine may still serve.
		if b.Health == provider.Healthy && !b.Drain {
			c.checkMinBackends(b)
		}
		return
	}
	moved := c.lostItsNode(b)
	if moved && (b.Health == provider.Unhealthy || b.Health == provider.Unchecked) {
		return // nothing shows that the old address still serves, and it may soon be another machine's
	}
	mayLeave := node != nil && c.mayLeave(node)
	hasReason := mayLeave || moved
	c.expect(hasReason || !c.unknown || slices.Contains(c.ports, b.Port),
		"promise 1: %s is to leave while its Service is missing", b.Name)
	c.expect(hasReason || node == nil || ipOf(node).IsValid(),
		"promise 1: %s is to leave while its node has no address", b.Name)
	c.expect(c.named || c.registrar.Spec.DeletionPolicy == v1alpha1.Deregister,
		"promise 2: %s is to leave under Retain", b.Name)

	// A backend that fails its check must not hold up an operator or an autoscaler, or take up scarce room.
	urgent := c.SetLimit > 0 || node != nil && (c.drainRequest(node) != nil || len(node.Spec.Taints) > 0)
	if c.forced(node) || urgent && b.Health == provider.Unhealthy {
		return
	}
	c.checkMinBackends(b)
	if node != nil && !mayLeave && !b.Drain && !c.overMax() && c.SetLimit == 0 {
		c.checkReplaced(b, node)
	}
}

// users goes by the worker's own view of other registrars, and by the bridge's for those it did not read.
func (c writeCheck) users() []desired {
	registrars := maps.Clone(c.worker.registrars)
	for name, r := range c.view.registrars {
		live := c.oracle.registrars.objects[name]
		if registrars[name] == nil && live != nil && live.UID == r.UID && live.Generation == r.Generation {
			registrars[name] = r
		}
	}
	return c.admitted(registrars, c.place)
}

func (c writeCheck) checkNobodyKeeps(b backend) {
	for _, other := range c.users() {
		if !other.keeps(b.Name, c.nodes[b.Name]) {
			continue
		}
		full := other.overMax()
		if other.registrar.Name == c.registrar.Name {
			full = c.countStaying(func(address string, _ backend) bool {
				return slices.Contains(c.allowed(), address)
			}) >= c.maxBackends()
		}
		c.expect(full, "promise 2: %s is to leave, but %s wants it", b.Name, other.registrar.Name)
	}
}

func (c writeCheck) checkMinBackends(leaving backend) {
	// In a full set backends leave one at a time, and those that wait count. Under Exclusive, that is all of them.
	ownsAll := c.exclusive() && c.SetLimit > 0
	good := c.countStaying(func(address string, b backend) bool { return (ownsAll || c.owns(address)) && isGood(b) })
	c.expect(!c.named || good >= c.minBackends(),
		"promise 3: %s is to leave, but only %d good backends stay", leaving.Name, good)
}

// checkReplaced is for a node that stays, at another port or address.
func (c writeCheck) checkReplaced(old backend, node *corev1.Node) {
	if !c.read.members[c.place].Has(node.UID) {
		return // it has to wait until it is ready
	}
	if c.lostItsNode(old) && !c.isAmong(c.users()) {
		return // a registrar that is locked out adds nothing, and must still give up a former address
	}
	// While the pods fail, a node at a former port is replaced by the node at the Service's port.
	ports := c.withFallback(c.seen).ports
	if len(ports) == len(c.ports) || slices.Contains(ports, old.Port) {
		ports = c.ports
		c.checkAllGood(old, c.certainPods())
	}
	for _, port := range ports {
		address := netip.AddrPortFrom(ipOf(node), port).String()
		replacement, present := c.seen[address]
		c.expect(present && isGood(replacement), "promise 3: %s drains before %s is good", old.Name, address)
	}
}

func isGood(b backend) bool {
	return !b.Drain && (b.Health == provider.Healthy || b.Health == provider.Unchecked)
}

// countStaying counts the matching backends that the write neither drains nor removes.
func (c writeCheck) countStaying(matches func(address string, b backend) bool) (count int) {
	for address, b := range c.seen {
		removed := slices.ContainsFunc(c.write.Remove, func(r provider.Backend) bool { return r.Name == address })
		drained := !b.Drain &&
			slices.ContainsFunc(c.write.Update, func(u provider.Backend) bool { return u.Name == address && u.Drain })
		if matches(address, b) && !removed && !drained {
			count++
		}
	}
	return count
}
