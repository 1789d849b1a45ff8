package model

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

// oracle checks the promises as a history unfolds. No controller can act on what
// it has not been told, so a write is judged by what its worker had read.
type oracle struct {
	*world
	pasts map[types.UID]*past
	// flagged has the backends that lbreg has ever set draining.
	flagged sets.Set[slot]
	// refusals means that a write has been refused, and Ready stays True with a refused node.
	refusals bool
}

type slot struct {
	place
	address string
}

// past is what is known of one registrar, even after it has gone.
type past struct {
	latest *v1alpha1.LBRegistrar
	// wanted has all that it can have added or adopted.
	wanted sets.Set[slot]
	// named has every set that it has named, and retained those that it has since left as they were.
	named, retained sets.Set[place]
	// confirmed has each generation whose backends a read has shown in a set.
	confirmed map[place]sets.Set[int64]
}

// reading is what one read of a balancer showed.
type reading struct {
	began time.Time
	busy  bool
	sets  map[place]map[string]backend
	// live has the nodes that really existed.
	live sets.Set[types.UID]
}

func newOracle(w *world) *oracle {
	return &oracle{world: w, pasts: map[types.UID]*past{}, flagged: sets.New[slot]()}
}

func (o *oracle) noteRead(name string, read *reading) {
	r := o.worker.registrars[name]
	o.worker.reads[name], read.live = read, sets.New[types.UID]()
	for _, node := range o.nodes.objects {
		read.live.Insert(node.UID)
	}
	past := o.pasts[r.UID]
	for p, seen := range read.sets {
		complete := true
		for address, needed := range o.worker.cluster.wishOf(r, p).backends() {
			past.wanted.Insert(slot{p, address})
			_, present := seen[address]
			complete = complete && (present || !needed)
		}
		if complete || o.refusals {
			past.confirmed[p] = past.confirmed[p].Union(sets.New(r.Generation))
		}
	}
}

// checkWrite returns whose write it is, and the node that it gives for each backend.
func (o *oracle) checkWrite(name string, p place, write provider.Write) (types.UID, map[string]types.UID) {
	r, read, nodes := o.worker.registrars[name], o.worker.reads[name], map[string]types.UID{}
	decision, logged := o.worker.decisions[write.Token]
	for _, change := range decision.Changes {
		nodes[change.Address] = change.NodeUID
		o.tell("%s sends to %v: %s", r.UID, p, change)
	}
	o.expect(logged, "promise 7: a write is not in the log")
	o.expect(read.began.Sub(o.worker.cluster.currentAt) <= staleAfter, "promise 1: a write rests on a stale snapshot")
	o.expect(!read.busy, "promise 6: a write rests on a read of a busy balancer")
	o.expect(len(write.Add)+len(write.Update)+len(write.Remove) > 0, "promise 6: an empty write")

	j := judgement{oracle: o, wish: o.worker.cluster.wishOf(r, p), place: p, write: write, seen: read.sets[p], nodeOf: nodes}
	for _, added := range write.Add {
		address := addressOf(added)
		_, present := j.seen[address]
		o.expect(!present, "promise 6: %s is added, but was there", address)
		o.expect(j.wants(address), "promise 2: %s is added, but is not wanted", address)
		o.expect(read.live.Has(nodes[address]), "promise 4: %s is added for a node that had been deleted", address)
	}
	for _, updated := range write.Update {
		j.checkUpdate(updated)
	}
	for _, removed := range write.Remove {
		j.checkOwned(removed.Name)
		j.checkLeaving(j.seen[removed.Name], true)
	}
	return r.UID, nodes
}

// judgement is the check of one write.
type judgement struct {
	*oracle
	wish
	place  place
	write  provider.Write
	seen   map[string]backend
	nodeOf map[string]types.UID
}

func (j judgement) owns(address string) bool {
	return j.pasts[j.registrar.UID].wanted.Has(slot{j.place, address})
}

