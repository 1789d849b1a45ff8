package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

// Notices hold no ages or other values that move by themselves: a pass that
// finds nothing new must leave the ledger as it is.

func (p *planner) notify(severity v1alpha1.Severity, reason v1alpha1.Reason, format string, args ...any) {
	p.record.Notices = append(p.record.Notices, v1alpha1.Notice{Severity: severity, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// IsFailure reports whether a notice keeps its registrar from being Ready.
func IsFailure(n v1alpha1.Notice) bool { return n.Severity != v1alpha1.SeverityWarning }

// HasNotice reports whether the record has a notice with the reason.
func HasNotice(record *v1alpha1.BalancerRecord, reason v1alpha1.Reason) bool {
	return slices.ContainsFunc(record.Notices, func(n v1alpha1.Notice) bool { return n.Reason == reason })
}

// report says what a person should know about the set.
func (s *setPlanner) report() {
	s.reportHeld()
	s.reportUnproven()
	switch {
	case !s.named || s.rules.invalid != nil:
	case !s.observed.exists:
		s.notify(v1alpha1.SeverityError, v1alpha1.ReasonSetNotFound, "the balancer has no backend set %q: create it, or correct backendSetName", s.name)
	case s.familyMismatch():
		s.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonInvalidSpec, "set %q takes only %s addresses: remove spec.ipFamily", s.name, s.observed.Family)
	case s.rivals.lockedBy != "":
		s.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonConflict,
			"set %q also belongs to the older registrar %q, and one of the two is Exclusive: delete one, or make both Shared", s.name, s.rivals.lockedBy)
	default:
		s.reportDemand()
		s.reportRefused()
		s.reportCapacity()
		s.reportUnready()
	}
}

func (s *setPlanner) reportDemand() {
	for _, err := range s.demand.unknown {
		s.notify(v1alpha1.SeverityError, v1alpha1.ReasonServiceUnavailable, "%v; its backends in set %q stay meanwhile", err, s.name)
	}
	for _, older := range slices.Sorted(maps.Keys(s.conflicts)) {
		s.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonConflict,
			"the older registrar %q also claims %s in set %q: delete one, or give them different nodes or ports", older, text.Some(s.conflicts[older]), s.name)
	}
	if len(s.demand.unknown) > 0 {
		return
	}
	if _, ours := s.demand.port(s.observed.HealthCheckPort); !ours && s.observed.HealthCheckPort != 0 && s.pinnedToOldPort() {
		s.next.PinnedPort = int32(s.observed.HealthCheckPort)
		s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonHealthCheckPinned,
			"the health check of set %q is pinned to port %d, which the backends have left: set its port to 0, so that it checks each backend's own", s.name, s.observed.HealthCheckPort)
	}
	var noAddress []string
	for _, note := range s.result.Skipped {
		if note.Reason == v1alpha1.ReasonNoAddress {
			noAddress = append(noAddress, note.Node)
		}
	}
	switch {
	case len(s.demand.wants)+len(s.passedOver) > 0:
		if len(noAddress) > 0 {
			s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonNoAddress, "set %q skips %s, for want of an address of the right type and family", s.name, text.Some(noAddress))
		}
	case len(s.result.Skipped) > 0:
		first := s.result.Skipped[0]
		s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonNoNodes, "no node can join set %q; for %s, %s", s.name, first.Node, first.Message)
	case len(s.demand.skipped) == 0:
		s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonNoNodes, "no node is selected for set %q: check spec.nodeSelector", s.name)
	}
}

// pinnedToOldPort tells a check on a port that our backends had from one on a
// port of its own, such as kube-proxy's. The warning outlives those backends.
func (s *setPlanner) pinnedToOldPort() bool {
	port := s.observed.HealthCheckPort
	return s.last.PinnedPort == int32(port) ||
		slices.ContainsFunc(s.last.Backends, func(b v1alpha1.BackendRecord) bool { return b.Node != "" && addressOf(&b).Port() == port })
}

func (s *setPlanner) reportHeld() {
	held := map[v1alpha1.Reason][]Note{}
	for _, note := range s.result.Held {
		held[note.Reason] = append(held[note.Reason], note)
	}
	for _, reason := range slices.Sorted(maps.Keys(held)) {
		severity := v1alpha1.SeverityWarning
		if reason == v1alpha1.ReasonShrinkHeld {
			severity = v1alpha1.SeverityStalled
		}
		s.notify(severity, reason, "set %q keeps %s: %s", s.name, text.Some(names(held[reason])), held[reason][0].Message)
	}
}

// reportRefused takes refusals for a failing sync once they are not the exception.
func (s *setPlanner) reportRefused() {
	refused, registered := tally(&s.next)
	if len(refused) == 0 {
		return
	}
	severity := v1alpha1.SeverityWarning
	if len(refused) > registered {
		severity = v1alpha1.SeverityError
	}
	nodes := make([]string, len(refused))
	for i, b := range refused {
		nodes[i] = b.Node
	}
	s.notify(severity, v1alpha1.ReasonRefused, "the balancer refuses %s in set %q, and is asked again every %s: %s", text.Some(nodes), s.name, refusalRetry, refused[0].Refusal.Message)
}

// reportCapacity is silent about a subset that maxBackends asked for.
func (s *setPlanner) reportCapacity() {
	if s.outOfRoom || len(s.passedOver) > 0 && len(s.demand.wants) < maxBackends(&s.Registrar.Spec) {
		s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonOverCapacity,
			"set %q has no room for every wanted backend within the balancer's limits and the ledger's %d, so it holds a subset: narrow spec.nodeSelector, or set spec.maxBackends", s.name, v1alpha1.MaxLedgerBackends)
	}
}

func (s *setPlanner) reportUnready() {
	var unready []string
	for _, b := range s.next.Backends {
		if node := s.Cluster.Machine(b.Node, b.NodeUID); node != nil && b.Registered && b.Leaving == "" && (!node.Ready || node.Cordoned) {
			unready = append(unready, b.Node)
		}
	}
	if len(unready) > 0 {
		s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonKeptNotReady,
			"set %q keeps %s, though NotReady or cordoned, and leaves it to the health check; see drain.onNotReady and drain.onCordon", s.name, text.Some(unready))
	}
}

// LeftBehind names the backends that letting go of the record would leave at its balancer.
func LeftBehind(record *v1alpha1.BalancerRecord) string {
	var backends []string
	for set, backend := range record.Backends() {
		backends = append(backends, set+"/"+backend.Address)
	}
	return text.Some(backends)
}

func names(notes []Note) []string {
	list := make([]string, len(notes))
	for i, note := range notes {
		list[i] = cmp.Or(note.Node, note.Address)
	}
	return list
}
