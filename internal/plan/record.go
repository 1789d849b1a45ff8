package plan

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

// Limits on the lists that reach the status.
const (
	maxNotOurs = 20
	maxPlanned = 100
)

// recordSet returns the set's next record in the ledger.
func recordSet(
	s *backendSet, rows []row, set Set, backends []v1alpha1.BackendRecord, baseline v1alpha1.Baseline,
) v1alpha1.SetRecord {
	record := v1alpha1.SetRecord{
		Name: s.name, Backends: backends, Removed: s.recorded.Removed, Flaps: s.recorded.Flaps,
		Protocol: s.observed.Protocol, PinnedPort: int32(s.staleHealthCheckPort()), PodServices: s.podServices(rows),
		Fallback: s.fallback,
		Wanted:   int32(len(s.desired.Targets)), Full: s.isFull(rows), Baseline: baseline,
		NotOurs: int32(len(set.NotOurs)), NotOursSample: set.NotOurs[:min(len(set.NotOurs), maxNotOurs)],
	}
	if len(s.desired.Ports.Pods) > 0 {
		record.PodFamily = string(s.observed.Family)
	}
	// The provider forgets its proof when lbreg restarts. It holds until the next reload.
	record.SurvivesReload = s.observed.SurvivesReload ||
		s.recorded.SurvivesReload && !s.reloadedSince(s.Registrar.Record.Started)
	if !s.Registrar.Spec.DryRun {
		record.Removed, record.Flaps = rememberRemoved(s, rows, set.Changes), countFlaps(s, rows)
		return record
	}
	for _, change := range set.Changes[:min(len(set.Changes), maxPlanned)] {
		record.Planned = append(record.Planned, change.String())
	}
	return record
}

// isFull is false for a subset that maxBackends asked for.
func (s *backendSet) isFull(rows []row) bool {
	return len(s.overLimit) > 0 && len(s.desired.Targets) < s.Registrar.Spec.MaxSize() ||
		slices.ContainsFunc(rows, func(r row) bool { return r.skipped.Code == v1alpha1.ReasonOverCapacity })
}

// recordWithheld marks the leaving backends whose change a Write hook holds.
func recordWithheld(record v1alpha1.SetRecord, withheld []Note) v1alpha1.SetRecord {
	if len(withheld) == 0 {
		return record
	}
	record.Backends = slices.Clone(record.Backends)
	for _, note := range withheld {
		if b := ledger.FindBackend(record.Backends, note.Address); b != nil && b.Leaving != "" && b.Held == "" {
			b.Held = note.Reason
		}
	}
	return record
}