func (j judgement) checkOwned(address string) {
	j.expect(j.owns(address) || j.exclusive(), "promise 2: %s is changed, but is not ours", address)
}

func (j judgement) checkUpdate(after provider.Backend) {
	before, at := j.seen[after.Name], slot{j.place, after.Name}
	j.expect(before.Drain != after.Drain || before.Weight != after.Weight, "promise 6: an update of %s changes nothing", after.Name)
	j.expect(before.Weight == after.Weight || j.wants(after.Name), "promise 2: the weight of %s is changed, but it is not wanted", after.Name)
	switch {
	case after.Drain && !before.Drain:
		j.flagged.Insert(at)
		j.checkOwned(after.Name)
		j.checkLeaving(before, false)
	case before.Drain && !after.Drain:
		j.expect(j.flagged.Has(at), "promise 2: someone else's drain of %s is cancelled", after.Name)
	}
}

func (j judgement) checkLeaving(b backend, cut bool) {
	// The worker's own view of a sibling wins, but it cannot plead ignorance of one that the bridge had seen.
	registrars := maps.Clone(j.worker.registrars)
	for name, r := range j.view.registrars {
		if live := j.world.registrars.objects[name]; registrars[name] == nil && live != nil && live.UID == r.UID && live.Generation == r.Generation {
			registrars[name] = r
		}
	}
	for _, rival := range j.admitted(registrars, j.place) {
		j.expect(!rival.wants(b.Name), "promise 2: %s is to leave, but %s wants it", b.Name, rival.registrar.Name)
	}

	uid := j.nodeOf[b.Name]
	node := j.machine(uid)
	if uid != "" && (node == nil || ipOf(node).IsValid() && ipOf(node) != b.Address) {
		return // it leaves at once, whatever the floor
	}
	portKnown := !j.unknown || slices.Contains(j.ports, b.Port)
	dismissed := node != nil && j.dismisses(node)
	j.expect(dismissed || portKnown, "promise 1: %s is to leave while its Service is missing", b.Name)
	j.expect(dismissed || node == nil || ipOf(node).IsValid(), "promise 1: %s is to leave while its node has no address", b.Name)
	j.expect(j.named || j.registrar.Spec.DeletionPolicy == v1alpha1.Deregister, "promise 2: %s is to leave under Retain", b.Name)
	if node != nil && j.drainRequest(node) != nil && j.drainRequest(node).Force {
		return
	}
	if cut {
		j.expect(b.Drain, "promise 3: %s is cut without a drain", b.Name)
		j.expect(b.meddled || j.now.Sub(b.drained) >= j.registrar.Spec.DrainTimeout(), "promise 3: %s is cut after draining for only %v", b.Name, j.now.Sub(b.drained))
	}
	j.expect(!j.named || j.staying() >= j.floor(), "promise 3: %s is to leave, but only %d good backends stay", b.Name, j.staying())
	if node != nil && !dismissed && !b.Drain {
		for _, port := range j.ports {
			successor, present := j.seen[netip.AddrPortFrom(b.Address, port).String()]
			j.expect(present && isGood(successor), "promise 3: %s drains before its new port %d is good", b.Name, port)
		}
	}
}

func isGood(b backend) bool {
	return !b.Drain && (b.Health == provider.Healthy || b.Health == provider.Unchecked)
}

// staying counts our good backends that the write leaves serving.
func (j judgement) staying() (count int) {
	for address, b := range j.seen {
		leaves := slices.ContainsFunc(j.write.Remove, func(c provider.Backend) bool { return c.Name == address }) ||
			slices.ContainsFunc(j.write.Update, func(c provider.Backend) bool { return c.Name == address && c.Drain })
		if j.owns(address) && isGood(b) && !leaves {
			count++
		}
	}
	return count
}

