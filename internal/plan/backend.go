package plan

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// backend joins the three views of one address: ours, the balancer's and the cluster's.
type backend struct {
	address netip.AddrPort
	record  v1alpha1.BackendRecord
	// owned means that the ledger listed it before this plan.
	owned bool
	seen  *provider.Backend
	want  *want
	// undecided means that it stays because nothing is known against it.
	undecided bool
}

func (b *backend) drainIsOurs() bool { return b.seen != nil && b.seen.Drain && b.record.OwnsDrain }

// shut reports whether the backend takes no new connections. One that is offline may be unable to show a drain flag.
func (b *backend) shut() bool { return b.seen != nil && (b.seen.Drain || b.seen.Offline) }

// inDoubt reports whether a write may yet land on the backend.
func (b *backend) inDoubt() bool { return b.record.DoubtUntil != nil || b.record.Pending != "" }

func (b *backend) note(why verdict) Note {
	return Note{Node: b.record.Node, Address: b.record.Address, Reason: why.reason, Message: why.message}
}

// backends returns every address that the ledger, the balancer or the cluster knows of, in order.
func (s *setPlanner) backends() []*backend {
	all := map[netip.AddrPort]*backend{}
	at := func(address netip.AddrPort) *backend {
		if all[address] == nil {
			all[address] = &backend{address: address, record: v1alpha1.BackendRecord{Address: address.String()}}
		}
		return all[address]
	}
	for _, record := range s.last.Backends {
		if address := addressOf(&record); address.IsValid() {
			b := at(address)
			b.record, b.owned = record, true
		}
	}
	for address, seen := range s.observed.byAddress {
		at(address).seen = seen
	}
	for address, want := range s.demand.wants {
		at(address).want = want
	}
	backends := slices.SortedFunc(maps.Values(all), func(a, b *backend) int { return a.address.Compare(b.address) })
	for _, b := range backends {
		s.refresh(b)
	}
	return backends
}

// refresh copies what the read showed into the record.
func (s *setPlanner) refresh(b *backend) {
	r := &b.record
	if r.DoubtUntil != nil && !s.Now.Before(r.DoubtUntil.Time) {
		r.DoubtUntil = nil
	}
	if r.DoubtUntil != nil {
		s.poll(r.DoubtUntil.Add(-doubtTime))
		s.recheckAt(r.DoubtUntil.Time)
	}
	if !b.shut() {
		r.DrainStart, r.Drained = nil, false
	}
	if b.seen == nil || !b.seen.Drain {
		r.OwnsDrain = r.OwnsDrain && b.inDoubt()
	}
	if b.seen == nil {
		r.Registered, r.Health, r.Standby, r.Name = false, "", false, ""
		if r.Leaving != "" && (b.inDoubt() || !s.blank()) {
			r.Since = nil // it was meant to go, so its absence is no drift
		}
		return
	}
	if !r.Registered {
		r.Since = s.stamp()
	}
	if !r.Registered || b.want == nil {
		r.Suspect, r.Refusal = false, nil
	}
	r.Registered = true
	r.Health = string(b.seen.Health)
	r.Standby = b.seen.Standby || b.seen.Drain && !r.OwnsDrain
	if !b.seen.Address.IsValid() {
		r.Name = b.seen.Name
	}
}

// forget drops a backend that is neither there nor wanted, unless a write may still add it.
func (s *setPlanner) forget(b *backend) {
	b.record.Held = ""
	if s.absenceUnproven(b) {
		s.unproven = append(s.unproven, b.record.Address)
	}
	if b.inDoubt() || s.absenceUnproven(b) {
		s.remember(b)
	}
}

// remember puts the backend in the next ledger. A dry run takes on nothing new.
func (s *setPlanner) remember(b *backend) {
	if b.drainIsOurs() && b.record.DrainStart == nil {
		b.record.DrainStart = s.stamp()
	}
	if b.owned || !s.Registrar.Spec.DryRun {
		s.next.Backends = append(s.next.Backends, b.record)
	}
}

// takeLedgerRoom reports whether the ledger has room for the backend, and reserves it.
func (s *setPlanner) takeLedgerRoom(b *backend) bool {
	if b.owned {
		return true
	}
	if s.ledgerRoom <= 0 {
		return false
	}
	s.ledgerRoom--
	return true
}
