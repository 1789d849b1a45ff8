package plan

import (
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

// merge returns a row for every address that is desired, observed or recorded, in order.
func merge(s *backendSet) ([]row, effects) {
	recorded := make(map[netip.AddrPort]*v1alpha1.BackendRecord, len(s.recorded.Backends))
	var addresses []netip.AddrPort
	for i := range s.recorded.Backends {
		if address := s.recorded.Backends[i].AddrPort(); address.IsValid() {
			recorded[address], addresses = &s.recorded.Backends[i], append(addresses, address)
		}
	}
	for address := range s.observed.ByAddress {
		addresses = append(addresses, address)
	}
	for address := range s.desired.Targets {
		addresses = append(addresses, address)
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	addresses = slices.Compact(addresses)

	var fx effects
	fx.recheckAt(s.desired.ChangesAt...)
	rows := make([]row, len(addresses))
	for i, address := range addresses {
		r := &rows[i]
		r.address, r.recorded = address, recorded[address]
		r.desired, r.observed = s.desired.Targets[address], s.observed.ByAddress[address]
		if r.recorded != nil {
			r.next = *r.recorded
		} else {
			r.next.Address = address.String()
		}
		r.recordRead(s)
		if until := r.next.DoubtUntil; until != nil {
			fx.poll(until.Add(-ledger.LateWriteTime), s.Now)
			fx.recheckAt(until.Time)
		}
	}
	return rows, fx
}

// recordRead copies what the read showed into the next record.
func (r *row) recordRead(s *backendSet) {
	next := &r.next
	if next.DoubtUntil != nil && !s.Now.Before(next.DoubtUntil.Time) {
		next.DoubtUntil = nil
	}
	if !r.closed() {
		next.DrainStart, next.Drained = nil, false
	}
	if r.observed == nil || !r.observed.Drain {
		next.OwnsDrain = next.OwnsDrain && r.outcomeUnknown()
	}
	if r.observed == nil {
		next.Registered, next.Health, next.Standby, next.Name = false, "", false, ""
		if next.Leaving != "" && (r.outcomeUnknown() || !s.emptyReadUnproven()) {
			next.Since = nil // it was meant to go, so its absence is not drift
		}
		return
	}
	if !next.Registered {
		next.Since = s.stamp()
	}
	if !next.Registered || r.desired == nil {
		next.Suspect, next.Refusal = false, nil
	}
	next.Registered = true
	next.Health = string(r.observed.Health)
	next.Standby = r.observed.Standby || r.observed.Drain && !next.OwnsDrain
	if !r.observed.Address.IsValid() {
		next.Name = r.observed.Name
	}
}
