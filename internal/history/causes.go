package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// Cause is the change in the cluster that led to a change at the balancer.
type Cause struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Type and Subject are empty if the event is not in the log.
	Type    string `json:"type,omitempty"`
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text"`
}

// Causes remembers the latest changes in the cluster, to look causes up in.
type Causes struct{ recent *lru.Cache }

// NewCauses remembers enough for every node of the largest cluster to change at once.
func NewCauses() Causes { return Causes{lru.New(1 << 15)} }

// Note remembers the entry if it can be a cause.
func (c Causes) Note(e Entry) {
	if e.IsAboutNode() || e.IsAboutPod() || e.IsAboutRegistrar() || e.Type == event.ServiceChanged {
		c.recent.Add(e.ID, e)
	}
}

func (c Causes) find(id string) (Entry, bool) {
	known, _ := c.recent.Get(id)
	e, ok := known.(Entry)
	return e, ok
}

// Of returns a change's cause, or nil if nothing in the cluster caused it.
func (c Causes) Of(change event.Change) (*Cause, error) {
	if change.Cause == "" {
		return nil, nil
	}
	e, found := c.find(change.Cause)
	if !found {
		at, _ := event.TimeOf(change.Cause)
		text := "the event " + change.Cause + ", which is not in this log"
		return &Cause{ID: change.Cause, Time: at, Text: text}, nil
	}
	e, err := c.trigger(e, change)
	if err != nil {
		return nil, err
	}
	kind, _, _ := strings.Cut(e.ShortType(), ".")
	if e.IsAboutNode() {
		kind = "node"
	}
	text, err := Describe(e, "")
	text = kind + " " + e.Subject + ": " + text
	return &Cause{ID: e.ID, Time: e.Time, Type: e.Type, Subject: e.Subject, Text: text}, err
}

// trigger searches back through a node's events for the one that triggered the change's rule.
// The planner knows only the node's last event, which is the answer if no other is found.
func (c Causes) trigger(last Entry, change event.Change) (Entry, error) {
	const depth = 256
	e, found := last, true
	for i := 0; i < depth && found && e.IsAboutNode(); i++ {
		node, err := DataOf[event.NodeChange](e)
		if err != nil || node.Before == nil || node.After == nil || triggers(change, node.Before, node.After) {
			return e, err
		}
		e, found = c.find(node.Before.Cause)
	}
	return last, nil
}

func triggers(change event.Change, a, b *event.Node) bool {
	switch change.Reason {
	case v1alpha1.ReasonTainted:
		if change.Taint == "" {
			return loses(b.Taints, a.Taints) // older logs do not name the taint
		}
		return !slices.Contains(a.Taints, change.Taint) && slices.Contains(b.Taints, change.Taint)
	case v1alpha1.ReasonNodeDeleting:
		return !a.Deleting && b.Deleting
	case v1alpha1.ReasonShuttingDown:
		return !a.ShuttingDown && b.ShuttingDown
	case v1alpha1.ReasonExcluded:
		return !a.Excluded && b.Excluded
	case v1alpha1.ReasonCordoned:
		return !a.Cordoned && b.Cordoned
	case v1alpha1.ReasonEvicting:
		return !a.Evicting() && b.Evicting()
	case v1alpha1.ReasonPodLeaving:
		return loses(drainsFor(b), drainsFor(a))
	case v1alpha1.ReasonNodeNotReady:
		return a.Ready && !b.Ready
	case v1alpha1.ReasonDrainRequested:
		return a.Drain == nil && b.Drain != nil
	case v1alpha1.ReasonNotSelected:
		return !maps.Equal(a.Labels, b.Labels)
	case v1alpha1.ReasonNoEndpoint:
		return loses(a.Endpoints, b.Endpoints)
	case v1alpha1.ReasonGateFailed:
		return !slices.Equal(readings(a), readings(b))
	case v1alpha1.ReasonAddressChanged:
		return !slices.Equal(a.Addresses, b.Addresses)
	case v1alpha1.ReasonInstanceChanged:
		return a.InstanceID != b.InstanceID
	case v1alpha1.ReasonNodeJoined, v1alpha1.ReasonDrainCancelled:
		return mayAdmit(a, b)
	default:
		return true
	}
}

// mayAdmit reports whether a node's change from a to b could let it join a set.
func mayAdmit(a, b *event.Node) bool {
	recovered := !a.Ready && b.Ready || a.NetworkUnavailable && !b.NetworkUnavailable ||
		a.ShuttingDown && !b.ShuttingDown || loses(b.Endpoints, a.Endpoints)
	allowed := a.Cordoned && !b.Cordoned || a.Excluded && !b.Excluded || a.Drain != nil && b.Drain == nil ||
		loses(drainsFor(a), drainsFor(b))
	edited := !maps.Equal(a.Labels, b.Labels) || !slices.Equal(a.Addresses, b.Addresses)
	return recovered || allowed || edited || loses(a.Taints, b.Taints) || !slices.Equal(readings(a), readings(b))
}

func loses(before, after []string) bool {
	return !sets.New(after...).HasAll(before...)
}