func (o *oracle) registrarStored(_, r *v1alpha1.LBRegistrar) {
	if o.pasts[r.UID] == nil {
		o.pasts[r.UID] = &past{wanted: sets.New[slot](), named: sets.New[place](), retained: sets.New[place](), confirmed: map[place]sets.Set[int64]{}}
	}
	past := o.pasts[r.UID]
	past.latest = r
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ReadyCondition)
	claimsReady := ready != nil && ready.Status == "True" && ready.ObservedGeneration == r.Generation
	// A registrar that is deleted before lbreg has seen its policy has no finalizer to hold it.
	unguarded := r.DeletionTimestamp != nil && len(r.Finalizers) == 0 && o.worker == nil
	for _, set := range o.sets() {
		if p := set.place; o.truth().wishOf(r, p).named {
			past.named.Insert(p)
			o.expect(!claimsReady || past.confirmed[p].Has(r.Generation), "promise 6: %s is Ready, but no read has shown its backends in %v", r.Name, p)
		} else if past.named.Has(p) && (unguarded || r.Spec.DeletionPolicy != v1alpha1.Deregister) {
			past.retained.Insert(p)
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
	lost := record.Write != nil && record.Write.WorkID == "" && !o.now.Before(record.Write.SendBy.Time)
	for set, entry := range record.Backends() {
		if lost && entry.Pending == v1alpha1.ActionDrain {
			o.flagged.Insert(slot{place{record.ID, set}, entry.Address})
		}
	}
}

func (o *oracle) entryFor(r *v1alpha1.LBRegistrar, p place, address string) *v1alpha1.BackendRecord {
	object := o.ledgers.objects[ledger.ObjectName(r.Name, p.balancer)]
	if object == nil || object.Spec.RegistrarUID != r.UID {
		return nil
	}
	for set, entry := range object.Spec.Record.Backends() {
		if set == p.set && entry.Address == address {
			return entry
		}
	}
	return nil
}

// checkNothingIsForgotten holds at every instant, so that no crash can leak a backend.
func (o *oracle) checkNothingIsForgotten() {
	for _, set := range o.sets() {
		for _, b := range sorted(set.backends) {
			if len(b.keepers) == 0 {
				continue
			}
			var keepers []types.UID
			for _, r := range o.registrars.objects {
				if o.entryFor(r, set.place, b.Name) != nil {
					keepers = append(keepers, r.UID)
				}
			}
			excused := slices.ContainsFunc(b.keepers, func(uid types.UID) bool { return o.mayLetGo(o.pasts[uid], set.place) })
			o.expect(len(keepers) > 0 || excused, "promise 4: lbreg added %s to %v, and no ledger lists it", b.Name, set.place)
			b.keepers = keepers
		}
	}
}

// mayLetGo is true under Retain, and for a deleted registrar that may have had an heir.
func (o *oracle) mayLetGo(keeper *past, p place) bool {
	for _, other := range o.pasts {
		if keeper.latest.DeletionTimestamp != nil && other != keeper && other.named.Has(p) {
			return true
		}
	}
	return keeper.retained.Has(p)
}

// leftMidDrain allows for Retain, which lets go without a write and so leaves a drain flag as it is.
func (o *oracle) leftMidDrain(at slot) bool {
	for _, past := range o.pasts {
		if past.retained.Has(at.place) {
			return o.flagged.Has(at)
		}
	}
	return false
}

func (o *oracle) recordStored(_, record *v1alpha1.NodeClean) {
	uid := record.Spec.NodeUID
	if record.DeletionTimestamp == nil || len(record.Finalizers) > 0 || o.truth().machine(uid) != nil {
		return
	}
	for _, set := range o.sets() {
		for _, b := range set.backends {
			for _, r := range o.registrars.objects {
				entry := o.entryFor(r, set.place, b.Name)
				o.expect(b.node != uid || len(b.keepers) == 0 || entry == nil || entry.NodeUID != uid, "promise 4: the NodeClean of %s is released while %s is in %v", uid, b.Name, set.place)
			}
		}
	}
}
