package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// hookRetry is how soon a hook that refused with no deadline is asked again.
const hookRetry = 15 * time.Second

// Inquiry is what one hook has to be asked before a plan is final. Until then,
// the plan holds back whatever depends on it.
type Inquiry struct {
	Hook      v1alpha1.Hook
	Questions []Question
	// Failures counts the inquiries in a row that the hook has failed.
	Failures int32
}

// Question is about one backend, or one write.
type Question struct {
	// About and Asked are to be copied into the answer.
	About, Asked string
	// Body is a hook.Backend, hook.Removal or hook.Write, by the hook's type.
	Body json.RawMessage
}

// hookPlanner is one hook's part in a plan.
type hookPlanner struct {
	*planner
	hook v1alpha1.Hook
	// salt is whatever, beside the question, may change an answer.
	salt []byte
	// last is the ledger's answers, fresh the input's, and next the next ledger's.
	last, fresh, next map[string]v1alpha1.HookAnswer
	// failure is the hook's latest. closed means that it is not to be asked in this plan.
	failure *v1alpha1.Failure
	closed  bool
	// missed means that the plan needed an answer which the hook failed to give.
	missed bool
	open   []Question
}

// answerState is how far a hook's answer can be relied on.
type answerState int

const (
	answered answerState = iota
	// waived means that the hook failed, is to be ignored, and has never answered.
	waived
	unanswered
)

// planHooks orders the hooks by type, since each type is asked about what the one before has left.
func (p *planner) planHooks() {
	syncRequest := ""
	if r := p.Cluster.Registrar(p.Registrar.Name); r != nil {
		syncRequest = r.SyncRequest
	}
	for _, kind := range []v1alpha1.HookType{v1alpha1.WeightHook, v1alpha1.RemovalHook, v1alpha1.WriteHook} {
		for _, hook := range p.Registrar.Spec.Hooks {
			if hook.Type == kind {
				p.hooks = append(p.hooks, p.newHookPlanner(hook, syncRequest))
			}
		}
	}
}

func (p *planner) newHookPlanner(hook v1alpha1.Hook, syncRequest string) *hookPlanner {
	c := &hookPlanner{planner: p, hook: hook, next: map[string]v1alpha1.HookAnswer{}}
	c.salt = fmt.Appendf(nil, "%d %q", p.Registrar.Generation, syncRequest)
	last, _ := findHook(p.Registrar.Record.Hooks, hook)
	c.last = byAbout(last.Answers)
	if f := last.Failure; f != nil && p.Registrar.Record.Generation == p.Registrar.Generation && f.SyncRequest == syncRequest {
		c.failure, c.closed = f, p.Now.Before(f.NotBefore.Time)
	}
	if fresh, asked := findHook(p.Answers, hook); asked {
		c.fresh, c.failure, c.closed = byAbout(fresh.Answers), fresh.Failure.DeepCopy(), true
		if c.failure != nil {
			c.failure.SyncRequest = syncRequest
		}
	}
	return c
}

func findHook(records []v1alpha1.HookRecord, hook v1alpha1.Hook) (v1alpha1.HookRecord, bool) {
	for _, record := range records {
		if record.Name == string(hook.Name) && record.Type == hook.Type {
			return record, true
		}
	}
	return v1alpha1.HookRecord{}, false
}

func byAbout(answers []v1alpha1.HookAnswer) map[string]v1alpha1.HookAnswer {
	indexed := make(map[string]v1alpha1.HookAnswer, len(answers))
	for _, answer := range answers {
		indexed[answer.About] = answer
	}
	return indexed
}

// consult returns the hook's answer to a question, or notes that it has to be asked.
func consult[Q any](c *hookPlanner, about string, question Q) (v1alpha1.HookAnswer, answerState) {
	body, _ := json.Marshal(question) // the types of package hook always marshal
	asked := fmt.Sprintf("%.6x", sha256.Sum256(slices.Concat(c.salt, body)))
	if fresh := c.fresh[about]; fresh.Asked == asked {
		c.next[about] = fresh
		return fresh, answered
	}
	last, known := c.last[about]
	if known {
		c.next[about] = last
	}
	switch {
	case last.Asked == asked && c.stillHolds(last):
		return last, answered
	case !c.closed:
		c.open = append(c.open, Question{About: about, Asked: asked, Body: body})
	case c.failure != nil:
		c.missed = true
		if c.hook.FailurePolicy != v1alpha1.Ignore {
			break
		}
		if known && (c.hook.Type == v1alpha1.WeightHook || last.Refusal != "" && (last.Until == nil || c.running(last))) {
			return last, answered
		}
		return v1alpha1.HookAnswer{}, waived
	}
	return v1alpha1.HookAnswer{}, unanswered
}

// stillHolds reports whether the same question need not be put again. A
// permission is good for one write only.
func (c *hookPlanner) stillHolds(a v1alpha1.HookAnswer) bool {
	return c.hook.Type == v1alpha1.WeightHook || c.running(a) || a.Refusal == "" && c.Registrar.Spec.DryRun
}

func (c *hookPlanner) running(a v1alpha1.HookAnswer) bool {
	return a.Until != nil && c.Now.Before(a.Until.Time)
}

// settleHooks puts the hooks' answers and failures in the record, and returns the first open inquiry.
func (p *planner) settleHooks() (inquiry *Inquiry) {
	p.record.Hooks = nil
	for _, c := range p.hooks {
		c.carryOver()
		record := v1alpha1.HookRecord{Name: string(c.hook.Name), Type: c.hook.Type}
		record.Answers = slices.SortedFunc(maps.Values(c.next), func(a, b v1alpha1.HookAnswer) int { return cmp.Compare(a.About, b.About) })
		if c.missed {
			record.Failure = c.failure
			c.reportFailure()
		}
		if len(record.Answers) > 0 || record.Failure != nil {
			p.record.Hooks = append(p.record.Hooks, record)
		}
		if inquiry == nil && len(c.open) > 0 {
			inquiry = &Inquiry{Hook: c.hook, Questions: c.open}
			if c.failure != nil {
				inquiry.Failures = c.failure.Attempts
			}
		}
	}
	return inquiry
}

// carryOver keeps the answers that this plan had no use for, but that Ignore may yet go by.
func (c *hookPlanner) carryOver() {
	keep := func(about string) {
		if last, known := c.last[about]; known && c.next[about].About == "" {
			c.next[about] = last
		}
	}
	if c.hook.Type == v1alpha1.WeightHook {
		for set, backend := range c.record.Backends() {
			keep(aboutBackend(set, backend))
		}
	}
	for about, last := range c.last {
		if c.hook.Type == v1alpha1.WriteHook && c.running(last) {
			keep(about)
		}
	}
}

func (c *hookPlanner) reportFailure() {
	severity, outcome := v1alpha1.SeverityError, "what it has a say in waits"
	if c.hook.FailurePolicy == v1alpha1.Ignore {
		severity, outcome = v1alpha1.SeverityWarning, "its last answers stand"
	}
	c.notify(severity, v1alpha1.ReasonHookFailed, "the %s hook %s failed, so %s: %s", c.hook.Type, c.hook.Name, outcome, c.failure.Message)
	c.recheckAt(c.failure.NotBefore.Time)
}

func aboutBackend(set string, b *v1alpha1.BackendRecord) string {
	return set + "/" + b.Address + "/" + b.Node
}
