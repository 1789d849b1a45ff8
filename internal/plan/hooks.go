package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/plugin/hook"
)

const (
	// hookRetry is how soon a hook that refused with no deadline is asked again.
	hookRetry = 15 * time.Second
	// minHold keeps a deadline that has passed from having the hook asked in a tight loop.
	minHold = time.Second
)

// hookState is what one hook has answered so far. The stages only read it.
type hookState struct {
	v1alpha1.Hook
	in *Input
	// salt is whatever may change an answer, apart from the question.
	salt []byte
	// recorded has the answers in the ledger, and fresh those in the input.
	recorded, fresh map[string]v1alpha1.HookAnswer
	// failure is the hook's latest.
	failure *v1alpha1.Failure
	// mayAsk is false once the hook has been asked for this plan, and while it is backed off.
	mayAsk bool
}

// hooksOf orders the hooks by type, since each type is asked about what the one before has left.
func hooksOf(in *Input) []*hookState {
	var hooks []*hookState
	for _, kind := range []v1alpha1.HookType{v1alpha1.WeightHook, v1alpha1.RemovalHook, v1alpha1.WriteHook} {
		for _, spec := range in.Registrar.Spec.Hooks {
			if spec.Type == kind {
				hooks = append(hooks, newHookState(in, spec))
			}
		}
	}
	return hooks
}

func newHookState(in *Input, spec v1alpha1.Hook) *hookState {
	syncRequest := ""
	if r := in.Cluster.Registrar(in.Registrar.Name); r != nil {
		syncRequest = r.SyncRequest
	}
	h := &hookState{
		Hook: spec, in: in, mayAsk: true, salt: fmt.Appendf(nil, "%d %q", in.Registrar.Generation, syncRequest),
	}
	last, _ := findHook(in.Registrar.Record.Hooks, spec)
	h.recorded = indexAnswers(last.Answers)
	sameSpec := in.Registrar.Record.Generation == in.Registrar.Generation
	if f := last.Failure; f != nil && sameSpec && f.SyncRequest == syncRequest {
		h.failure, h.mayAsk = f, !in.Now.Before(f.NotBefore.Time)
	}
	if fresh, asked := findHook(in.Answers, spec); asked {
		h.fresh, h.failure, h.mayAsk = indexAnswers(fresh.Answers), fresh.Failure.DeepCopy(), false
		if h.failure != nil {
			h.failure.SyncRequest = syncRequest
		}
	}
	return h
}

func hasHook(hooks []*hookState, kind v1alpha1.HookType) bool {
	return slices.ContainsFunc(hooks, func(h *hookState) bool { return h.Type == kind })
}

func findHook(records []v1alpha1.HookRecord, spec v1alpha1.Hook) (v1alpha1.HookRecord, bool) {
	for _, record := range records {
		if record.Name == string(spec.Name) && record.Type == spec.Type {
			return record, true
		}
	}
	return v1alpha1.HookRecord{}, false
}

func indexAnswers(answers []v1alpha1.HookAnswer) map[string]v1alpha1.HookAnswer {
	indexed := make(map[string]v1alpha1.HookAnswer, len(answers))
	for _, answer := range answers {
		answer.About = shortKey(answer.About)
		indexed[answer.About] = answer
	}
	return indexed
}

func aboutBackend(set string, b *v1alpha1.BackendRecord) string {
	return set + "/" + b.Address + "/" + b.Owner()
}

// shortKey bounds what an answer adds to the ledger, however long the node's name is.
func shortKey(about string) string {
	const most = 80
	if len(about) <= most {
		return about
	}
	return fmt.Sprintf("%.*s#%.8x", most-17, about, sha256.Sum256([]byte(about)))
}

// hookUse is one question that a stage had for a hook, and what came of it.
type hookUse struct {
	hook   *hookState
	status answerStatus
	// answer is the latest about this subject, if there is one. It counts only if the status is answered.
	answer v1alpha1.HookAnswer
	// question is set if the hook has yet to be asked.
	question *Question
	// failed means that the hook failed to give the answer.
	failed bool
}

type answerStatus int

const (
	unanswered answerStatus = iota
	answered
	// ignored means that the hook failed, its failurePolicy is Ignore, and it has no earlier answer to use.
	ignored
)

