package model

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// finish ends the faults in stages, and checks the outcome after each.
func (w *world) finish() {
	w.tell("the passing faults stop")
	w.traps = nil
	w.correctClock()
	for _, b := range w.balancers {
		b.faults = nil
	}
	if w.hasLastingFaults() {
		w.checkProgress()
		w.endLastingFaults()
	}
	w.settle()
	if w.needsResync {
		w.resync()
	}
	w.checkOutcome()
	if w.stopAbandonedMachines() {
		w.resync()
		w.checkOutcome()
	}
	if len(w.oracle.pasts) > 1 {
		// A ledger wakes no other registrar, so one's count of unmanaged backends may be a resync behind.
		w.resync()
	}
	w.finished = true
	w.resync()
}

func (w *world) resync() {
	w.tell("resync")
	w.bridge.resync()
	w.settle()
}

func (w *world) settle() {
	w.run(time.Hour)
	left := slices.Sorted(maps.Keys(w.nats.queued))
	w.expect(len(left) == 0 && !w.bridge.due, "promise 5: it has not come to rest in an hour: %v", left)
	w.stopIfBroken()
}

// checkProgress checks that a lasting fault holds up only what it must. Retries go on, so nothing comes to rest.
func (w *world) checkProgress() {
	w.run(2*staleAfter + 30*time.Second) // the longest stall or pause
	w.bridge.resync()
	w.run(4*time.Minute + 30*w.Balancer.WorkTime)
	w.tell("the lasting faults go on")
	w.checkSets()
	w.stopIfBroken()
}

func (w *world) checkOutcome() {
	w.checkSets()
	for _, set := range w.sets() {
		w.checkNothingIsLeftDraining(set)
	}
	for _, r := range sorted(w.registrars.objects) {
		w.expect(r.DeletionTimestamp == nil, "promise 5: the deletion of %s is stuck", r.Name)
		w.checkStatus(r)
	}
	for _, record := range sorted(w.records.objects) {
		uid := record.Spec.NodeUID
		w.expect(w.truth().node(uid) != nil || w.holdsBackendOf(record),
			"promise 4: the NodeClean of the deleted %s is not released", uid)
	}
	w.checkPodWatches()
	for _, object := range sorted(w.ledgers.objects) {
		r := w.registrars.objects[object.Spec.Registrar]
		w.expect(r != nil && r.UID == object.Spec.RegistrarUID,
			"the ledger of the deleted %s is left", object.Spec.RegistrarUID)
	}
	for _, node := range sorted(w.nodes.objects) {
		w.expect(w.records.objects[node.Name] != nil, "promise 5: %s has no NodeClean", node.Name)
	}
	w.stopIfBroken()
}

func (w *world) holdsBackendOf(record *v1alpha1.NodeClean) bool {
	for _, set := range w.sets() {
		for _, r := range w.registrars.objects {
			for _, entry := range w.oracle.entries(r, set.place) {
				if entry.NodeUID == record.Spec.NodeUID && set.backends[entry.Address] != nil {
					return true // checkLeft says whether it may
				}
			}
		}
	}
	return false
}

// setCheck is the check of what one set holds in the end.
type setCheck struct {
	*world
	set   *backendSet
	users []desired
}

func (w *world) checkSets() {
	for _, set := range w.sets() {
		c := setCheck{w, set, w.truth().admitted(w.registrars.objects, set.place)}
		for i, d := range c.users {
			if !w.hooks.hinder(d.registrar) {
				c.checkFilled(d)
				c.checkAdopted(d)
				c.checkPodsFilled(d)
				if i == 0 {
					c.checkWeights(d)
				}
			}
		}
		for _, b := range sorted(set.backends) {
			if isPodIP(b.Address) {
				c.checkPodLeft(b)
			} else {
				c.checkLeft(b)
			}
		}
	}
}

