package model

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// This file has the oracle's checks of pods. Like the rest, it follows the docs and reads the raw objects.

func ipOfPod(pod *corev1.Pod) netip.Addr { return netip.MustParseAddr(pod.Status.PodIPs[0].IP) }

func isRunning(pod *corev1.Pod) bool { return pod != nil && pod.Status.Phase == corev1.PodRunning }

func (v *view) pod(uid types.UID) *corev1.Pod {
	for _, pod := range v.pods {
		if pod.UID == uid {
			return pod
		}
	}
	return nil
}

func (v *view) isLeaving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || v.holds[string(pod.UID)] != nil
}

func (d desired) selectsPod(pod *corev1.Pod) bool {
	return isRunning(pod) && slices.Contains(d.podApps, pod.Labels[appLabel])
}

// wantsPod differs from the rule for nodes in two ways: the exclude label does not count, and NotReady does.
func (d desired) wantsPod(pod *corev1.Pod) bool {
	node := d.nodes[pod.Spec.NodeName]
	if node == nil || !d.selectsPod(pod) || d.isLeaving(pod) || pod.Status.Conditions[0].Status != corev1.ConditionTrue {
		return false
	}
	return d.selects(node) && isReady(node) && len(node.Spec.Taints) == 0 && d.drainRequest(node) == nil
}

func (d desired) podAddresses(matches func(*corev1.Pod) bool) (all []string) {
	for _, pod := range sorted(d.pods) {
		if matches(pod) {
			all = append(all, netip.AddrPortFrom(ipOfPod(pod), podPort).String())
		}
	}
	return all
}

func (d desired) wantedPods() []string { return d.podAddresses(d.wantsPod) }

// certainPods returns the wanted pods, unless lbreg may be unable to see them.
func (d desired) certainPods() []string {
	if d.podsStalled {
		return nil
	}
	return d.wantedPods()
}

func (d desired) lacksAPod(seen map[string]backend) bool {
	return slices.ContainsFunc(d.certainPods(), func(address string) bool { return seen[address].Name == "" })
}

// withFallback also allows the nodes, if one still serves while a pod fails its health check, or may have.
// It also allows the pods, if the spec has been edited and the nodes do not all pass.
func (d desired) withFallback(seen map[string]backend) desired {
	doubtful := func(address string) bool {
		return seen[address].Health == provider.Unhealthy || seen[address].Health == provider.HealthUnknown
	}
	present := func(address string) bool { return seen[address].Name != "" }
	if d.registrar.Generation > 1 && (slices.ContainsFunc(d.allowed(), doubtful) || !slices.ContainsFunc(d.needed(), present)) {
		d.podApps = slices.Concat(d.podApps, d.formerApps)
	}
	fails := slices.ContainsFunc(d.wantedPods(), doubtful)
	for _, b := range seen {
		if fails && slices.Contains(d.formerPorts, b.Port) && !slices.Contains(d.ports, b.Port) {
			d.ports = append(slices.Clone(d.ports), b.Port)
		}
	}
	return d
}

func (d desired) aNodeFails(seen map[string]backend) bool {
	return slices.ContainsFunc(d.allowed(), func(address string) bool { return seen[address].Health == provider.Unhealthy })
}

// awaitsNodes reports whether pods have served in the set, and the nodes that the spec now asks for are not all good.
func (w *world) awaitsNodes(d desired, set *backendSet) bool {
	seen := w.look(set)
	notGood := func(address string) bool { return seen[address].Name == "" || !isGood(seen[address]) }
	return d.named && len(d.podApps) == 0 && len(w.oracle.setRecord(d.registrar, set.place).PodServices) > 0 &&
		(len(d.needed()) == 0 || slices.ContainsFunc(d.allowed(), notGood))
}

// keepsPods reports whether the pods stay wanted, because the nodes that should replace them fail.
func (w *world) keepsPods(d desired, set *backendSet) bool {
	return w.awaitsNodes(d, set) && d.aNodeFails(w.look(set))
}

func (w *world) look(set *backendSet) map[string]backend {
	seen := map[string]backend{}
	for address, b := range set.backends {
		seen[address] = w.balancers[set.balancer].look(b)
	}
	return seen
}

func (c writeCheck) checkPodAddition(address string) {
	uid := c.podUIDs[address]
	c.expect(c.read.live.Has(uid), "promise 4: %s is added for a pod that had stopped", address)
	if c.restores(address) {
		return
	}
	c.checkAllowed(v1alpha1.WriteHook, v1alpha1.ActionAdd, address)
	d := c.withFallback(c.seen)
	// A pod that has just lost its label looks the same until its own watch has started.
	if pod := c.pod(uid); pod != nil && d.selectsPod(pod) {
		c.expect(d.wantsPod(pod), "promise 2: %s is added, but is not wanted", address)
	} else {
		c.expect(c.owns(address), "promise 2: %s is added, but was never selected", address)
	}
}

