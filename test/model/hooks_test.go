package model

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/plugin/hook"
)

var hookTypes = map[wire.Operation]v1alpha1.HookType{
	wire.Weigh: v1alpha1.WeightHook, wire.AllowRemoval: v1alpha1.RemovalHook, wire.AllowWrite: v1alpha1.WriteHook,
}

// hookFault is how a hook departs from allowing everything.
type hookFault string

const (
	hookFails           hookFault = "fails"
	hookRefuses         hookFault = "refuses"
	hookRefusesForATime hookFault = "refuses with a deadline"
)

// hooks is one plugin that has all three types of hook. lbreg's real client calls it.
type hooks struct {
	*world
	faults map[v1alpha1.HookType]hookFault
	// failedAt has when each hook last failed, as its caller saw it.
	failedAt map[v1alpha1.HookType]time.Time
}

// question is a change that a hook was asked about.
type question struct {
	hook      v1alpha1.HookType
	registrar string
	set       string
	action    v1alpha1.Action
	address   string
}

func hookWeight(given int, pool string) int {
	if pool == "green" {
		return 10*given + 1
	}
	return 10 * given
}

// CallPlugin implements plugins.Caller.
func (h *hooks) CallPlugin(_ context.Context, _, operation string, data []byte) ([]byte, error) {
	kind := hookTypes[wire.Operation(operation)]
	request, err := wire.Decode[wire.Request](data)
	h.must(err)
	reply, err := call(h.world, "ask a hook", func() ([]byte, error) {
		if h.faults[kind] == hookFails {
			return nil, errors.New("the hook is down")
		}
		return h.answer(kind, request), nil
	})
	if err != nil {
		h.failedAt[kind] = h.now
		for q := range h.worker.answers {
			if q.hook == kind && q.registrar == request.Registrar {
				delete(h.worker.answers, q) // the answer was lost
			}
		}
	}
	return reply, err
}

func (h *hooks) answer(kind v1alpha1.HookType, request wire.Request) []byte {
	verdict := hook.Allow()
	switch h.faults[kind] {
	case hookRefuses:
		verdict = hook.Refuse("not now", time.Time{})
	case hookRefusesForATime:
		verdict = hook.Refuse("not yet", h.now.Add(40*time.Second))
	default:
	}
	note := func(set string, action v1alpha1.Action, address string) {
		h.worker.answers[question{kind, request.Registrar, set, action, address}] = verdict.Allow
	}
	switch kind {
	case v1alpha1.WeightHook:
		return answerEach(h, request, func(b hook.Backend) int { return hookWeight(b.Weight, b.Labels[poolLabel]) })
	case v1alpha1.RemovalHook:
		return answerEach(h, request, func(r hook.Removal) hook.Verdict {
			note(r.Set, v1alpha1.ActionRemove, r.Address)
			return verdict
		})
	default:
		return answerEach(h, request, func(w hook.Write) hook.Verdict {
			for _, change := range w.Changes {
				note(w.Set, change.Action, change.Address)
			}
			return verdict
		})
	}
}

func answerEach[Q, A any](h *hooks, request wire.Request, answer func(Q) A) []byte {
	var questions []Q
	h.must(json.Unmarshal(request.Params, &questions))
	answers := make([]A, len(questions))
	for i, q := range questions {
		answers[i] = answer(q)
	}
	return wire.Answer(answers, nil)
}

func hookOf(r *v1alpha1.LBRegistrar, kind v1alpha1.HookType) *v1alpha1.Hook {
	if i := slices.IndexFunc(r.Spec.Hooks, func(h v1alpha1.Hook) bool { return h.Type == kind }); i >= 0 {
		return &r.Spec.Hooks[i]
	}
	return nil
}

// hinder reports whether one of the registrar's hooks fails or refuses.
func (h *hooks) hinder(r *v1alpha1.LBRegistrar) bool {
	return slices.ContainsFunc(r.Spec.Hooks, func(spec v1alpha1.Hook) bool { return h.faults[spec.Type] != "" })
}

// weightFor is the weight that the spec and its Weight hook state for the node, or 0 if they state none.
func (d desired) weightFor(node *corev1.Node) int {
	weight := int(d.registrar.Spec.Weight)
	if hookOf(d.registrar, v1alpha1.WeightHook) != nil {
		return hookWeight(max(weight, 1), node.Labels[poolLabel])
	}
	return weight
}

// mayIgnore reports whether the hook's failurePolicy is Ignore, and lbreg may still be backing off from a failure.
func (c writeCheck) mayIgnore(kind v1alpha1.HookType) bool {
	const longestBackoff = 40 * time.Second
	spec := hookOf(c.registrar, kind)
	failedLately := c.read.began.Sub(c.hooks.failedAt[kind]) < longestBackoff
	return spec != nil && spec.FailurePolicy == v1alpha1.Ignore && failedLately
}

// checkAllowed fails unless the hook, if there is one, has allowed this change to this worker.
func (c writeCheck) checkAllowed(kind v1alpha1.HookType, action v1alpha1.Action, address string) {
	if hookOf(c.registrar, kind) == nil {
		return
	}
	allowed, asked := c.worker.answers[question{kind, c.registrar.Name, c.place.set, action, address}]
	c.expect(allowed || !asked && c.mayIgnore(kind), "the %s hook has not allowed to %s %s", kind, action, address)
}

func (c writeCheck) checkWeight(address string, weight int) {
	node := c.nodeOf(address)
	if node == nil || c.mayIgnore(v1alpha1.WeightHook) {
		return
	}
	want := c.weightFor(node)
	c.expect(want == 0 || weight == want, "%s gets the weight %d, want %d", address, weight, want)
}