// lookUp finds the hook's answer to a question.
func lookUp[Q hook.Backend | hook.Removal | hook.Write](h *hookState, about string, question Q) hookUse {
	about = shortKey(about)
	body, _ := json.Marshal(question) // the types of package hook always marshal
	asked := fmt.Sprintf("%.6x", sha256.Sum256(slices.Concat(h.salt, body)))
	if fresh := h.fresh[about]; fresh.Asked == asked {
		return hookUse{hook: h, status: answered, answer: fresh}
	}
	last, known := h.recorded[about]
	use := hookUse{hook: h, answer: last}
	switch {
	case last.Asked == asked && h.canReuse(last):
		use.status = answered
	case h.mayAsk:
		use.question = &Question{About: about, Asked: asked, Body: body}
	case h.failure == nil:
	case h.FailurePolicy != v1alpha1.Ignore:
		use.failed = true
	case known && h.outlastsFailure(last):
		use.failed, use.status = true, answered
	default:
		use.failed, use.status = true, ignored
	}
	return use
}

// canReuse reports whether the same question need not be asked again. A permission is good for one write only.
func (h *hookState) canReuse(a v1alpha1.HookAnswer) bool {
	return h.Type == v1alpha1.WeightHook || h.untilLater(a) || a.Refusal == "" && h.in.Registrar.Spec.DryRun
}

// outlastsFailure reports whether an answer still applies while the hook fails: a
// weight, or a refusal that has not lapsed.
func (h *hookState) outlastsFailure(a v1alpha1.HookAnswer) bool {
	return h.Type == v1alpha1.WeightHook || a.Refusal != "" && (a.Until == nil || h.untilLater(a))
}

// untilLater reports whether the answer is a refusal with a deadline that has not passed.
func (h *hookState) untilLater(a v1alpha1.HookAnswer) bool {
	return a.Until != nil && h.in.Now.Before(a.Until.Time)
}

// askPermission asks the hooks of one type in order, until one refuses. The
// remark tells what they said, as the end of a message.
func askPermission[Q hook.Removal | hook.Write](
	hooks []*hookState, kind v1alpha1.HookType, about string, question func(*hookState) Q,
) (remark string, refusal hold, fx effects) {
	for _, h := range hooks {
		if h.Type != kind {
			continue
		}
		use := lookUp(h, about, question(h))
		fx.hookUses = append(fx.hookUses, use)
		switch earlier := h.recorded[shortKey(about)].Refusal; {
		case use.status == unanswered:
			return "", h.unanswered(), fx
		case use.status == ignored:
			remark += h.ignoredRemark()
		case use.answer.Refusal != "":
			if until := use.answer.Until; until != nil {
				fx.recheckAt(later(until.Time, h.in.Now.Add(minHold)))
			} else {
				fx.recheckAt(h.in.Now.Add(hookRetry))
			}
			refusal.Reason = target.Because(v1alpha1.ReasonHeldByHook, "the hook %s says: %s",
				h.Name, use.answer.Refusal)
			return "", refusal, fx
		case earlier != "":
			remark += fmt.Sprintf("; the hook %s allowed it, having said: %s", h.Name, earlier)
		default:
			remark += fmt.Sprintf("; the hook %s allowed it", h.Name)
		}
	}
	return remark, hold{}, fx
}

// describe returns a backend as the hook is shown it.
func (h *hookState) describe(set string, r *row) hook.Backend {
	described := hook.Backend{
		Set: set, Address: r.next.Address, Node: r.next.Node, Pod: r.next.Pod, Labels: map[string]string{},
	}
	if r.node == nil {
		return described
	}
	described.Zone = r.node.Zone
	for _, key := range h.NodeLabels {
		if value, labelled := r.node.Labels[key]; labelled {
			described.Labels[key] = value
		}
	}
	return described
}

func (h *hookState) unanswered() hold {
	return hold{target.Because(v1alpha1.ReasonHeldByHook, "the hook %s has not answered", h.Name), string(h.Name)}
}

func (h *hookState) ignoredRemark() string {
	return fmt.Sprintf("; the hook %s failed, and was ignored", h.Name)
}
