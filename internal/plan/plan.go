// Package plan decides what to change in a balancer.
//
// It is pure: values and the time go in, and changes with their reasons come
// out. The controller, dry runs and the command line all call [Make].
package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// Plan is what one registrar should do at one balancer.
type Plan struct {
	Sets []Set
	// Record is the ledger as the read left it, before any of the changes.
	Record v1alpha1.BalancerRecord
	// RecheckIn is when the answer may differ with no change in the cluster, or 0.
	RecheckIn time.Duration
	// Inquiry, if set, is to be answered in the input, and the plan made again.
	Inquiry *Inquiry

	dryRun bool
}

// Set is the plan for one backend set. Its changes make one write.
type Set struct {
	Name    string
	Version string
	Changes []event.Change
	// Kept are our backends that stay as they are, Held those that should leave
	// but wait for a safeguard, and Skipped the selected nodes that do not join.
	Kept, Held, Skipped []Note
	NotOurs             []string
}

// Note says why nothing happens to a node or backend.
type Note struct {
	Node    string          `json:"node,omitempty"`
	Address string          `json:"address,omitempty"`
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
}

// Make returns the plan for the input. It does not change the input.
func Make(in *Input) Plan {
	p := &planner{Input: in, rules: newRules(&in.Registrar.Spec, in.Cluster), record: *in.Registrar.Record.DeepCopy()}
	p.record.Generation, p.record.Notices = in.Registrar.Generation, nil
	if p.rules.invalid != nil {
		p.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonInvalidSpec, "%v", p.rules.invalid)
	}

	p.planHooks()

	names := in.Registrar.SetNames()
	var sets []*setPlanner
	for _, name := range names {
		sets = append(sets, p.newSet(name))
	}
	p.shareCapacity(sets)

	plan := Plan{dryRun: in.Registrar.Spec.DryRun}
	// Former sets are let go of, though not by a spec that is only being tried out.
	p.record.Sets = slices.DeleteFunc(p.record.Sets, func(s v1alpha1.SetRecord) bool {
		return !plan.dryRun || len(s.Backends) == 0 || slices.Contains(names, s.Name)
	})
	applied := true
	for _, set := range sets {
		set.plan()
		applied = applied && set.applied()
		plan.Sets = append(plan.Sets, set.result)
		if set.named || len(set.next.Backends) > 0 {
			p.record.Sets = append(p.record.Sets, set.next)
		}
	}
	plan.Inquiry = p.settleHooks()
	// A dry run is in effect once it has a plan to show.
	if (applied || plan.dryRun) && !slices.ContainsFunc(p.record.Notices, IsFailure) {
		p.record.ConfirmedGeneration = in.Registrar.Generation
	}
	plan.Record, plan.RecheckIn = p.record, p.recheckIn
	return plan
}

// Next returns the set to write, or nil if there is none or this is a dry run.
// Sets take turns, so that one whose writes fail, or that is always busy,
// starves no other. Asking again about a refused backend comes last.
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
		case set.hasNews():
			return set
		case len(set.Changes) > 0:
			retry = cmp.Or(retry, set)
		}
	}
	return retry
}

// hasNews reports whether there is a change that the balancer has not refused before.
func (s *Set) hasNews() bool {
	return slices.ContainsFunc(s.Changes, func(c event.Change) bool { return c.Reason != v1alpha1.ReasonRefused })
}

// Write returns the set's changes as a provider takes them.
func (s *Set) Write(token string) provider.Write {
	w := provider.Write{Set: s.Name, Version: s.Version, Token: token}
	for _, change := range s.Changes {
		switch change.Action {
		case v1alpha1.ActionAdd:
			w.Add = append(w.Add, *change.After)
		case v1alpha1.ActionRemove:
			w.Remove = append(w.Remove, *change.Before)
		default:
			w.Update = append(w.Update, *change.After)
		}
	}
	return w
}

// planner is the state that the sets of one plan share.
type planner struct {
	*Input
	rules     *rules
	record    v1alpha1.BalancerRecord
	recheckIn time.Duration
	hooks     []*hookPlanner
	// room is how many more backends the balancer takes, and ledgerRoom the ledger.
	room, ledgerRoom int
}

func (p *planner) recheckAt(t time.Time) {
	if wait := t.Sub(p.Now); wait > 0 && (p.recheckIn == 0 || wait < p.recheckIn) {
		p.recheckIn = wait
	}
}

// poll asks for another read on behalf of something that began at since, ever
// less often. It gives up in the end, so that a backend which never turns
// healthy is left to the resync and does not keep a function awake.
func (p *planner) poll(since time.Time) {
	if age := p.Now.Sub(since); age < 10*time.Minute {
		p.recheckAt(p.Now.Add(min(max(age/4, 500*time.Millisecond), 15*time.Second)))
	}
}

func (p *planner) stamp() *metav1.MicroTime { return &metav1.MicroTime{Time: p.Now} }

// registrarCause is the id of the event that last changed the registrar.
func (p *planner) registrarCause() string {
	if r := p.Cluster.Registrar(p.Registrar.Name); r != nil {
		return r.Cause
	}
	return ""
}

// unconfirmed reports whether the spec has yet to take effect. Until it has, a
// difference at the balancer is put down to the edit and not to drift.
func (p *planner) unconfirmed() bool {
	return p.Registrar.Record.ConfirmedGeneration != p.Registrar.Generation
}

// latestCause picks the last of the events that can have brought a change
// about, counting an edit that is not in effect yet. Ids sort by time.
func (p *planner) latestCause(causes ...string) string {
	if p.unconfirmed() {
		return max(slices.Max(causes), p.registrarCause())
	}
	return slices.Max(causes)
}
