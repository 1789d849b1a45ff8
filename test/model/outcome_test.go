package model

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// finish stops the faults, and checks where things come to rest.
func (w *world) finish() {
	w.tell("the faults stop")
	w.traps = nil
	for _, b := range w.balancers {
		b.faults = nil
	}
	w.settle()
	if w.needsResync {
		w.resync()
	}
	w.checkOutcome()
	if len(w.oracle.pasts) > 1 {
		// A ledger wakes no sibling, so one's count of strangers may be a resync behind.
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
	w.expect(w.run(time.Hour), "promise 5: it has not come to rest in an hour")
	w.stopIfBroken()
}

func (w *world) checkOutcome() {
	for _, set := range w.sets() {
		wishes := w.truth().admitted(w.registrars.objects, set.place)
		w.checkFilled(set, wishes)
		w.checkEmptied(set, wishes)
	}
	for _, r := range sorted(w.registrars.objects) {
		w.expect(r.DeletionTimestamp == nil, "promise 5: the deletion of %s is stuck", r.Name)
		w.checkStatus(r)
	}
	for _, record := range sorted(w.records.objects) {
		w.expect(w.truth().machine(record.Spec.NodeUID) != nil, "promise 4: the NodeClean of the deleted %s is not released", record.Spec.NodeUID)
	}
	for _, object := range sorted(w.ledgers.objects) {
		r := w.registrars.objects[object.Spec.Registrar]
		w.expect(r != nil && r.UID == object.Spec.RegistrarUID, "the ledger of the deleted %s is left", object.Spec.RegistrarUID)
	}
	for _, node := range sorted(w.nodes.objects) {
		w.expect(w.records.objects[node.Name] != nil, "promise 5: %s has no NodeClean", node.Name)
	}
	w.stopIfBroken()
}

func (w *world) checkFilled(set *backendSet, wishes []wish) {
	for i, wish := range wishes {
		for address, needed := range wish.backends() {
			b := set.backends[address]
			w.expect(b != nil || !needed, "promise 5: %s is missing from %v", address, set.place)
			if b != nil {
				w.expect(!b.Drain || b.meddled || w.oracle.leftMidDrain(slot{set.place, address}), "promise 5: %s is wanted in %v, and left draining", address, set.place)
				w.expect(i > 0 || b.Weight == int(cmp.Or(wish.registrar.Spec.Weight, 1)), "promise 5: %s has the weight %d", address, b.Weight)
			}
		}
	}
}

// checkEmptied looks for a good reason behind each backend of ours that nobody wants.
func (w *world) checkEmptied(set *backendSet, wishes []wish) {
	for _, b := range sorted(set.backends) {
		if slices.ContainsFunc(wishes, func(w wish) bool { return w.wants(b.Name) }) {
			continue
		}
		for _, r := range sorted(w.registrars.objects) {
			entry := w.oracle.entryFor(r, set.place, b.Name)
			if entry == nil || entry.NodeUID == "" {
				continue
			}
			node := w.truth().machine(entry.NodeUID)
			if node == nil || ipOf(node).IsValid() && ipOf(node) != b.Address {
				w.expect(false, "promise 4: %s is still in %v, though %s has gone from there", b.Name, set.place, entry.NodeUID)
				continue
			}
			wish, request := w.truth().wishOf(r, set.place), w.truth().drainRequest(node)
			if !wish.dismisses(node) || request != nil && request.KeepRegistered {
				continue
			}
			w.expect(!meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.SyncedCondition), "promise 6: %s is Synced, but %s should leave %v", r.Name, b.Name, set.place)
			alone := len(wishes) == 1 && wishes[0].registrar == r
			w.expect(!alone || r.Spec.MinBackends == nil || w.countGood(set, wish) < wish.floor(), "promise 5: nothing holds %s in %v, yet it stays", b.Name, set.place)
		}
	}
}

func (w *world) countGood(set *backendSet, wish wish) (count int) {
	for address, b := range set.backends {
		if wish.wants(address) && isGood(w.balancers[set.balancer].look(b)) {
			count++
		}
	}
	return count
}

func (w *world) checkStatus(r *v1alpha1.LBRegistrar) {
	var registered int32
	troubled := false
	for _, set := range w.sets() {
		wish := w.truth().wishOf(r, set.place)
		w.expect(!wish.unknown || !meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ReadyCondition), "promise 1: %s is Ready without its Service", r.Name)
		troubled = troubled || wish.unknown
		for address := range set.backends {
			if entry := w.oracle.entryFor(r, set.place, address); entry != nil {
				registered++
				troubled = troubled || entry.Held != ""
			}
		}
	}
	counts := cmp.Or(r.Status.Backends, &v1alpha1.BackendCounts{})
	w.expect(counts.Registered == registered, "promise 6: %s reports %d backends, and has %d", r.Name, counts.Registered, registered)
	w.expect(r.Status.ObservedGeneration == r.Generation, "promise 6: the status of %s is of an old generation", r.Name)
	if !troubled && len(w.registrars.objects) == 1 {
		for _, condition := range []string{v1alpha1.ReadyCondition, v1alpha1.SyncedCondition} {
			w.expect(meta.IsStatusConditionTrue(r.Status.Conditions, condition), "promise 6: nothing is wrong, but %s is not %s: %v", r.Name, condition, r.Status.Conditions)
		}
	}
}
