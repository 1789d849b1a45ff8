// Package why explains, from the log alone, why a backend is in, out or draining.
package why

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
)

// How much of each list an answer keeps.
const (
	maxSteps     = 6
	maxNotes     = 3
	maxHoldNotes = 12
)

type backendKey struct {
	event.Target
	address string
}

// query is one read of the log.
type query struct {
	Answer
	toEnd    bool
	subject  subject
	mention  []byte
	causes   history.Causes
	backends map[backendKey]*Backend
	// retired has, for an address, the last pod before the present one.
	retired map[backendKey]*Backend
	// podNodes are where the subject's pods have run.
	podNodes sets.Set[string]
	health   map[backendKey][]HealthChange
	reloads  map[history.Writer][]event.Reload
	// awaited are the registrars with a write for the subject in flight.
	awaited    map[string]bool
	latest     latest
	names      names
	registrars registrars

	gapFinder history.GapFinder
	// gap is the last to end of the gaps that begin before At. lastGapEnd also counts those that begin later.
	gap        history.Period
	lastGapEnd time.Time
}

// Question is what [Explain] is asked.
type Question struct {
	// Subject is a node's name, a pod's namespace/name or UID, an IP address, an address and port, or the balancer's
	// name of a backend.
	Subject string
	// Registrar, if set, leaves the others out.
	Registrar string
	At        time.Time
	// ToEnd also takes in events after At. Use it for the present, since the caller's clock may be behind.
	ToEnd bool
}

// Explain reads the log once, or twice if the subject turns out to be a balancer's name.
func Explain(ctx context.Context, log history.Log, question Question) (*Answer, error) {
	q, err := ask(ctx, log, question, parseSubject(question.Subject))
	if err != nil {
		return nil, err
	}
	var holders map[event.Target][]Naming
	if q.Empty() && len(q.names.holders) > 0 {
		holders = q.names.holders
		if q, err = ask(ctx, log, question, heldBy(holders)); err != nil {
			return nil, err
		}
	}
	q.listNames(holders)
	return &q.Answer, q.checkRegistrar()
}

func ask(ctx context.Context, log history.Log, question Question, s subject) (*query, error) {
	q := &query{
		Answer:     Answer{Subject: question.Subject, At: question.At, Backends: []*Backend{}},
		toEnd:      question.ToEnd,
		subject:    s,
		mention:    s.mention(),
		causes:     history.NewCauses(),
		backends:   map[backendKey]*Backend{},
		retired:    map[backendKey]*Backend{},
		podNodes:   sets.New[string](),
		health:     map[backendKey][]HealthChange{},
		reloads:    map[history.Writer][]event.Reload{},
		awaited:    map[string]bool{},
		latest:     newLatest(),
		names:      names{holders: map[event.Target][]Naming{}, current: map[backendKey]Naming{}},
		registrars: registrars{only: question.Registrar, deleted: map[string]time.Time{}},
	}
	if err := log.Read(ctx, time.Time{}, q.take); err != nil {
		return nil, err
	}
	if err := q.infer(ctx, log); err != nil {
		return nil, err
	}
	q.applyGaps()
	q.addAdopted()
	q.listBackends()
	q.addBalancerEvents()
	q.putDeletedLast()
	return q, nil
}

