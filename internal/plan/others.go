package plan

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
)

// others is what the other registrars want and own in one set.
type others struct {
	// claims are in order of age, oldest first.
	claims []claim
	// owned has the backends in their ledgers.
	owned map[netip.AddrPort]bool
	// retiring has those of them whose owner is leaving the set under deletionPolicy Retain.
	retiring map[netip.AddrPort]*v1alpha1.BackendRecord
	// flagged has those with a drain or offline flag of an owner that still manages the set.
	flagged map[netip.AddrPort]bool
	// flagOwner names a registrar whose ledger claims a backend's flag, if it can be waited for.
	flagOwner map[netip.AddrPort]string
	// lockedBy names an older registrar that this one may not share the set with.
	lockedBy string
}

// claim is what one other registrar wants in the set.
type claim struct {
	registrar string
	older     bool
	// syncing is false if it is suspended or failing, and so cannot be waited for.
	syncing bool
	rules   *target.Rules
	record  v1alpha1.SetRecord
	target.Selection
}

// othersIn admits registrars to a set, oldest first. One that is Exclusive shares with no other.
func othersIn(in *Input, name string, set *observedSet) others {
	result := others{
		owned: map[netip.AddrPort]bool{}, flagged: map[netip.AddrPort]bool{},
		retiring: map[netip.AddrPort]*v1alpha1.BackendRecord{}, flagOwner: map[netip.AddrPort]string{},
	}
	var users []*Registrar
	if slices.Contains(in.Registrar.namedSets(), name) {
		users = append(users, &in.Registrar)
	}
	for i := range in.Others {
		other := &in.Others[i]
		retains := other.retains(name)
		for _, backend := range other.setRecord(name).Backends {
			result.owned[backend.AddrPort()] = true
			if ownsFlag(&backend) && willRead(in, other) {
				result.flagOwner[backend.AddrPort()] = other.Name
			}
			switch {
			case other.Spec.DryRun:
			case retains:
				result.retiring[backend.AddrPort()] = &backend
			case ownsFlag(&backend):
				result.flagged[backend.AddrPort()] = true
			}
		}
		if slices.Contains(other.namedSets(), name) && !other.Spec.DryRun {
			users = append(users, other)
		}
	}
	slices.SortFunc(users, byAge)

	for i, user := range users {
		oldest := users[0]
		exclusive := oldest.Spec.Ownership == v1alpha1.Exclusive || user.Spec.Ownership == v1alpha1.Exclusive
		switch lockedOut, self := i > 0 && exclusive, user == &in.Registrar; {
		case lockedOut && self:
			result.lockedBy = oldest.Name
		case !lockedOut && !self:
			rules, record := target.NewRules(&user.Spec, in.Cluster), user.setRecord(name)
			seen := in.Cluster.Registrar(user.Name)
			result.claims = append(result.claims, claim{
				syncing:   seen != nil && !seen.Suspended && user.Record.Failure == nil,
				registrar: user.Name, older: byAge(user, &in.Registrar) < 0, rules: rules, record: record,
				Selection: rules.Select(&set.Set, record, in.Now),
			})
		}
	}
	return result
}

// willRead reports whether the registrar can be expected to record a read of the balancer soon.
func willRead(in *Input, r *Registrar) bool {
	seen, failure := in.Cluster.Registrar(r.Name), r.Record.Failure
	failing := failure != nil && failure.Attempts >= ledger.LastingFailure
	return seen != nil && !seen.Suspended && !r.Spec.DryRun && !failing
}

// recordedNodes fills [target.Set.Recorded], so that registrars which share a set agree on which machine is new.
func recordedNodes(in *Input, name string) map[netip.Addr][]types.UID {
	shares := func(r Registrar) bool {
		return slices.Contains(r.namedSets(), name) || ledger.FindSet(&r.Record, name) != nil
	}
	if !slices.ContainsFunc(in.Others, shares) {
		return nil
	}
	nodes := map[netip.Addr][]types.UID{}
	for _, r := range append(slices.Clone(in.Others), in.Registrar) {
		if r.Spec.DryRun || r.retains(name) {
			continue
		}
		for _, b := range r.setRecord(name).Backends {
			if addr := b.AddrPort().Addr(); b.NodeUID != "" && b.Registered {
				nodes[addr] = append(nodes[addr], b.NodeUID)
			}
		}
	}
	return nodes
}

// claimant returns the oldest other registrar that wants the address and has room for it, or nil.
func (o *others) claimant(address netip.AddrPort) *claim {
	return o.first(func(c *claim) bool { return c.Targets[address] != nil && !c.hasNoRoomFor(address) })
}

// nextOwner returns a registrar that wants a backend which this one does not.
// Failing that, it returns one that may want it once its Service exists or its
// spec is fixed.
func (o *others) nextOwner(r *row) *claim {
	address, node := r.address, r.node
	owner := o.claimant(address)
	if owner != nil || node == nil || r.isPod() || !target.HasAddress(node, address.Addr()) {
		return owner
	}
	return o.first(func(c *claim) bool { return c.mayWant(address) && c.rules.DrainReason(node).Code == "" })
}

func (o *others) first(matches func(*claim) bool) *claim {
	for i := range o.claims {
		if matches(&o.claims[i]) {
			return &o.claims[i]
		}
	}
	return nil
}

// mayWant also covers a spec whose ports are known, but not its nodes.
func (c *claim) mayWant(address netip.AddrPort) bool {
	_, named := c.Ports.Find(address.Port())
	return c.Ports.MayBeUnknown(address.Port()) || named && c.rules.Invalid != nil
}

// takesSubset reports whether it has more targets than its maxBackends.
func (c *claim) takesSubset() bool { return len(c.Targets) > c.rules.Spec.MaxSize() }

// hasNoRoomFor reports whether it has chosen its subset, and the address is not in it.
func (c *claim) hasNoRoomFor(address netip.AddrPort) bool {
	full := c.takesSubset() && len(c.record.Backends) >= c.rules.Spec.MaxSize()
	return full && (ledger.FindBackend(c.record.Backends, address.String()) == nil || c.isHandingOver(address))
}

// isHandingOver reports whether it lists the backend only until another registrar does.
func (c *claim) isHandingOver(address netip.AddrPort) bool {
	b := ledger.FindBackend(c.record.Backends, address.String())
	return b != nil && b.Held == v1alpha1.ReasonHandingOver
}
