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
	for _, records := range [][]v1alpha1.BackendRecord{cameBack(s), s.recorded.Backends} {
		for i := range records {
			if address := records[i].AddrPort(); address.IsValid() {
				recorded[address], addresses = &records[i], append(addresses, address)
			}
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
		// A pod at another's former address gets a new backend, so that it inherits neither its health nor its name.
		if lost, _ := podAddressLost(s, r); lost.Code != "" && r.observed != nil && s.others.claimant(address) == nil {
			r.desired = nil
		}
		r.inheritDrain(s.others.retiring[address])
		if flagCameBack(s, r) {
			r.next.OwnsDrain, r.next.OwnsOffline = true, r.observed.Offline
		}
		if awaitsFirstCheck(s, r) {
			fx.recheckAt(s.Observed.Started.Add(firstCheckTime))
		}
		r.recordRead(s)
		if until := r.next.DoubtUntil; until != nil {
			fx.recheckAt(s.nextPoll(until.Add(-ledger.LateWriteTime)))
			fx.recheckAt(until.Time)
		}
	}
	return rows, fx
}

// inheritDrain carries on a drain that was begun by a registrar which is leaving the set, as after a rename.
func (r *row) inheritDrain(from *v1alpha1.BackendRecord) {
	if from == nil || r.desired != nil {
		return
	}
	// Both may have listed the backend before the drain began.
	if r.recorded == nil || ownsFlag(from) && !ownsFlag(r.recorded) {
		next := &r.next
		next.OwnsDrain, next.OwnsOffline, next.DoubtUntil = from.OwnsDrain, from.OwnsOffline, from.DoubtUntil
		next.Leaving, next.Cause = from.Leaving, from.Cause
		next.DrainStart, next.Drained = from.DrainStart, from.Drained
	}
}

func ownsFlag(b *v1alpha1.BackendRecord) bool { return b.OwnsDrain || b.OwnsOffline }

// recordRead copies what the read showed into the next record.
func (r *row) recordRead(s *backendSet) {
	next := &r.next
	if next.DoubtUntil != nil && !s.Now.Before(next.DoubtUntil.Time) {
		next.DoubtUntil = nil
	}
	if !r.closed() {
		next.DrainStart, next.Drained = nil, false
	}
	if !r.outcomeUnknown() {
		// A balancer may hide the drain flag of a backend that is offline.
		next.OwnsOffline = r.offlineIsOurs()
		next.OwnsDrain = next.OwnsDrain && r.drainIsOurs()
	}
	if r.observed == nil {
		next.Registered, next.Health, next.Standby, next.Name = false, "", false, ""
		if next.Leaving != "" && (r.outcomeUnknown() || !s.emptyReadUnproven()) {
			next.Since = nil // it was meant to go, so its absence is not drift
		}
		return
	}
	if !next.Registered {
		next.Since, next.Suspect, next.Refusal = s.stamp(), false, nil
	}
	if !awaitsFirstCheck(s, r) {
		next.Health = string(r.observed.Health)
	}
	next.Registered = true
	weightless := r.observed.Weight == 0 && !r.observed.Incomplete
	next.Standby = r.observed.Standby && !r.offlineIsOurs() || r.observed.Drain && !next.OwnsDrain || weightless
	if !r.observed.Address.IsValid() {
		next.Name = r.observed.Name
	}
}