func (q *query) take(e history.Entry) error {
	if q.toEnd && e.Time.After(q.At) {
		q.At = e.Time
	}
	period, err := q.gapFinder.Take(e)
	if err == nil && q.registrars.leavesOut(e, q.At) {
		return nil
	}
	if err == nil && !e.Time.After(q.At) {
		err = q.latest.note(e)
	}
	switch {
	case err != nil:
		return err
	case e.Type == event.LogGap:
		return q.takeGap(e, period)
	case e.Type == event.BalancerReloaded:
		return q.takeReload(e)
	case e.IsOutcome() && q.awaited[e.Subject]:
		return q.takeOutcome(e)
	case e.IsAboutRegistrar() || e.Type == event.ServiceChanged:
		q.causes.Note(e)
	case e.IsAboutNode() && q.podNodes.Has(e.Subject):
		return q.takeNode(e)
	case !bytes.Contains(e.Raw, q.mention):
	case e.IsAboutPod():
		return q.takePod(e)
	case e.IsAboutNode():
		return q.takeNode(e)
	case e.Type == event.BalancerNamed:
		return q.takeNames(e)
	case e.Type == event.HealthChanged:
		return q.takeHealth(e)
	case e.Type == event.WriteDecided:
		return q.takeDecision(e)
	}
	return nil
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

func (q *query) takeNode(e history.Entry) error {
	change, err := history.DataOf[event.NodeChange](e)
	isSubject := q.subject.isNode(change.Before) || q.subject.isNode(change.After)
	if err != nil || !isSubject && !q.podNodes.Has(e.Subject) {
		return err
	}
	q.causes.Note(e)
	if e.Time.After(q.At) {
		return nil
	}
	if q.latest.nodes[e.Subject] = (nodeEvent{change.After, e.Time}); !isSubject {
		return nil
	}
	for _, text := range history.DescribeHolds(change) {
		q.Holds = last(append(q.Holds, Note{e.Time, text}), maxHoldNotes)
	}
	if e.Type == event.HoldChanged {
		return nil
	}
	text, err := history.Describe(e, "")
	q.Unanswered = last(append(q.Unanswered, Note{e.Time, "node " + e.Subject + ": " + text}), maxNotes)
	return err
}

func (q *query) takeDecision(e history.Entry) error {
	decision, err := history.DataOf[event.Decision](e)
	if err != nil {
		return err
	}
	for _, change := range decision.Changes {
		key := backendKey{decision.Target, change.Address}
		if before := change.Before; before != nil {
			name := event.BackendName{Name: before.Name, Address: change.Address, Node: change.Node, Pod: change.Pod}
			q.noteName(Naming{Time: e.Time, Target: decision.Target, BackendName: name})
		}
		if q.leavesName(key, change, e.Time) {
			q.dropHolder(key, e.Time)
		}
		if !q.subject.is(key, change.Node, change.Pod, string(change.PodUID)) {
			continue
		}
		step := &Step{Decision: cmp.Or(decision.Continues, e.ID), Decided: e.Time, Change: change}
		if step.Cause, err = q.causes.Of(change); err != nil {
			return err
		}
		if b := q.backends[key]; b != nil && b.PodUID != change.PodUID {
			if e.Time.After(q.At) {
				continue
			}
			q.retire(key, b, step)
		}
		b := q.backend(decision.Target, step)
		if e.Time.After(q.At) {
			b.Next = cmp.Or(b.Next, step)
			continue
		}
		b.begin(step)
		q.awaited[e.Subject] = true
		q.Unanswered = slices.DeleteFunc(q.Unanswered, func(n Note) bool { return !n.Time.After(e.Time) })
	}
	return nil
}

// backend returns the backend that a step changes, and adds it if this is its first step.
func (q *query) backend(target event.Target, step *Step) *Backend {
	key := backendKey{target, step.Change.Address}
	if b := q.backends[key]; b != nil {
		return b
	}
	c := step.Change
	b := &Backend{Target: target, Address: c.Address, Node: c.Node, Pod: c.Pod, PodUID: c.PodUID, Steps: []*Step{}}
	b.State, b.seen = history.StateOf(step.Change.Before), q.At
	// A later step shows what the backend was at the time asked about, unless there is a gap in between.
	if step.Decided.After(q.At) && q.lastGapEnd.After(q.At) {
		b.State, b.seen = history.Unknown, time.Time{}
	}
	q.backends[key] = b
	return b
}

// begin starts a new list of steps, unless the step retries the last one or follows a drain.
func (b *Backend) begin(step *Step) {
	if n := len(b.Steps); n > 0 {
		previous := b.Steps[n-1]
		followsDrain := previous.Change.Action == v1alpha1.ActionDrain && step.Change.Action != v1alpha1.ActionAdd
		if previous.confirmed() && !followsDrain {
			b.Steps = nil
		}
	}
	if seen := history.StateOf(step.Change.Before); seen != b.State {
		b.State, b.Since = seen, time.Time{} // someone else changed it, or a write with no known outcome did
	}
	b.Node, b.seen, b.Steps = step.Change.Node, step.Decided, last(append(b.Steps, step), maxSteps)
}

func (q *query) takeOutcome(e history.Entry) error {
	outcome, err := history.DataOf[event.Outcome](e)
	q.awaited[e.Subject] = false
	for _, b := range q.backends {
		if len(b.Steps) == 0 || b.Registrar != e.Subject {
			continue
		}
		switch step := b.Steps[len(b.Steps)-1]; {
		case step.Decision == outcome.Decision:
			step.Outcome, step.Ended = &outcome, e.Time
			b.end(step, q.At)
		case step.Outcome == nil:
			q.awaited[e.Subject] = true
		}
	}
	return err
}

func (b *Backend) end(step *Step, at time.Time) {
	n := len(b.Steps)
	switch after := history.StateOf(step.Change.After); {
	case step.confirmed() && after != b.State && !step.Ended.After(at):
		b.State, b.Since = after, step.Ended
	case step.failed() && n > 1 && b.Steps[n-2].failed():
		previous := b.Steps[n-2]
		if previous.Change.Action == step.Change.Action && previous.Outcome.Failure.Code == step.Outcome.Failure.Code {
			step.Repeats, step.Cause = previous.Repeats+1, cmp.Or(step.Cause, previous.Cause)
			b.Steps = slices.Delete(b.Steps, n-2, n-1)
		}
	}
}

func compareTargets(a, b event.Target) int {
	return cmp.Or(cmp.Compare(a.Registrar, b.Registrar), cmp.Compare(a.Balancer, b.Balancer), cmp.Compare(a.Set, b.Set))
}

// listBackends fills in the answer's backends. Of the former addresses or pods in a set, it lists only the latest.
func (q *query) listBackends() {
	decided := func(b *Backend) time.Time {
		if len(b.Steps) == 0 {
			return time.Time{}
		}
		return b.Steps[len(b.Steps)-1].Decided
	}
	all := slices.AppendSeq(slices.Collect(maps.Values(q.backends)), maps.Values(q.retired))
	slices.SortStableFunc(all, func(a, b *Backend) int {
		return cmp.Or(decided(b).Compare(decided(a)), compareTargets(a.Target, b.Target),
			cmp.Compare(a.Address, b.Address))
	})
	shown := map[event.Target]bool{}
	for _, b := range all {
		former := cmp.Or(b.LastKnown, b.State) == history.Out
		if !former || !shown[b.Target] {
			q.Backends = append(q.Backends, b)
		}
		shown[b.Target] = shown[b.Target] || former
	}
}
