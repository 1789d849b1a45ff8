package history_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const scaleDown = "ToBeDeletedByClusterAutoscaler"

// world writes histories that are too long or too large for an API server.
// The planner, the storing of inputs and NATS are real; the clock, the nodes and the set are values.
type world struct {
	*store
	t         testing.TB
	now       time.Time
	registrar *v1alpha1.LBRegistrar
	// instance is which of the registrar's balancers the world writes to.
	instance int
	nodes    map[string]*event.Node
	departed map[types.UID]string
	set      provider.Set
	// slots names each new backend for the first free slot, and not for its address.
	slots bool
	// started is when the balancer last reloaded.
	started time.Time
	flaps   history.Flaps
	unsent  []event.Event
	// oldest and born bound the numbers of the nodes that churn has left.
	oldest, born int
	decisions    int
}

func newWorld(t testing.TB, storage bus.Storage, nodes int) *world {
	w := &world{
		store: newStore(t, storage), t: t, now: time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC),
		registrar: rig.Registrar("web", ocisim.LoadBalancerID("shop"), "web", 30080),
		nodes:     map[string]*event.Node{}, departed: map[types.UID]string{}, set: provider.Set{Name: "web"},
	}
	w.registrar.Generation = 1
	for range nodes {
		w.add()
	}
	return w
}

func nodeName(number int) string { return fmt.Sprintf("worker-%d", number) }

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) changed(eventType, name string, after *event.Node) {
	id, before := event.NewID(), w.nodes[name]
	if after == nil {
		w.departed[before.UID] = id
		delete(w.nodes, name)
	} else {
		after.Cause, w.nodes[name] = id, after
	}
	w.pass(time.Millisecond)
	change := event.NodeChange{Before: before, After: after}
	w.unsent = append(w.unsent, event.New(id, "bridge", eventType, name, w.now, change))
}

func (w *world) add() {
	n := w.born
	w.born++
	w.changed(event.NodeAdded, nodeName(n), &event.Node{
		Name: nodeName(n), UID: types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", n)), Created: w.now, Ready: true,
		Zone: fmt.Sprint("AD-", n%3+1),
		Addresses: []v1alpha1.NodeAddress{
			{Type: v1alpha1.InternalIP, Address: fmt.Sprintf("10.%d.%d.%d", n/62500, n/250%250, n%250+1)},
		},
	})
}

func (w *world) edit(name string, edit func(*event.Node)) {
	node := *w.nodes[name]
	edit(&node)
	w.changed(event.NodeChanged, name, &node)
}

func (w *world) taint(name string) {
	w.edit(name, func(n *event.Node) { n.Taints = []string{scaleDown} })
}

func (w *world) flush() {
	check.NoError(w.t, w.Log(w.t.Context(), w.unsent...))
	w.unsent = nil
}

func (w *world) input() *plan.Input {
	nodes := slices.Collect(maps.Values(w.nodes))
	snapshot.SortNodes(nodes)
	var shards []snapshot.Shard
	for _, part := range (&snapshot.Snapshot{Nodes: nodes}).Split() {
		data, err := part.Encode()
		check.NoError(w.t, err)
		shards = append(shards, snapshot.Shard{Hash: snapshot.Hash(data), Nodes: part.Nodes})
	}
	head := snapshot.Head{
		Cluster: "cluster", CurrentAt: w.now, Scope: snapshot.ScopeOf(&w.registrar.Spec), Departed: w.departed,
	}
	balancer := w.registrar.Spec.BalancerIDs()[w.instance]
	in := plan.NewInput(w.now, snapshot.Join(head, shards), balancer, w.registrar, nil)
	in.Observed.Sets, in.Observed.Started = []provider.Set{w.set}, w.started
	return in
}

func (w *world) record(record v1alpha1.BalancerRecord) {
	w.registrar.Ledger = &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{record}}
}

func (w *world) storeInput(in *plan.Input) string {
	hash, parts, err := inputs.Split(in)
	check.NoError(w.t, err)
	check.NoError(w.t, w.StoreInput(w.t.Context(), w.registrar.Name, parts))
	return hash
}

// decide plans, and logs the write if there is one. The result ends it.
func (w *world) decide() (end func(*provider.Error)) {
	w.pass(20 * time.Millisecond)
	in := w.input()
	p := plan.Make(in)
	var observed []event.Event
	observed, w.flaps = history.Observe(history.Sync{
		Registrar: w.registrar.Name, Before: &in.Registrar.Record, After: &p.Record, Observed: in.Observed, Time: w.now,
	}, w.flaps)
	w.unsent = append(w.unsent, observed...)
	set := p.Next()
	if set == nil {
		w.record(p.Record)
		clear(w.departed)
		w.flush()
		return nil
	}
	w.decisions++
	record := p.Begin(set, event.NewID(), w.now)
	target := event.Target{Registrar: w.registrar.Name, Balancer: p.Record.ID, Set: set.Name}
	decision := event.Decision{Target: target, Changes: set.Changes, Input: w.storeInput(in)}
	w.unsent = append(w.unsent, history.Announce(record.Write, decision)...)
	w.flush()
	return func(failure *provider.Error) {
		w.pass(8 * time.Second)
		eventType := event.WriteConfirmed
		outcome := event.Outcome{
			Target: target, Decision: record.Write.Token, Summary: record.Write.Summary,
			RequestID: fmt.Sprint("req-", w.decisions), Failure: failure,
		}
		if failure == nil {
			ledger.Succeed(&record, 0, w.now)
			w.apply(set.Changes)
		} else {
			eventType = event.WriteFailed
			ledger.Fail(&record, failure, w.now)
		}
		w.record(record)
		w.unsent = append(w.unsent, event.New(event.NewID(), "reconcile", eventType, w.registrar.Name, w.now, outcome))
		w.flush()
	}
}

func (w *world) apply(changes []event.Change) {
	backends := slices.Clone(w.set.Backends)
	for _, change := range changes {
		if change.Before != nil {
			backends = slices.DeleteFunc(backends, func(b provider.Backend) bool { return b.Name == change.Before.Name })
		}
		if change.After != nil {
			after := *change.After
			after.Name = cmp.Or(after.Name, w.nameFor(change.Address, backends))
			backends = append(backends, after)
		}
	}
	w.set.Backends = backends
}

func (w *world) nameFor(address string, backends []provider.Backend) string {
	for slot := 1; w.slots; slot++ {
		name := fmt.Sprint("lbreg", slot)
		if !slices.ContainsFunc(backends, func(b provider.Backend) bool { return b.Name == name }) {
			return name
		}
	}
	return address
}

// sync writes until the set equals the plan.
func (w *world) sync() {
	for end := w.decide(); end != nil; end = w.decide() {
		end(nil)
	}
}

// churn replaces the oldest nodes as an autoscaler does: three writes, and three events for each node.
func (w *world) churn(nodes int) {
	for range nodes {
		w.add()
	}
	w.sync()
	w.pass(30 * time.Second)
	for i := range nodes {
		w.taint(nodeName(w.oldest + i))
	}
	w.sync()
	w.pass(time.Minute)
	w.sync()
	for range nodes {
		w.changed(event.NodeDeleted, nodeName(w.oldest), nil)
		w.oldest++
	}
	w.flush()
}
