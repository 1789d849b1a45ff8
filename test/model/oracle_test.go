package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// oracle checks the promises as a history unfolds. No controller can act on what
// it has not been told, so a write is checked against what its worker had read.
type oracle struct {
	*world
	pasts map[types.UID]*past
	// flagged has the backends that lbreg has ever set draining.
	flagged sets.Set[slot]
	// refusals means that a write has been refused. Ready stays True with a refused node.
	refusals bool
	writes   int
}

// slot is one address in one set.
type slot struct {
	place
	address string
}

// past is what is known of one registrar, even after it has gone.
type past struct {
	latest *v1alpha1.LBRegistrar
	// mayOwn has all that it can have added or adopted.
	mayOwn sets.Set[slot]
	// named has every set that it has named, left those that it stopped naming, and retained those that it
	// left as they were.
	named, left, retained sets.Set[place]
	// confirmed has each generation whose backends a read has shown in a set.
	confirmed map[place]sets.Set[int64]
}

// reading is what one read of a balancer showed.
type reading struct {
	began time.Time
	busy  bool
	sets  map[place]map[string]backend
	// live has the nodes and pods that really existed, and members those that were or had been in each set.
	live    sets.Set[types.UID]
	members map[place]sets.Set[types.UID]
	// recorded has the backends that the registrar's ledger listed.
	recorded sets.Set[slot]
}

func newOracle(w *world) *oracle {
	return &oracle{world: w, pasts: map[types.UID]*past{}, flagged: sets.New[slot]()}
}

func (o *oracle) noteRead(name string, read *reading) {
	r := o.worker.registrars[name]
	o.worker.reads[name] = read
	read.live, read.recorded, read.members = sets.New[types.UID](), sets.New[slot](), map[place]sets.Set[types.UID]{}
	for _, node := range o.nodes.objects {
		read.live.Insert(node.UID)
	}
	for _, pod := range o.pods.objects {
		if isRunning(pod) {
			read.live.Insert(pod.UID)
		}
	}
	past := o.pasts[r.UID]
	for p, seen := range read.sets {
		o.noteMembers(r, p, read)
		d := o.worker.cluster.desiredBy(r, p)
		for _, address := range slices.Concat(d.withFallback(seen).allowed(), d.podAddresses(d.withFallback(seen).selectsPod)) {
			past.mayOwn.Insert(slot{p, address})
		}
		// A selected node's backend is adopted even if the node must drain.
		for _, address := range d.withFallback(seen).addresses(d.selects) {
			if _, present := seen[address]; present {
				past.mayOwn.Insert(slot{p, address})
			}
		}
		missing := slices.ContainsFunc(d.needed(), func(address string) bool { return seen[address].Name == "" })
		if missing = missing || d.lacksAPod(seen); !missing || o.refusals || d.overMax() || o.SetLimit > 0 || d.waitsToStabilize() {
			past.confirmed[p] = past.confirmed[p].Union(sets.New(r.Generation))
		}
	}
}

func (o *oracle) noteMembers(r *v1alpha1.LBRegistrar, p place, read *reading) {
	members := sets.New[types.UID]()
	for _, node := range o.worker.cluster.nodes {
		for _, b := range read.sets[p] {
			if b.Address == ipOf(node) {
				members.Insert(node.UID)
			}
		}
	}
	for _, entry := range o.entries(r, p) {
		if _, present := read.sets[p][entry.Address]; present || entry.Since != nil {
			members.Insert(entry.NodeUID)
		}
		read.recorded.Insert(slot{p, entry.Address})
	}
	read.members[p] = members
}

func (o *oracle) registrarStored(_, r *v1alpha1.LBRegistrar) {
	if o.pasts[r.UID] == nil {
		o.pasts[r.UID] = &past{
			mayOwn: sets.New[slot](), confirmed: map[place]sets.Set[int64]{},
			named: sets.New[place](), left: sets.New[place](), retained: sets.New[place](),
		}
	}
	past := o.pasts[r.UID]
	past.latest = r
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ReadyCondition)
	claimsReady := ready != nil && ready.Status == "True" && ready.ObservedGeneration == r.Generation
	// A registrar that is deleted before lbreg has seen its policy has no finalizer to hold it.
	unguarded := r.DeletionTimestamp != nil && len(r.Finalizers) == 0 && o.worker == nil
	for _, set := range o.sets() {
		if p := set.place; o.truth().desiredBy(r, p).named {
			past.named.Insert(p)
			o.expect(!claimsReady || past.confirmed[p].Has(r.Generation),
				"promise 6: %s is Ready, but no read has shown its backends in %v", r.Name, p)
		} else if past.named.Has(p) {
			past.left.Insert(p)
			if unguarded || r.Spec.DeletionPolicy != v1alpha1.Deregister {
				past.retained.Insert(p)
			}
		}
	}
	o.checkNothingIsForgotten()
}

