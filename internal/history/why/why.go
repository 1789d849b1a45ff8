// Package why explains, from the log alone, why a backend is in, out or draining.
package why

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
)

// How much of each list an answer keeps.
const (
	maxSteps = 6
	maxNotes = 3
)

// Answer is all that the log says of a node or an address at one time.
type Answer struct {
	Subject string    `json:"subject"`
	At      time.Time `json:"at"`
	// Backends are those that writes touched, the latest first.
	Backends []*Backend `json:"backends"`
	// Inferred is what no write shows.
	Inferred []Inference `json:"inferred,omitempty"`
	// Unanswered are the node's latest events, if no write has come after them.
	Unanswered []Note `json:"unanswered,omitempty"`
	// Gaps are the first few, which say where the log starts, and the latest. MoreGaps counts those between.
	Gaps     []Note `json:"gaps,omitempty"`
	MoreGaps int    `json:"moreGaps,omitempty"`
}

// Empty reports whether the log knows nothing of the subject.
func (a *Answer) Empty() bool { return len(a.Backends)+len(a.Inferred)+len(a.Unanswered) == 0 }

// Note is an event in words.
type Note struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Backend is one address in one set, and the writes that left it as it is.
type Backend struct {
	event.Target
	Address string        `json:"address"`
	Node    string        `json:"node,omitempty"`
	State   history.State `json:"state"`
	// Since is zero if the state is older than the first step.
	Since time.Time `json:"since,omitzero"`
	Steps []*Step   `json:"steps"`
	// Next is the first change after the time that was asked about.
	Next *Step `json:"next,omitempty"`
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

// subject is a node's name, an IP address, or one with a port.
type subject struct {
	text string
	addr netip.Addr
	port uint16
}

func parseSubject(text string) subject {
	if full, err := netip.ParseAddrPort(text); err == nil {
		return subject{full.Addr().Unmap().String(), full.Addr().Unmap(), full.Port()}
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return subject{text: addr.Unmap().String(), addr: addr.Unmap()}
	}
	return subject{text: strings.TrimPrefix(text, "node/")}
}

// is allows for nodes that are named by their address, as OKE's are.
func (s subject) is(node, address string) bool {
	full, err := netip.ParseAddrPort(address)
	if s.port != 0 && address != "" {
		return full == netip.AddrPortFrom(s.addr, s.port)
	}
	return node == s.text || err == nil && full.Addr() == s.addr
}

func (s subject) isNode(n *event.Node) bool {
	return n != nil && (n.Name == s.text || slices.ContainsFunc(n.Addresses, func(a v1alpha1.NodeAddress) bool { return a.Address == s.text }))
}

type backendKey struct {
	event.Target
	address string
}

// query is one pass over the log.
type query struct {
	Answer
	toEnd   bool
	subject subject
	// mention is in every event that concerns the subject, so the rest need no decoding.
	mention  []byte
	causes   history.Causes
	backends map[backendKey]*Backend
	// awaited are the registrars with a write for the subject in flight.
	awaited map[string]bool
	latest  latest
}

// Explain answers for a node's name, an IP address, or an address and port.
// With toEnd it reads on past at, as it should if that is the time by a clock which may be behind the cluster's.
func Explain(ctx context.Context, log history.Log, nameOrAddress string, at time.Time, toEnd bool) (*Answer, error) {
	s := parseSubject(nameOrAddress)
	q := &query{
		Answer: Answer{Subject: nameOrAddress, At: at, Backends: []*Backend{}}, toEnd: toEnd, subject: s, mention: []byte(s.text),
		causes: history.NewCauses(), backends: map[backendKey]*Backend{}, awaited: map[string]bool{},
		latest: latest{writes: map[history.Writer]lastWrite{}, edits: map[string]edit{}},
	}
	if err := log.Read(ctx, time.Time{}, q.take); err != nil {
		return nil, err
	}
	q.choose()
	return &q.Answer, q.infer(ctx, log)
}

func (q *query) take(e history.Entry) error {
	if q.toEnd && e.Time.After(q.At) {
		q.At = e.Time
	}
	if !e.Time.After(q.At) {
		if err := q.latest.note(e); err != nil {
			return err
		}
	}
	switch {
	case e.Type == event.LogGap:
		return q.takeGap(e)
	case e.IsOutcome() && q.awaited[e.Subject]:
		return q.takeOutcome(e)
	case e.Type != event.WriteDecided && !e.IsAboutNode():
		q.causes.Note(e)
	case !bytes.Contains(e.Raw, q.mention):
	case e.IsAboutNode():
		return q.takeNode(e)
	default:
		return q.takeDecision(e)
	}
	return nil
}

func (q *query) takeGap(e history.Entry) error {
	text, err := history.Describe(e, "")
	if q.Gaps = append(q.Gaps, Note{e.Time, text}); len(q.Gaps) > 2*maxNotes {
		q.Gaps = slices.Delete(q.Gaps, maxNotes, maxNotes+1)
		q.MoreGaps++
	}
	return err
}

func last[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

func (q *query) takeNode(e history.Entry) error {
	change, err := history.DataOf[event.NodeChange](e)
	if err != nil || !q.subject.isNode(change.Before) && !q.subject.isNode(change.After) {
		return err
	}
	q.causes.Note(e)
	if e.Time.After(q.At) {
		return nil
	}
	q.latest.node, q.latest.nodeEvent = change.After, e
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
		if !q.subject.is(change.Node, change.Address) {
			continue
		}
		step := &Step{Decision: cmp.Or(decision.Continues, e.ID), Decided: e.Time, Change: change}
		if step.Cause, err = q.causes.Of(change); err != nil {
			return err
		}
		key := backendKey{decision.Target, change.Address}
		b := q.backends[key]
		if b == nil {
			b = &Backend{Target: decision.Target, Address: change.Address, Node: change.Node, State: history.StateOf(change.Before), Steps: []*Step{}}
			q.backends[key] = b
		}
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

// begin starts a new chain, unless the step carries the last one on.
func (b *Backend) begin(step *Step) {
	if n := len(b.Steps); n > 0 {
		previous := b.Steps[n-1]
		if previous.confirmed() && (previous.Change.Action != v1alpha1.ActionDrain || step.Change.Action == v1alpha1.ActionAdd) {
			b.Steps = nil
		}
	}
	if seen := history.StateOf(step.Change.Before); seen != b.State {
		b.State, b.Since = seen, time.Time{} // by someone else's hand, or by a write with no known outcome
	}
	b.Node, b.Steps = step.Change.Node, last(append(b.Steps, step), maxSteps)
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
	case !step.confirmed() && n > 1:
		if previous := b.Steps[n-2]; previous.Outcome != nil && !previous.confirmed() &&
			previous.Change.Action == step.Change.Action && previous.Outcome.Failure.Code == step.Outcome.Failure.Code {
			step.Repeats, step.Cause = previous.Repeats+1, cmp.Or(step.Cause, previous.Cause)
			b.Steps = slices.Delete(b.Steps, n-2, n-1)
		}
	}
}

// choose leaves out a node's former addresses in a set, all but the latest.
func (q *query) choose() {
	decided := func(b *Backend) time.Time {
		if len(b.Steps) == 0 {
			return time.Time{}
		}
		return b.Steps[len(b.Steps)-1].Decided
	}
	all := slices.SortedFunc(maps.Values(q.backends), func(a, b *Backend) int {
		return cmp.Or(decided(b).Compare(decided(a)), cmp.Compare(a.Registrar, b.Registrar), cmp.Compare(a.Balancer, b.Balancer),
			cmp.Compare(a.Set, b.Set), cmp.Compare(a.Address, b.Address))
	})
	shown := map[event.Target]bool{}
	for _, b := range all {
		if b.State != history.Out || !shown[b.Target] {
			q.Backends = append(q.Backends, b)
		}
		shown[b.Target] = shown[b.Target] || b.State == history.Out
	}
}
