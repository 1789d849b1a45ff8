package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// HookRequest is what one hook has to be asked before a plan is final. Until
// then, the plan holds back whatever depends on the answers.
type HookRequest struct {
	Hook      v1alpha1.Hook
	Questions []Question
	// Failures counts the requests in a row that the hook has failed.
	Failures int32
}

// Question is about one backend, or one write.
type Question struct {
	// About and Asked are to be copied into the answer.
	About, Asked string
	// Body is a hook.Backend, hook.Removal or hook.Write, by the hook's type.
	Body json.RawMessage
}

// Resolve returns the final plan. It calls ask at most once for each hook, and
// adds the answers to the input, from which [Make] alone then gives the same plan.
func Resolve(in *Input, ask func(*HookRequest) v1alpha1.HookRecord) Plan {
	for {
		p := Make(in)
		if p.HookRequest == nil {
			return p
		}
		in.Answers = append(in.Answers, ask(p.HookRequest))
	}
}

// firstHookRequest returns the open questions of the first hook that has any.
func firstHookRequest(hooks []*hookState, uses []hookUse) *HookRequest {
	for _, h := range hooks {
		request := &HookRequest{Hook: h.Hook}
		for _, use := range uses {
			if use.hook == h && use.question != nil {
				request.Questions = append(request.Questions, *use.question)
			}
		}
		if h.failure != nil {
			request.Failures = h.failure.Attempts
		}
		if len(request.Questions) > 0 {
			return request
		}
	}
	return nil
}

// recordHooks returns the hooks' answers and failures for the next ledger, and a notice for each failure.
func recordHooks(hooks []*hookState, uses []hookUse, next *v1alpha1.BalancerRecord) ([]v1alpha1.HookRecord, effects) {
	var records []v1alpha1.HookRecord
	var fx effects
	for _, h := range hooks {
		record := v1alpha1.HookRecord{Name: string(h.Name), Type: h.Type}
		answers := h.answersToKeep(next)
		for _, use := range uses {
			if use.hook == h && use.answer.About != "" {
				answers[use.answer.About] = use.answer
			}
			if use.hook == h && use.failed {
				record.Failure = h.failure
			}
		}
		record.Answers = slices.SortedFunc(maps.Values(answers), func(a, b v1alpha1.HookAnswer) int {
			return cmp.Compare(a.About, b.About)
		})
		if record.Failure != nil {
			fx.add(h.reportFailure())
		}
		if len(record.Answers) > 0 || record.Failure != nil {
			records = append(records, record)
		}
	}
	return records, fx
}

// answersToKeep returns the recorded answers that failurePolicy Ignore may still need, even if this plan did not.
func (h *hookState) answersToKeep(next *v1alpha1.BalancerRecord) map[string]v1alpha1.HookAnswer {
	kept := map[string]v1alpha1.HookAnswer{}
	if h.Type == v1alpha1.WeightHook {
		for set, backend := range next.Backends() {
			if answer, known := h.recorded[shortKey(aboutBackend(set, backend))]; known {
				kept[answer.About] = answer
			}
		}
	}
	for about, answer := range h.recorded {
		if h.Type == v1alpha1.WriteHook && h.untilLater(answer) {
			kept[about] = answer
		}
	}
	return kept
}

var pausedByHook = map[v1alpha1.HookType]string{
	v1alpha1.WeightHook:  "additions and weight changes",
	v1alpha1.RemovalHook: "removals",
	v1alpha1.WriteHook:   "writes",
}

func (h *hookState) reportFailure() (fx effects) {
	if h.FailurePolicy == v1alpha1.Ignore {
		fx.warn(v1alpha1.ReasonHookFailed, "%s hook %q failed; lbreg uses its last answers until it responds: %s",
			h.Type, h.Name, h.failure.Message)
	} else {
		fx.notify(v1alpha1.SeverityError, v1alpha1.ReasonHookFailed,
			"%s hook %q failed; %s are paused until it responds: %s",
			h.Type, h.Name, pausedByHook[h.Type], h.failure.Message)
	}
	fx.recheckAt(h.failure.NotBefore.Time)
	return fx
}