// checkPodLeaving is for a drain or a removal.
func (c writeCheck) checkPodLeaving(b backend) {
	uid, node := c.podUIDs[b.Name], c.nodeOf(b.Name)
	if !isRunning(c.truth().pod(uid)) || c.forced(node) || !c.named {
		return
	}
	pod := c.pod(uid)
	// While it cannot see the pods, lbreg does not know that one has outlived its Node.
	mayBeGone := node == nil && c.podsStalled
	c.expect(pod == nil || !c.wantsPod(pod) || c.overMax() || mayBeGone, "promise 2: %s is to leave, but is wanted", b.Name)
	if pod == nil || b.Drain || b.Health == provider.Unhealthy || node == nil && b.Health == provider.Unchecked {
		return
	}
	good := c.countStaying(func(address string, b backend) bool { return c.owns(address) && isGood(b) })
	need := c.minBackends()
	if hold := c.view.holds[string(uid)]; pod.DeletionTimestamp != nil || hold != nil && hold.Status.NoReplacement {
		need = min(need, 1)
		good += c.countStaying(func(address string, b backend) bool {
			return c.owns(address) && !b.Drain && b.Health == provider.HealthUnknown
		})
	}
	c.expect(good >= need || c.SetLimit > 0 && good > 0, "promise 3: %s is to leave, but only %d good backends stay", b.Name, good)

	asPod := c.desired
	asPod.podApps = []string{pod.Labels[appLabel]}
	if len(c.ports) > 0 && asPod.wantsPod(pod) && !c.overMax() && c.SetLimit == 0 {
		c.checkAllGood(b, c.needed())
	}
}

// checkAllGood is for a backend that leaves only because the target type has changed.
func (c writeCheck) checkAllGood(old backend, replacements []string) {
	for _, address := range replacements {
		replacement, present := c.seen[address]
		c.expect(present && isGood(replacement), "promise 3: %s drains before %s is good", old.Name, address)
	}
}

func (c setCheck) checkPodsFilled(d desired) {
	if c.keepsPods(d, c.set) && d.registrar.Spec.MaxBackends == nil {
		d.podApps = d.formerApps
	}
	full := c.SetLimit > 0 && len(c.set.backends) >= c.SetLimit-1 || c.countPresent(d.wantedPods()) >= d.maxBackends()
	for _, address := range d.wantedPods() {
		b, entry := c.set.backends[address], c.oracle.entryFor(d.registrar, c.set.place, address)
		c.expect(b != nil || full, "promise 5: %s is missing from %v", address, c.set.place)
		if b != nil && !d.overMax() {
			c.expect(!b.Drain || b.tampered, "promise 5: %s is wanted in %v, and left draining", address, c.set.place)
			c.expect(entry != nil && isRunning(d.pod(entry.PodUID)), "%s is not recorded for the pod that has it", address)
		}
	}
}

// checkPodLeft looks for a good reason why the backend of a pod is still there.
func (c setCheck) checkPodLeft(b *backend) {
	for _, r := range sorted(c.registrars.objects) {
		entry, d := c.oracle.entryFor(r, c.set.place, b.Name), c.truth().desiredBy(r, c.set.place)
		if entry == nil || entry.PodUID == "" {
			continue
		}
		pod := d.pod(entry.PodUID)
		c.expect(isRunning(pod), "promise 4: %s is still in %v, though %s has stopped", b.Name, c.set.place, entry.PodUID)
		if pod == nil || d.wantsPod(pod) || d.keptRegistered(d.nodes[pod.Spec.NodeName]) {
			continue
		}
		c.expect(!isSynced(r), "promise 6: %s is Synced, but %s should leave %v", r.Name, b.Name, c.set.place)
		if d.named && !d.unknown && len(d.ports) == 0 && !c.hooks.hinder(r) && !d.overMax() {
			mayBeAnEdit := r.Spec.MinBackends == nil && !d.isLeaving(pod)
			c.expect(mayBeAnEdit || c.countGood(d) < d.minBackends(), "promise 5: nothing holds %s in %v, yet it stays", b.Name, c.set.place)
		}
	}
}

// checkPodWatches checks that no watch outlasts its reason.
func (w *world) checkPodWatches() {
	needed := 0
	for _, r := range w.registrars.objects {
		if len(r.Spec.Services) > 0 && r.Spec.Services[0].TargetType == v1alpha1.TargetPod {
			needed++
		}
		for _, set := range w.sets() {
			if w.awaitsNodes(w.truth().desiredBy(r, set.place), set) {
				needed++
			}
			for _, entry := range w.oracle.entries(r, set.place) {
				pod := w.truth().pod(entry.PodUID)
				if pod != nil && !w.truth().desiredBy(r, set.place).selectsPod(pod) {
					needed++
				}
			}
		}
	}
	w.expect(len(w.bridge.podWatches) <= needed, "these pods are still watched: %v", w.bridge.podWatches)
}
