package plan

import (
	"net/netip"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

// This file has what the stages need to know about a balancer that reloads. A
// reload can drop backends, bring removed ones back, and hide open connections.

// lostInReload reports whether the balancer dropped a backend that is not desired but had
// to stay. If it were not restored, a reload would do what a safeguard had refused to do.
func lostInReload(s *backendSet, r *row) bool {
	if !s.Observed.Capabilities.RevertsOnReload || !s.observed.exists || s.Registrar.Deleting {
		return false
	}
	if r.recorded == nil || r.recorded.DrainStart != nil || r.recorded.Standby || r.recorded.Refusal != nil {
		return false
	}
	if s.others.claimant(r.address) != nil {
		return false
	}
	// Another registrar that lists it may have removed it, and would do so again each time.
	if s.others.owned[r.address] && !s.reloadedSince(s.Registrar.Record.Started) {
		return false
	}
	if why, _ := podAddressLost(s, r); why.Code != "" || r.isPod() && r.pod == nil {
		return false
	}
	if r.node == nil {
		return r.recorded.OutlivedNode && r.recorded.Held != ""
	}
	if addressChange(s, r).Code != "" {
		return false
	}
	why, _ := whyUndesired(s, r)
	return r.recorded.Held != "" || why.Code == "" && r.recorded.Since != nil
}

// firstCheckTime is how long a new worker gets to check every backend.
const firstCheckTime = time.Minute

// awaitsFirstCheck reports whether a backend's health is unknown only because the worker is new. Its record
// then keeps the last result, which the restored backend also goes by. The safeguards still go by the read.
func awaitsFirstCheck(s *backendSet, r *row) bool {
	if !s.Observed.Capabilities.RevertsOnReload || r.recorded == nil || !r.recorded.Registered || !r.open() {
		return false
	}
	checked := r.recorded.Health == string(provider.Healthy) || r.recorded.Health == string(provider.Unhealthy)
	return checked && r.observed.Health == provider.HealthUnknown && s.Now.Sub(s.Observed.Started) < firstCheckTime
}

// oldWorkersUntil returns how long a worker from before the last reload may have
// connections to the backend that deserve their drain time. It is zero if none can.
// A backend that was added since is no exception: the old worker may have had its address too.
func oldWorkersUntil(s *backendSet, r *row) time.Time {
	if !s.Observed.OldWorkers || r.request().Force {
		return time.Time{}
	}
	since := s.Observed.Started
	// HAProxy does not say whether it was started or reloaded. But no worker from before then knew a later Service or pod.
	port, _ := s.desired.Ports.Find(r.address.Port())
	if port.Created.After(since) || r.pod != nil && r.pod.Created.After(since) {
		return time.Time{}
	}
	if r.recorded != nil && r.recorded.DrainStart != nil && r.recorded.DrainStart.Time.Before(since) {
		since = r.recorded.DrainStart.Time
	}
	return since.Add(s.Registrar.Spec.DrainTimeout())
}

// servedByOldWorker reports whether a reload dropped a backend that may still have connections.
func servedByOldWorker(s *backendSet, r *row) bool {
	if r.node == nil || r.isPod() && r.pod == nil || r.recorded.Drained {
		return false
	}
	dropped := r.recorded.Registered || r.recorded.DrainStart != nil
	return dropped && s.Now.Before(oldWorkersUntil(s, r))
}

// cameBack returns the records of removed backends that a reload has brought back, so that they are removed again.
func cameBack(s *backendSet) []v1alpha1.BackendRecord {
	var records []v1alpha1.BackendRecord
	for _, removed := range s.recorded.Removed {
		record := v1alpha1.BackendRecord{
			Address: removed.Address, Node: removed.Node, NodeUID: removed.NodeUID,
			Pod: removed.Pod, PodUID: removed.PodUID,
		}
		observed := s.observed.ByAddress[record.AddrPort()]
		same := observed != nil && observed.Name == removed.Name
		if same && s.reloadedSince(removed.Started) && !s.others.owned[record.AddrPort()] {
			records = append(records, record)
		}
	}
	return records
}

// flagCameBack reports whether a reload, from an old state file, has set a flag again that lbreg had cleared.
func flagCameBack(s *backendSet, r *row) bool {
	if r.recorded == nil || r.recorded.Undrained == nil || r.recorded.Standby || !r.closed() {
		return false
	}
	recent := s.Observed.Started.Sub(r.recorded.Undrained.Time) < stateFileAge
	return recent && s.reloadedSince(s.Registrar.Record.Started)
}

const (
	// stateFileAge is how long after a change a reload is expected to undo it from a state file.
	// The configuration can bring a backend back for as long as it declares it.
	stateFileAge = time.Hour
	// maxRemembered bounds each of a set's lists of former backends, apart from declared ones.
	maxRemembered = 256
)

// rememberRemoved returns the set's removed backends, with those that the changes remove.
func rememberRemoved(s *backendSet, rows []row, changes []event.Change) []v1alpha1.RemovedBackend {
	if !s.Observed.Capabilities.RevertsOnReload {
		return nil
	}
	removed := slices.DeleteFunc(slices.Clone(s.recorded.Removed), func(b v1alpha1.RemovedBackend) bool {
		r := findRow(rows, b.Address)
		return r != nil && r.observed != nil && r.desired != nil
	})
	changed := s.reloadedSince(s.Registrar.Record.Started)
	for _, c := range changes {
		if c.Action != v1alpha1.ActionRemove || c.NodeUID == "" {
			continue
		}
		sameAddress := func(b v1alpha1.RemovedBackend) bool { return b.Address == c.Address }
		if i := slices.IndexFunc(removed, sameAddress); i >= 0 && !s.reloadedSince(removed[i].Started) {
			continue
		}
		changed, removed = true, append(slices.DeleteFunc(removed, sameAddress), v1alpha1.RemovedBackend{
			Address: c.Address, Name: c.Before.Name, Node: c.Node, NodeUID: c.NodeUID, Pod: c.Pod, PodUID: c.PodUID,
			At: *s.stamp(), Started: s.started(),
		})
	}
	if !changed {
		return removed // Expiry alone is not worth a write to the ledger.
	}
	excess := len(removed) - len(s.observed.Declared) - maxRemembered
	return slices.DeleteFunc(removed, func(b v1alpha1.RemovedBackend) bool {
		address, _ := netip.ParseAddrPort(b.Address)
		expired := s.Now.Sub(b.At.Time) > stateFileAge && !s.observed.Has(address)
		if s.declared(address) != nil || !expired && excess <= 0 {
			return false
		}
		excess--
		return true
	})
}

// declared returns a backend that is out of the set but still in the balancer's configuration, or nil.
func (s *backendSet) declared(address netip.AddrPort) *provider.Backend {
	return s.observed.declared[address]
}
