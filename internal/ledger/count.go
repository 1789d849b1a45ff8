package ledger

import (
	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// LastingFailure is how many failures in a row show that an error is more than a brief one.
const LastingFailure = 3

// Outdated says why a record no longer follows its balancer, or returns "".
// The health of an outdated record's backends is unknown, whatever it says.
func Outdated(r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord) v1alpha1.Reason {
	failure := record.Failure
	cannotRead := failure != nil && failure.Set == "" && failure.Attempts >= LastingFailure
	switch {
	case r.Suspended():
		return v1alpha1.ReasonSuspended
	case r.Status.LedgerError(record.ID) != "":
		return v1alpha1.ReasonLedgerNotSaved
	case cannotRead:
		return failure.Reason
	}
	return ""
}

// Count counts the backends in a registrar's ledger.
func Count(r *v1alpha1.LBRegistrar) (counts v1alpha1.BackendCounts) {
	if r.Ledger == nil {
		return counts
	}
	for i := range r.Ledger.Balancers {
		record := &r.Ledger.Balancers[i]
		for _, set := range record.Sets {
			counts.Wanted += set.Wanted
			counts.NotOurs += set.NotOurs
		}
		outdated := Outdated(r, record) != ""
		for _, b := range record.Backends() {
			if b.Registered {
				countRegistered(&counts, &r.Spec, b, outdated)
			}
		}
	}
	return counts
}

func countRegistered(
	counts *v1alpha1.BackendCounts, spec *v1alpha1.LBRegistrarSpec, b *v1alpha1.BackendRecord, outdated bool,
) {
	counts.Registered++
	switch {
	case !outdated && Good(spec, b):
		counts.Healthy++
	case outdated || provider.Health(b.Health) == provider.HealthUnknown:
		counts.Unknown++
	}
	if state := StateOf(b); state == Draining || state == Drained {
		counts.Draining++
	}
	if b.Pod != "" {
		counts.Pods++
	}
	if b.Held != "" {
		counts.Held++
	}
}
