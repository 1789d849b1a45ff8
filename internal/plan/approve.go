package plan

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/plugin/hook"
)

// approve puts the set's write to the Write hooks. If one refuses, only the changes that bypass hooks remain.
func approve(s *backendSet, set Set) (Set, effects) {
	if !hasHook(s.hooks, v1alpha1.WriteHook) {
		return set, effects{}
	}
	write := hook.Write{Set: s.name}
	for _, c := range set.Changes {
		if !bypassesHooks(s, c) {
			write.Changes = append(write.Changes,
				hook.Change{Action: c.Action, Address: c.Address, Node: c.Node, Pod: c.Pod, Reason: c.Reason})
		}
	}
	if len(write.Changes) == 0 {
		return set, effects{}
	}
	question := func(*hookState) hook.Write { return write }
	remark, refusal, fx := askPermission(s.hooks, v1alpha1.WriteHook, s.name, question)

	var approved, withheld []event.Change
	set.Held = slices.Clone(set.Held)
	for _, change := range set.Changes {
		switch {
		case bypassesHooks(s, change):
			approved = append(approved, change)
		case refusal.Code == "":
			change.Message += remark
			approved = append(approved, change)
		default:
			withheld = append(withheld, change)
			set.Held = append(set.Held, Note{
				Node: change.Node, Pod: change.Pod, Address: change.Address, Reason: refusal.Code,
				Message: change.Message + ", but " + refusal.Message, Unanswered: refusal.unanswered,
			})
		}
	}
	set.Changes = approved
	if refusal.Code != "" {
		fx.warn(refusal.Code, "set %q waits to %s: %s", s.name, ledger.Summarize(withheld), refusal.Message)
	}
	return set, fx
}

// bypassesHooks reports whether a change must not wait for a Write hook: an operator forced
// it, it removes a lost address, or it brings back a backend that the set cannot do without.
func bypassesHooks(s *backendSet, change event.Change) bool {
	node := s.Cluster.Machine(change.Node, change.NodeUID)
	leaves := change.Action == v1alpha1.ActionDrain || change.Action == v1alpha1.ActionRemove
	forced := leaves && node != nil && node.Drain != nil && node.Drain.Force
	restores := change.Reason == v1alpha1.ReasonReloaded || change.Reason == v1alpha1.ReasonBelowMinBackends
	return forced || restores || addressIsLost(change.Reason)
}

// addressIsLost reports whether a backend leaves because its address is no longer its owner's, and may soon be anyone's.
func addressIsLost(reason v1alpha1.Reason) bool {
	return reason == v1alpha1.ReasonNodeGone || reason == v1alpha1.ReasonPodGone ||
		reason == v1alpha1.ReasonAddressChanged
}
