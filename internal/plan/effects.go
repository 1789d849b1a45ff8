package plan

import (
	"fmt"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// effects is what a stage returns besides its result.
type effects struct {
	notices  []v1alpha1.Notice
	hookUses []hookUse
	// rechecks are times at which the plan may differ without any change in the cluster.
	rechecks []time.Time
}

func (e *effects) add(others ...effects) {
	for _, other := range others {
		e.notices = append(e.notices, other.notices...)
		e.hookUses = append(e.hookUses, other.hookUses...)
		e.rechecks = append(e.rechecks, other.rechecks...)
	}
}

// notify adds a notice. Its message must hold no age or other value that moves
// by itself, because a sync that finds nothing new must leave the ledger unchanged.
func (e *effects) notify(severity v1alpha1.Severity, reason v1alpha1.Reason, format string, args ...any) {
	e.notices = append(e.notices,
		v1alpha1.Notice{Severity: severity, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (e *effects) warn(reason v1alpha1.Reason, format string, args ...any) {
	e.notify(v1alpha1.SeverityWarning, reason, format, args...)
}

func (e *effects) recheckAt(times ...time.Time) { e.rechecks = append(e.rechecks, times...) }

// recheckIn returns the wait until the first recheck after now, or 0 if there is none.
func (e *effects) recheckIn(now time.Time) (soonest time.Duration) {
	for _, at := range e.rechecks {
		if wait := at.Sub(now); wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return soonest
}
