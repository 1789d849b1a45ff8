package plan

import (
	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

// blank reports whether a plugin shows nothing of the set. That is also what a
// broken one would show, so it does not prove that a backend has gone.
func (s *setPlanner) blank() bool {
	return s.Registrar.Spec.Plugin != nil && len(s.observed.byAddress) == 0
}

// absenceUnproven reports whether only a blank read speaks of the going of a backend that was once seen.
func (s *setPlanner) absenceUnproven(b *backend) bool { return s.blank() && b.record.Since != nil }

func (s *setPlanner) reportUnproven() {
	if len(s.unproven) > 0 {
		s.notify(v1alpha1.SeverityWarning, v1alpha1.ReasonAbsenceUnproven,
			"the plugin shows no backend at all in set %q, and lbreg did not remove %s, so the ledger keeps them until it shows one; if they are gone, run: lbreg release %s",
			s.name, text.Some(s.unproven), s.Registrar.Name)
	}
}
