package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

// Plan is what one registrar should do at one balancer.
type Plan struct {
	Sets []Set
	// Record is the ledger as the read left it, before any of the changes.
	Record v1alpha1.BalancerRecord
	// RecheckIn is when the plan may differ without any change in the cluster, or 0.
	RecheckIn time.Duration
	// HookRequest, if set, means that the plan is not final. See [Resolve].
	HookRequest *HookRequest

	dryRun bool
}

// Set is the plan for one backend set. Its changes make one write.
type Set struct {
	Name    string
	Version string
	Changes []event.Change
	// Kept are our backends that stay as they are, Held those that should leave
	// but wait for a safeguard, and Skipped the selected nodes and pods that do not join.
	Kept, Held, Skipped []Note
	NotOurs             []string
	// Retry means that the only change is one that the balancer has refused before.
	Retry bool `json:",omitempty"`

	// unwritable means that no write to the set can work.
	unwritable bool
}

// Note says why nothing happens to a node, a pod or a backend.
type Note struct {
	Node    string          `json:"node,omitempty"`
	Pod     string          `json:"pod,omitempty"`
	Address string          `json:"address,omitempty"`
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
	// Unanswered names the hook whose answer is missing, if that is the reason.
	Unanswered string `json:"-"`
}

// Owner names the note's pod, or else its node.
func (n Note) Owner() string { return cmp.Or(n.Pod, n.Node) }

// Next returns the set to write, or nil if there is none or this is a dry run.
// It rotates through the sets, so that one whose writes fail starves no other.
// A retry of a refused change comes last.
func (p *Plan) Next() *Set {
	if p.dryRun {
		return nil
	}
	last := ""
	if failure := p.Record.Failure; failure != nil && failure.Set != "" {
		last = failure.Set
	} else if p.Record.LastWrite != nil {
		last = p.Record.LastWrite.Set
	}
	var retry *Set
	first := slices.IndexFunc(p.Sets, func(s Set) bool { return s.Name == last }) + 1
	for i := range p.Sets {
		switch set := &p.Sets[(first+i)%len(p.Sets)]; {
		case set.unwritable:
		case set.hasNewChange():
			return set
		case len(set.Changes) > 0:
			retry = cmp.Or(retry, set)
		}
	}
	return retry
}

// Begin returns the record to save before the set's write is sent.
func (p *Plan) Begin(set *Set, token string, now time.Time) v1alpha1.BalancerRecord {
	record := *p.Record.DeepCopy()
	ledger.Begin(&record, set.Name, set.Changes, token, now)
	return record
}

// hasNewChange reports whether there is a change that the balancer has not refused before.
func (s *Set) hasNewChange() bool { return len(s.Changes) > 0 && !s.Retry }

// Write returns the set's changes as a provider takes them.
func (s *Set) Write(token string) provider.Write {
	w := provider.Write{Set: s.Name, Version: s.Version, Token: token}
	for _, change := range s.Changes {
		switch change.Action {
		case v1alpha1.ActionAdd:
			added := *change.After
			added.Node, added.Pod = change.Node, change.Pod
			w.Add = append(w.Add, added)
		case v1alpha1.ActionRemove:
			w.Remove = append(w.Remove, *change.Before)
		default:
			w.Update = append(w.Update, *change.After)
		}
	}
	return w
}
