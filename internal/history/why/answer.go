package why

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
)

// Answer is all that the log says of a node, a pod or an address at one time.
type Answer struct {
	Subject string    `json:"subject"`
	At      time.Time `json:"at"`
	// Backends are those that writes changed, the latest first.
	Backends []*Backend `json:"backends"`
	// Inferred is what no write shows.
	Inferred []Inference `json:"inferred,omitempty"`
	// Health has the latest changes of each backend's health, and Reloads the latest reloads of its balancer.
	Health  []HealthChange `json:"health,omitempty"`
	Reloads []event.Reload `json:"reloads,omitempty"`
	// Names has the balancer's own names of the backends. If the subject is one, it also has its former holders.
	Names []Naming `json:"names,omitempty"`
	// Deleted has the time at which each of the answer's registrars was deleted, if it was. Their backends come last.
	Deleted map[string]time.Time `json:"deletedRegistrars,omitempty"`
	// Holds are the latest steps of evictions and deletions that waited on the node.
	Holds []Note `json:"holds,omitempty"`
	// Unanswered are the node's or the pod's latest events, if no write has come after them.
	Unanswered []Note `json:"unanswered,omitempty"`
	// Gaps are the first few, which say where the log starts, and the latest. MoreGaps counts those between.
	Gaps     []Note `json:"gaps,omitempty"`
	MoreGaps int    `json:"moreGaps,omitempty"`
}

// Empty reports whether the log has nothing about the subject.
func (a *Answer) Empty() bool {
	return len(a.Backends)+len(a.Inferred)+len(a.Health)+len(a.Holds)+len(a.Unanswered)+len(a.Names) == 0
}

// Targets returns the set of each backend in the answer. A set may be listed more than once.
func (a *Answer) Targets() (targets []event.Target) {
	for _, b := range a.Backends {
		targets = append(targets, b.Target)
	}
	for _, inferred := range a.Inferred {
		targets = append(targets, inferred.Target)
	}
	for _, change := range a.Health {
		targets = append(targets, change.Target)
	}
	return targets
}

// Note describes an event.
type Note struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Membership says whether a backend is in its set.
type Membership struct {
	State history.State `json:"state"`
	// LastKnown is the state before the gap that makes State unknown, if the log has one.
	LastKnown history.State `json:"lastKnown,omitempty"`
}

// Backend is one address in one set, and the writes that led to its state.
type Backend struct {
	event.Target
	Address string `json:"address"`
	Node    string `json:"node,omitempty"`
	// Pod is namespace/name, if the backend is a pod's. Node is then where the pod ran.
	Pod    string    `json:"pod,omitempty"`
	PodUID types.UID `json:"podUID,omitempty"`
	Membership
	// Since is zero if the log does not show when the state began, or has a gap since then.
	Since time.Time `json:"since,omitzero"`
	Steps []*Step   `json:"steps"`
	// Read is set if the state comes from a later read of the balancer, and not from the steps.
	Read time.Time `json:"read,omitzero"`
	// Next is the first change after the time that was asked about.
	Next *Step `json:"next,omitempty"`

	// seen is when the balancer was last read for the backend.
	seen time.Time
}

// Step is one write's change to a backend.
type Step struct {
	Cause    *history.Cause `json:"cause,omitempty"`
	Decision string         `json:"decision"`
	Decided  time.Time      `json:"decided"`
	Change   event.Change   `json:"change"`
	// Outcome is nil if the log has none.
	Outcome *event.Outcome `json:"outcome,omitempty"`
	Ended   time.Time      `json:"ended,omitzero"`
	// Repeats counts earlier tries that failed in the same way.
	Repeats int `json:"repeats,omitempty"`
}

func (s *Step) confirmed() bool { return s.Outcome != nil && s.Outcome.Failure == nil }
func (s *Step) failed() bool    { return s.Outcome != nil && s.Outcome.Failure != nil }

// HealthChange is a change of one backend's health.
type HealthChange struct {
	Time time.Time `json:"time"`
	event.Target
	event.HealthChange
}
