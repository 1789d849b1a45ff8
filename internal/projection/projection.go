// Package projection boils Kubernetes objects down to the snapshot, and says
// what changed in it as events.
package projection

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Source is the component that the events come from.
const Source = "bridge"

// Projector keeps a snapshot up to date. It is for one goroutine.
type Projector struct {
	last *snapshot.Snapshot
	// endpoints is nil until the first step.
	endpoints map[string][]string
}

// New returns a projector that carries on from an earlier snapshot, if there is
// one of this cluster, so that what changed in between comes out as events.
func New(cluster types.UID, earlier *snapshot.Snapshot) *Projector {
	if earlier == nil || earlier.Cluster != cluster {
		earlier = &snapshot.Snapshot{Head: snapshot.Head{Cluster: cluster}}
	}
	return &Projector{last: earlier}
}

// Snapshot returns the latest view.
func (p *Projector) Snapshot(currentAt time.Time) *snapshot.Snapshot {
	s := *p.last
	s.CurrentAt = currentAt
	return &s
}

// View is all that the bridge knows of the cluster after a step.
type View struct {
	Cluster    *snapshot.Snapshot
	Registrars []*v1alpha1.LBRegistrar
	Caches     Caches
}

// Dirty is where the caches may have changed. Registrars, Services and pods are always looked at.
type Dirty struct {
	Nodes     sets.Set[string]
	Endpoints bool
	// DeletedPods has the pods that left a cache of backends while they were being deleted.
	DeletedPods sets.Set[types.UID]
}

// Delta is what one step changed.
type Delta struct {
	Events []Unsent
	// Causes is how many of the first events may lead to a decision. The rest add nodes that concern no registrar.
	Causes     int
	Nodes      []NodeDelta
	Pods       []PodDelta
	Services   []event.ServiceChange
	Registrars []event.RegistrarChange
	// Rescoped means that the snapshot holds other facts than before.
	Rescoped bool
}

// Unsent makes an event when it is to be sent. A first start has thousands, which would take a lot of memory at once.
type Unsent func() event.Event

func announce[T any](s *step, id, eventType, subject string, data T) {
	now := s.now
	s.Events = append(s.Events, func() event.Event { return event.New(id, Source, eventType, subject, now, data) })
}

// NodeDelta is a change of one node, and the id of its event.
type NodeDelta struct {
	event.NodeChange
	Name, Cause string
}

// Changed reports whether the snapshot needs storing.
func (d *Delta) Changed() bool { return len(d.Events) > 0 || d.Rescoped }

// step is one advance in the making.
type step struct {
	Delta
	now        time.Time
	caches     Caches
	last, next *snapshot.Snapshot
	probes     []probe
	endpoints  map[string][]string
	departed   map[types.UID]string
	// comparable is the scope in which the two snapshots can be compared.
	comparable snapshot.Scope
}

// Advance brings the snapshot up to the caches. Registrars must be sorted by name.
func (p *Projector) Advance(now time.Time, caches Caches, registrars []*v1alpha1.LBRegistrar, dirty Dirty) Delta {
	services, scope := readServices(scopeOf(registrars), caches)
	s := &step{
		now: now.UTC(), caches: caches, last: p.last, probes: probesOf(registrars), endpoints: p.endpoints,
		next:     &snapshot.Snapshot{Head: snapshot.Head{Cluster: p.last.Cluster, Scope: scope}},
		departed: map[types.UID]string{},
	}
	maps.Copy(s.departed, p.last.Departed)
	for _, probe := range s.probes {
		if probe.blind(caches) {
			s.next.Blind = append(s.next.Blind, probe.key)
		}
	}
	s.comparable = s.last.Scope.Intersect(s.next.Scope)
	s.Rescoped = p.endpoints == nil || !reflect.DeepEqual(s.last.Scope, s.next.Scope) ||
		!slices.Equal(s.last.Blind, s.next.Blind)

	names := dirty.Nodes.Clone()
	if s.Rescoped || dirty.Endpoints {
		s.endpoints = endpointsByNode(caches, s.next.Scope.Endpoints)
		for _, node := range s.last.Nodes {
			if s.Rescoped || !slices.Equal(node.Endpoints, s.endpoints[node.Name]) {
				names.Insert(node.Name)
			}
		}
	}
	if s.Rescoped {
		names.Insert(caches.Nodes.ListKeys()...)
	}

	// Of events in one step the registrar's is the latest, and so the cause of what it brings about.
	s.projectNodes(sets.List(names))
	s.projectServices(services)
	s.projectPods(registrars, dirty.DeletedPods)
	s.projectRegistrars(registrars)
	s.keepDeparted(registrars)
	s.putCausesFirst(registrars)
	p.last, p.endpoints = s.next, s.endpoints
	return s.Delta
}

// projectNodes merges the named nodes, which are sorted, into the rest.
func (s *step) projectNodes(names []string) {
	rest := s.last.Nodes
	if len(names) == 0 {
		s.next.Nodes = rest
		return
	}
	s.next.Nodes = make([]*event.Node, 0, len(rest)+1)
	for _, name := range names {
		for len(rest) > 0 && rest[0].Name < name {
			s.next.Nodes, rest = append(s.next.Nodes, rest[0]), rest[1:]
		}
		var before *event.Node
		if len(rest) > 0 && rest[0].Name == name {
			before, rest = rest[0], rest[1:]
		}
		if after := s.projectOne(name, before); after != nil {
			s.next.Nodes = append(s.next.Nodes, after)
		}
	}
	s.next.Nodes = append(s.next.Nodes, rest...)
}

// projectOne returns before itself if nothing that we use has changed.
func (s *step) projectOne(name string, before *event.Node) *event.Node {
	node := Get[Node](s.caches.Nodes, name)
	if before != nil && (node == nil || node.UID != before.UID) {
		s.departed[before.UID] = s.nodeChanged(event.NodeDeleted, name, before, nil)
		before = nil
	}
	if node == nil {
		return nil
	}

	after := projectNode(node, s.next.Scope)
	after.Endpoints, after.Holds = s.endpoints[name], holdsOf(s.caches, after)
	addRequests(after, before, Get[v1alpha1.NodeClean](s.caches.NodeCleans, name), s.now)
	for _, probe := range s.probes {
		probe.addReading(after, before, node, s.caches, s.now)
	}
	if before == nil {
		s.nodeChanged(event.NodeAdded, name, nil, after)
		return after
	}
	if changeType(before, after) == "" {
		return before
	}
	// A fact that has only come into scope is not news about the node.
	after.Cause = before.Cause
	if eventType := changeType(within(before, s.comparable), within(after, s.comparable)); eventType != "" {
		s.nodeChanged(eventType, name, before, after)
	}
	return after
}

func (s *step) nodeChanged(eventType, name string, before, after *event.Node) (id string) {
	id = event.NewID()
	if after != nil {
		after.Cause = id
	}
	change := event.NodeChange{Before: before, After: after}
	s.Nodes = append(s.Nodes, NodeDelta{NodeChange: change, Name: name, Cause: id})
	announce(s, id, eventType, name, change)
	return id
}