func (c setCheck) allowedByAny(address string) bool {
	return slices.ContainsFunc(c.users, func(d desired) bool { return slices.Contains(d.allowed(), address) })
}

func (c setCheck) refused(address string) bool {
	return c.balancers[c.set.balancer].refusesAny(netip.MustParseAddrPort(address).Addr())
}

func (c setCheck) countPresent(addresses []string) (count int) {
	for _, address := range addresses {
		if c.set.backends[address] != nil {
			count++
		}
	}
	return count
}

func (c setCheck) checkFilled(d desired) {
	// A set that cannot take every node keeps one place free, for a replacement to join while a backend drains.
	setIsFull := c.SetLimit > 0 && len(c.set.backends) >= c.SetLimit-1
	full := setIsFull || c.countPresent(d.allowed()) >= d.maxBackends()
	// A refused backend keeps its place in a subset.
	subsetIsRefused := (d.overMax() || c.SetLimit > 0) && slices.ContainsFunc(d.allowed(), c.refused)
	// An older registrar adds what both want.
	olderIsHindered := c.hooks.hinder(c.users[0].registrar)
	for _, address := range d.needed() {
		b := c.set.backends[address]
		if c.refused(address) || olderIsHindered {
			continue
		}
		c.expect(b != nil || full || subsetIsRefused, "promise 5: %s is missing from %v", address, c.set.place)
		c.expect(b == nil || !b.Drain || b.tampered || d.overMax(),
			"promise 5: %s is wanted in %v, and left draining", address, c.set.place)
	}
	if len(c.users) == 1 && isSynced(d.registrar) && !c.hasLastingFaults() {
		// A registrar that is locked out of the set keeps the backends that it has.
		present := c.countPresent(slices.DeleteFunc(d.needed(), func(address string) bool {
			owners := c.oracle.ownersOf(c.set.place, address)
			return len(owners) > 0 && !slices.Contains(owners, d.registrar.UID)
		}))
		c.expect(present <= d.maxBackends(),
			"%v has %d backends, and maxBackends is %d", c.set.place, present, d.maxBackends())
	}
}

func (c setCheck) checkWeights(d desired) {
	for _, address := range d.needed() {
		b, entry := c.set.backends[address], c.oracle.entryFor(d.registrar, c.set.place, address)
		if b == nil || entry == nil || c.refused(address) || d.overMax() {
			continue
		}
		node := d.node(entry.NodeUID)
		c.expect(node != nil,
			"%s is wanted in %v, but is recorded for the deleted %s", address, c.set.place, entry.NodeUID)
		if node != nil {
			want := d.weightFor(node)
			c.expect(want == 0 || b.Weight == want, "promise 5: %s has the weight %d, want %d", address, b.Weight, want)
		}
	}
}

// checkAdopted covers a node that had to drain before lbreg first saw its backend.
func (c setCheck) checkAdopted(d desired) {
	for _, address := range d.addresses(func(node *corev1.Node) bool { return d.selects(node) && d.mustLeave(node) }) {
		if c.set.backends[address] != nil && !c.allowedByAny(address) {
			c.expect(len(c.oracle.ownersOf(c.set.place, address)) > 0,
				"%s stays in %v for ever: its node must drain, and no ledger lists it", address, c.set.place)
		}
	}
}

