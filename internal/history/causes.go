package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// Cause is the change in the cluster that a change at the balancer answers.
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
	if e.IsAboutNode() || e.IsAboutRegistrar() || e.Type == event.ServiceChanged {
		c.recent.Add(e.ID, e)
	}
}

func (c Causes) find(id string) (Entry, bool) {
	known, _ := c.recent.Get(id)
	e, ok := known.(Entry)
	return e, ok
}

// Of returns a change's cause, or nil if nothing in the cluster set it off.
func (c Causes) Of(change event.Change) (*Cause, error) {
	if change.Cause == "" {
		return nil, nil
	}
	e, found := c.find(change.Cause)
	if !found {
		at, _ := event.TimeOf(change.Cause)
		return &Cause{ID: change.Cause, Time: at, Text: "the event " + change.Cause + ", which is not in this log"}, nil
	}
	e, err := c.carrier(e, change)
	if err != nil {
		return nil, err
	}
	kind, _, _ := strings.Cut(e.ShortType(), ".")
	if e.IsAboutNode() {
		kind = "node"
	}
	text, err := Describe(e, "")
	return &Cause{ID: e.ID, Time: e.Time, Type: e.Type, Subject: e.Subject, Text: kind + " " + e.Subject + ": " + text}, err
}

// carrier looks back from a node's last event, which is all that the planner
// knows of, for the one that set the rule off. Failing that, the last will do.
func (c Causes) carrier(last Entry, change event.Change) (Entry, error) {
	const depth = 256
	e, found := last, true
	for i := 0; i < depth && found && e.IsAboutNode(); i++ {
		node, err := DataOf[event.NodeChange](e)
		if err != nil || node.Before == nil || node.After == nil || setsOff(change, node.Before, node.After) {
			return e, err
		}
		e, found = c.find(node.Before.Cause)
	}
	return last, nil
}

func setsOff(change event.Change, a, b *event.Node) bool {
	switch change.Reason {
	case v1alpha1.ReasonTainted:
		return slices.ContainsFunc(b.Taints, func(taint string) bool {
			return !slices.Contains(a.Taints, taint) && slices.Contains(strings.Fields(strings.ReplaceAll(change.Message, ";", " ")), taint)
		})
	case v1alpha1.ReasonNodeDeleting:
		return !a.Deleting && b.Deleting
	case v1alpha1.ReasonExcluded:
		return !a.Excluded && b.Excluded
	case v1alpha1.ReasonCordoned:
		return !a.Cordoned && b.Cordoned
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
		return liftsObstacle(a, b)
	default:
		return true
	}
}

func liftsObstacle(a, b *event.Node) bool {
	return !a.Ready && b.Ready || a.Cordoned && !b.Cordoned || a.Excluded && !b.Excluded || a.Drain != nil && b.Drain == nil ||
		loses(a.Taints, b.Taints) || loses(b.Endpoints, a.Endpoints) || !maps.Equal(a.Labels, b.Labels) ||
		!slices.Equal(a.Addresses, b.Addresses) || !slices.Equal(readings(a), readings(b))
}

func loses(before, after []string) bool {
	return slices.ContainsFunc(before, func(member string) bool { return !slices.Contains(after, member) })
}
