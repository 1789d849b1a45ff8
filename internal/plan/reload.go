package plan

import (
	"cmp"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// lostInReload reports whether HAProxy has forgotten a server that is not wanted
// but was being kept. Left out, a reload would do what a safeguard had refused to.
func (s *setPlanner) lostInReload(b *backend) bool {
	last := findBackend(s.last.Backends, b.record.Address)
	if s.Registrar.Spec.HAProxy == nil || !s.observed.exists || s.Registrar.Deleting || last == nil || last.DrainStart != nil || last.Refusal != nil {
		return false
	}
	node := s.Cluster.Machine(last.Node, last.NodeUID)
	if node == nil || s.movedAway(b, node).reason != "" || s.rivals.claimant(b.address) != nil {
		return false
	}
	why, _ := s.softReason(b, node)
	return last.Held != "" || why.reason == "" && last.Since != nil
}

// restore adds it again. Whether it may leave is decided once a read shows it.
func (s *setPlanner) restore(b *backend) {
	port, _ := s.demand.port(b.address.Port())
	s.change(b, v1alpha1.ActionAdd, verdict{v1alpha1.ReasonDrift, "it went missing from the set while it was being kept"}, "",
		&provider.Backend{Address: b.address.Addr(), Port: b.address.Port(), Weight: cmp.Or(port.weight, int(s.Registrar.Spec.Weight), 1)})
	s.restored++
	s.remember(b)
}