// checkLeft looks for a good reason why a backend that nobody wants is still there.
func (c setCheck) checkLeft(b *backend) {
	needed := slices.ContainsFunc(c.users, func(d desired) bool { return slices.Contains(d.needed(), b.Name) })
	if needed || c.refused(b.Name) {
		return
	}
	allowed := c.allowedByAny(b.Name)
	if past := c.oracle.pasts[b.removedBy]; !allowed && past != nil && !past.left.Has(c.set.place) {
		c.expect(len(c.oracle.ownersOf(c.set.place, b.Name)) > 0,
			"a reload brought %s back to %v, and no ledger lists it", b.Name, c.set.place)
	}
	for _, r := range sorted(c.registrars.objects) {
		entry := c.oracle.entryFor(r, c.set.place, b.Name)
		if entry == nil || entry.NodeUID == "" {
			continue
		}
		d, node := c.truth().desiredBy(r, c.set.place), c.truth().node(entry.NodeUID)
		if allowed && (node != nil || len(c.users) > 1) {
			continue
		}
		health := c.balancers[c.set.balancer].look(b).Health
		tooFewStay := c.countGood(d) < d.minBackends()
		switch moved := node != nil && movedFrom(node, b.Address); {
		case node == nil:
			c.expect(health == provider.Healthy && (tooFewStay || d.overMax()),
				"promise 4: %s is still in %v, though %s is deleted", b.Name, c.set.place, entry.NodeUID)
		case moved:
			c.expect(health != provider.Unhealthy,
				"promise 4: %s is still in %v, though %s has gone from there", b.Name, c.set.place, entry.NodeUID)
		case !d.mustLeave(node) || d.keptRegistered(node):
			continue
		case len(c.users) == 1 && c.users[0].registrar == r && !c.hooks.hinder(r):
			c.expect(r.Spec.MinBackends == nil || tooFewStay || d.overMax(),
				"promise 5: nothing holds %s in %v, yet it stays", b.Name, c.set.place)
		}
		c.expect(!isSynced(r), "promise 6: %s is Synced, but %s should leave %v", r.Name, b.Name, c.set.place)
	}
}

func (c setCheck) countGood(d desired) (count int) {
	for _, entry := range c.oracle.entries(d.registrar, c.set.place) {
		b := c.set.backends[entry.Address]
		if node := d.node(entry.NodeUID); (node == nil || d.mustLeave(node)) && !d.isAmong(c.users) {
			continue // a registrar that is locked out takes on no new node at that address
		}
		if b != nil && (d.keeps(b.Name, entry.NodeUID) || slices.Contains(d.wantedPods(), b.Name)) && isGood(c.balancers[c.set.balancer].look(b)) {
			count++
		}
	}
	return count
}

// checkNothingIsLeftDraining holds whatever became of the registrar that set the flag.
func (w *world) checkNothingIsLeftDraining(set *backendSet) {
	for _, b := range sorted(set.backends) {
		requested := slices.ContainsFunc(sorted(w.nodes.objects), func(node *corev1.Node) bool {
			return w.truth().keptRegistered(node) && len(w.oracle.ownersOf(set.place, b.Name)) > 0
		})
		w.expect(!b.Drain || b.tampered || requested, "promise 5: %s is left draining in %v", b.Name, set.place)
	}
}

func isSynced(r *v1alpha1.LBRegistrar) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.SyncedCondition)
}

func (w *world) checkStatus(r *v1alpha1.LBRegistrar) {
	var registered int32
	troubled, ready := false, meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ReadyCondition)
	for _, set := range w.sets() {
		d := w.truth().desiredBy(r, set.place)
		w.expect(!d.unknown || !ready, "promise 1: %s is Ready without its Service", r.Name)
		troubled = troubled || d.unknown || w.keepsPods(d, set)
		for address := range set.backends {
			if entry := w.oracle.entryFor(r, set.place, address); entry != nil {
				registered++
				troubled = troubled || entry.Held != ""
			}
		}
	}
	counts := cmp.Or(r.Status.Backends, &v1alpha1.BackendCounts{})
	w.expect(counts.Registered == registered,
		"promise 6: %s reports %d backends, and has %d", r.Name, counts.Registered, registered)
	w.expect(r.Status.ObservedGeneration == r.Generation, "promise 6: the status of %s is of an old generation", r.Name)
	if !troubled && len(w.registrars.objects) == 1 {
		w.expect(ready && isSynced(r),
			"promise 6: nothing is wrong, but %s is not Ready and Synced: %v", r.Name, r.Status.Conditions)
	}
}
