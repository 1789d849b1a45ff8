// Package snapshot is the one view of the cluster that plans are made from.
package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/event"
)

// MaxAge is how long a snapshot is trusted after its informers were last known current.
const MaxAge = 2 * time.Minute

// maxClockSkew is how far the bridge's clock may be ahead of a function's.
const maxClockSkew = time.Minute

// ErrUnknown means that there is no snapshot to trust. It never means "no nodes".
var ErrUnknown = errors.New("the state of the cluster is unknown")

// Snapshot is shared between goroutines, and so is never changed.
type Snapshot struct {
	Head
	// Nodes is every node of the cluster, sorted by name.
	Nodes []*event.Node
	// Pods has those of the Services in Scope.Pods, and those that a ledger lists. It is sorted by name.
	Pods []*event.Pod
	// Shards are the same nodes and pods as they were stored, in a snapshot that was read back.
	Shards []Shard
}

// Head is the part of a snapshot that does not grow with the number of nodes.
type Head struct {
	// Cluster is the UID of the namespace kube-system.
	Cluster types.UID `json:"cluster"`
	// CurrentAt is when every informer was last known to be current.
	CurrentAt time.Time `json:"currentAt"`
	Scope     Scope     `json:"scope,omitzero"`
	// Blind lists the probes whose pods cannot be seen right now.
	Blind      []string          `json:"blind,omitempty"`
	Services   []event.Service   `json:"services,omitempty"`
	Registrars []event.Registrar `json:"registrars,omitempty"`
	// Naming gives, for each balancer, the registrars whose spec names it.
	Naming map[string][]string `json:"naming,omitempty"`
	// Departed gives the id of the event that reported the end of a node or a pod,
	// for as long as a ledger lists it.
	Departed map[types.UID]string `json:"departed,omitempty"`
}

// Fresh returns an [ErrUnknown] if the snapshot is too old to act on, or if its age cannot be known.
func (h *Head) Fresh(now time.Time) error {
	at := func() string { return h.CurrentAt.UTC().Format(time.RFC3339) }
	switch {
	case now.Sub(h.CurrentAt) > MaxAge:
		return fmt.Errorf("%w: the bridge last heard from the API server at %s", ErrUnknown, at())
	case h.InFuture(now):
		return fmt.Errorf("%w: the snapshot is dated %s, in the future: synchronize the clocks", ErrUnknown, at())
	}
	return nil
}

// InFuture reports whether the snapshot was written by a clock that is too far ahead.
func (h *Head) InFuture(now time.Time) bool { return h.CurrentAt.Sub(now) > maxClockSkew }

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *event.Node {
	byName := func(n *event.Node, name string) int { return strings.Compare(n.Name, name) }
	i, found := slices.BinarySearchFunc(s.Nodes, name, byName)
	if !found {
		return nil
	}
	return s.Nodes[i]
}

// Machine returns the node of that name if it still has that UID, or nil.
func (s *Snapshot) Machine(name string, uid types.UID) *event.Node {
	if node := s.Node(name); node != nil && node.UID == uid {
		return node
	}
	return nil
}

// Pod returns the pod of that name if it still has that UID, or nil. That alone does not prove [Head.PodIsGone].
func (s *Snapshot) Pod(name string, uid types.UID) *event.Pod {
	byName := func(p *event.Pod, name string) int { return strings.Compare(p.Name, name) }
	if i, found := slices.BinarySearchFunc(s.Pods, name, byName); found && s.Pods[i].UID == uid {
		return s.Pods[i]
	}
	return nil
}

// PodIsGone reports whether a pod that a ledger lists is known to be deleted, or to have finished.
func (h *Head) PodIsGone(uid types.UID) bool { return h.Departed[uid] != "" }

// Service returns a Service that is in scope, or nil.
func (h *Head) Service(namespace, name string) *event.Service {
	for i, service := range h.Services {
		if service.Namespace == namespace && service.Name == name {
			return &h.Services[i]
		}
	}
	return nil
}

// Registrar returns the registrar of that name, or nil.
func (h *Head) Registrar(name string) *event.Registrar {
	for i, registrar := range h.Registrars {
		if registrar.Name == name {
			return &h.Registrars[i]
		}
	}
	return nil
}

// SortNodes puts nodes in the order that a Snapshot needs.
func SortNodes(nodes []*event.Node) {
	slices.SortFunc(nodes, func(a, b *event.Node) int { return strings.Compare(a.Name, b.Name) })
}

// SortPods puts pods in the order that a Snapshot needs.
func SortPods(pods []*event.Pod) {
	slices.SortFunc(pods, func(a, b *event.Pod) int { return strings.Compare(a.Name, b.Name) })
}
