// Package ledger reads and updates a registrar's record of the backends that it
// owns. It does no I/O.
package ledger

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// State is where a backend is in its life. Status, phases, metrics and the
// commands all take it from [StateOf].
type State string

// The states, in the order that a backend goes through them.
const (
	// Joining is a backend that is desired, but that the last read did not show.
	Joining State = "Joining"
	// Serving is in the set, and stays. It need not be healthy: see [Good].
	Serving State = "Serving"
	// Leaving should go, but still gets new connections. If it is held, its record says why.
	Leaving State = "Leaving"
	// Draining has the drain flag, and its open connections have time to finish.
	Draining State = "Draining"
	// Drained gets no traffic. It stays in the set at an operator's request, or until a pod has left.
	Drained State = "Drained"
	// Removing is being removed, or is not yet known to be gone.
	Removing State = "Removing"
	// Absent has no record.
	Absent State = "Absent"
)

// StateOf returns the state of a backend, whose record may be nil.
func StateOf(b *v1alpha1.BackendRecord) State {
	switch {
	case b == nil:
		return Absent
	case b.Leaving == "" && !b.Registered:
		return Joining
	case b.Leaving == "":
		return Serving
	case b.Pending == v1alpha1.ActionRemove || !b.Registered:
		return Removing
	case b.Drained:
		return Drained
	case b.DrainStart != nil:
		return Draining
	case (b.Leaving == v1alpha1.ReasonNodeGone || b.Leaving == v1alpha1.ReasonPodGone) && b.Held == "":
		return Removing
	}
	return Leaving
}

// Good reports whether the record shows a backend that takes new connections and passes its health check.
func Good(spec *v1alpha1.LBRegistrarSpec, b *v1alpha1.BackendRecord) bool {
	return b.Registered && !b.Standby && b.DrainStart == nil && Passes(spec, provider.Health(b.Health))
}

// Passes reports whether the spec accepts a backend with this health as healthy.
func Passes(spec *v1alpha1.LBRegistrarSpec, health provider.Health) bool {
	return health == provider.Healthy || health == provider.Unchecked || spec.Skips(v1alpha1.PhaseHealthy)
}

// HasFormerSet reports whether the record has a set that the spec does not name at its balancer.
func HasFormerSet(spec *v1alpha1.LBRegistrarSpec, record *v1alpha1.BalancerRecord) bool {
	namesBalancer, names := slices.Contains(spec.BalancerIDs(), record.ID), spec.SetNames()
	return slices.ContainsFunc(record.Sets, func(set v1alpha1.SetRecord) bool {
		return !namesBalancer || !slices.Contains(names, set.Name)
	})
}

// OwnsFlags reports whether lbreg has set, or is setting, a drain or offline flag that it may have to clear.
func OwnsFlags(record *v1alpha1.BalancerRecord) bool {
	return slices.ContainsFunc(record.Sets, OwnsFlagsIn)
}

// OwnsFlagsIn is [OwnsFlags] for one set.
func OwnsFlagsIn(set v1alpha1.SetRecord) bool {
	return slices.ContainsFunc(set.Backends, func(b v1alpha1.BackendRecord) bool {
		return b.OwnsDrain || b.OwnsOffline
	})
}

// IsFailure reports whether a notice keeps its registrar from being Ready.
func IsFailure(n v1alpha1.Notice) bool { return n.Severity != v1alpha1.SeverityWarning }

// HasNotice reports whether the record has a notice with the reason.
func HasNotice(record *v1alpha1.BalancerRecord, reason v1alpha1.Reason) bool {
	return slices.ContainsFunc(record.Notices, func(n v1alpha1.Notice) bool { return n.Reason == reason })
}

// LeftBehind names the backends that would stay at the balancer if the record were dropped.
func LeftBehind(record *v1alpha1.BalancerRecord) string {
	var backends []string
	for set, backend := range record.Backends() {
		backends = append(backends, set+"/"+backend.Address)
	}
	return text.Some(backends)
}

// IsFull reports whether the last plan had no room in the set for one more backend.
func IsFull(spec *v1alpha1.LBRegistrarSpec, set *v1alpha1.SetRecord) bool {
	return set != nil && (int(set.Wanted) >= spec.MaxSize() || set.Full)
}

// FindBalancer returns a registrar's record of a balancer, which is empty if there is none. It makes no copy.
func FindBalancer(r *v1alpha1.LBRegistrar, id string) *v1alpha1.BalancerRecord {
	if l := r.Ledger; l != nil {
		if i := slices.IndexFunc(l.Balancers, func(b v1alpha1.BalancerRecord) bool { return b.ID == id }); i >= 0 {
			return &l.Balancers[i]
		}
	}
	return &v1alpha1.BalancerRecord{ID: id}
}

// FindSet returns the record of a set, or nil.
func FindSet(record *v1alpha1.BalancerRecord, name string) *v1alpha1.SetRecord {
	if i := slices.IndexFunc(record.Sets, func(s v1alpha1.SetRecord) bool { return s.Name == name }); i >= 0 {
		return &record.Sets[i]
	}
	return nil
}

// FindBackend searches records that are sorted [ByAddress]. It returns nil if none has the address.
func FindBackend(backends []v1alpha1.BackendRecord, address string) *v1alpha1.BackendRecord {
	if i, found := slices.BinarySearchFunc(backends, v1alpha1.BackendRecord{Address: address}, ByAddress); found {
		return &backends[i]
	}
	return nil
}

// ByAddress is the order of a set's records.
func ByAddress(a, b v1alpha1.BackendRecord) int { return cmp.Compare(a.Address, b.Address) }