func (o *oracle) ledgerStored(before, _ *v1alpha1.LBLedger) {
	if before != nil {
		o.noteLostDrains(&before.Spec.Record)
	}
	o.checkNothingIsForgotten()
}

// noteLostDrains counts a drain as sent if its worker recorded it and was never
// heard from again. Nothing that comes later can tell whether it was.
func (o *oracle) noteLostDrains(record *v1alpha1.BalancerRecord) {
	write := record.Write
	if write == nil || write.WorkID != "" {
		return
	}
	lost := !o.clock().Before(write.SendBy.Time) || write.Started.After(o.clock())
	for set, entry := range record.Backends() {
		if lost && entry.Pending == v1alpha1.ActionDrain {
			o.flagged.Insert(slot{place{record.ID, set}, entry.Address})
		}
	}
}

// entries returns what the registrar's stored ledger lists in a set.
func (o *oracle) entries(r *v1alpha1.LBRegistrar, p place) []v1alpha1.BackendRecord {
	return o.setRecord(r, p).Backends
}

func (o *oracle) setRecord(r *v1alpha1.LBRegistrar, p place) v1alpha1.SetRecord {
	for _, object := range o.ledgers.objects {
		if object.Spec.RegistrarUID != r.UID || object.Spec.Record.ID != p.balancer {
			continue
		}
		for _, set := range object.Spec.Record.Sets {
			if set.Name == p.set {
				return set
			}
		}
	}
	return v1alpha1.SetRecord{}
}

func (o *oracle) entryFor(r *v1alpha1.LBRegistrar, p place, address string) *v1alpha1.BackendRecord {
	entries := o.entries(r, p)
	if i := slices.IndexFunc(entries, func(e v1alpha1.BackendRecord) bool { return e.Address == address }); i >= 0 {
		return &entries[i]
	}
	return nil
}

// ownersOf returns the registrars whose ledgers list the backend.
func (o *oracle) ownersOf(p place, address string) (owners []types.UID) {
	for _, r := range sorted(o.registrars.objects) {
		if o.entryFor(r, p, address) != nil {
			owners = append(owners, r.UID)
		}
	}
	return owners
}

// lateOwnersOf returns the registrars that recorded the backend in a sync during which they were deleted under
// Retain. No other registrar can tell that from a deletion just after a hand-over.
func (o *oracle) lateOwnersOf(p place, address string) (owners []types.UID) {
	for _, object := range sorted(o.ledgers.objects) {
		past := o.pasts[object.Spec.RegistrarUID]
		r := past.latest
		gone := r.DeletionTimestamp != nil && len(r.Finalizers) == 0
		if gone && past.retained.Has(p) && o.entryFor(r, p, address) != nil {
			owners = append(owners, r.UID)
		}
	}
	return owners
}

// checkNothingIsForgotten holds at every instant, so that no crash can leak a backend.
func (o *oracle) checkNothingIsForgotten() {
	for _, set := range o.sets() {
		for _, b := range sorted(set.backends) {
			if len(b.owners) == 0 {
				continue
			}
			owners := append(o.ownersOf(set.place, b.Name), o.lateOwnersOf(set.place, b.Name)...)
			mayForget := func(uid types.UID) bool { return o.mayForget(o.pasts[uid], set.place) }
			o.expect(len(owners) > 0 || slices.ContainsFunc(b.owners, mayForget),
				"promise 4: lbreg added %s to %v, and no ledger lists it", b.Name, set.place)
			b.owners = owners
		}
	}
}

// mayForget is true under Retain, and for a deleted registrar whose backends another may have wanted.
func (o *oracle) mayForget(owner *past, p place) bool {
	for _, other := range o.pasts {
		if owner.latest.DeletionTimestamp != nil && other != owner && other.named.Has(p) {
			return true
		}
	}
	return owner.retained.Has(p)
}

func (o *oracle) recordStored(_, record *v1alpha1.NodeClean) {
	uid := record.Spec.NodeUID
	if record.DeletionTimestamp == nil || len(record.Finalizers) > 0 || o.truth().node(uid) != nil {
		return
	}
	for _, set := range o.sets() {
		for _, b := range set.backends {
			for _, r := range o.registrars.objects {
				entry := o.entryFor(r, set.place, b.Name)
				listed := b.node == uid && len(b.owners) > 0 && entry != nil && entry.NodeUID == uid
				o.expect(!listed,
					"promise 4: the NodeClean of %s is released while %s is in %v", uid, b.Name, set.place)
			}
		}
	}
}
