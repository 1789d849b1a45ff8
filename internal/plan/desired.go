package plan

import (
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// backendSet is what is known about one set. The stages after fallback only read it.
type backendSet struct {
	*Input
	rules *target.Rules
	hooks []*hookState

	name string
	// named is false for a former set, which the spec no longer names.
	named    bool
	recorded v1alpha1.SetRecord
	observed *observedSet
	others   others
	// desired is empty unless the set is active.
	desired target.Selection
	// overLimit has the targets that the stage limit took out of desired.
	overLimit map[netip.AddrPort]*target.Target
	// fallback is the former target type, if the stage fallback has put it in desired.
	fallback v1alpha1.TargetType
}

// desired returns each set to plan, with the targets that belong in it.
// Package target has the rules for which nodes those are.
func desired(in *Input, rules *target.Rules, hooks []*hookState) []backendSet {
	var sets []backendSet
	for _, name := range in.Registrar.SetNames() {
		s := backendSet{
			Input: in, rules: rules, hooks: hooks, name: name,
			named: slices.Contains(in.Registrar.namedSets(), name), recorded: in.Registrar.setRecord(name),
		}
		s.observed = observe(in, rules, s.recorded)
		s.others = othersIn(in, name, s.observed)
		if s.active() {
			s.desired = rules.Select(&s.observed.Set, s.recorded, in.Now)
		}
		sets = append(sets, s)
	}
	return sets
}

// active reports whether nodes can join the set.
func (s *backendSet) active() bool {
	return s.named && s.observed.exists && s.rules.Invalid == nil && s.others.lockedBy == "" && !s.familyMismatch()
}

// wantedKind is the word for the set's targets in a message.
func (s *backendSet) wantedKind() string {
	if ports := s.desired.Ports; len(ports.Pods) > 0 && len(ports.Known) == 0 {
		return "pod"
	}
	return "node"
}

func (s *backendSet) familyMismatch() bool {
	family := provider.Family(s.Registrar.Spec.IPFamily)
	return family != "" && s.observed.Family != "" && family != s.observed.Family
}

// emptyReadUnproven reports whether the read shows nothing of the set, and may be faulty.
// A broken plugin may return an empty set, so that does not prove that a backend was removed.
func (s *backendSet) emptyReadUnproven() bool {
	return !s.Observed.Capabilities.TrustEmptyRead && len(s.observed.ByAddress) == 0
}

// retained reports whether this is a former set whose backends stay. Only lbreg's own flags must go.
func (s *backendSet) retained() bool {
	return !s.named && s.Registrar.Spec.DeletionPolicy != v1alpha1.Deregister
}

// nextPoll returns when to read again while waiting for something that began at since.
// Reads grow rarer and stop after ten minutes. A backend that never turns healthy
// is then left to the resync, and does not keep a function running.
func (s *backendSet) nextPoll(since time.Time) time.Time {
	switch age := s.Now.Sub(since); {
	case age >= 10*time.Minute:
		return time.Time{}
	case s.observed.HealthError != nil:
		return s.Now.Add(healthRetry)
	default:
		return s.Now.Add(min(max(age/4, 500*time.Millisecond), 15*time.Second))
	}
}

// healthRetry is how long reads wait after the balancer failed to report health, often because it throttles.
const healthRetry = 20 * time.Second
