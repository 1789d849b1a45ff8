package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

// want is a backend that a spec and the cluster call for.
type want struct {
	address netip.AddrPort
	node    *event.Node
	port    port
	// member means that the node was in the set before this plan.
	member bool
}

// demand is what one registrar wants of one set, before any ceiling.
type demand struct {
	wants map[netip.AddrPort]*want
	ports []port
	// unknown has an error for each source whose port is not known.
	unknown []error
	// skipped has the selected nodes that are not wanted, and why.
	skipped map[types.UID]verdict
	// changesAt is when a gate's value will have lasted long enough.
	changesAt []time.Time
	// undecided means that a gate has yet to say whether some member may stay.
	undecided bool
}

// demandOf goes through the nodes for one registrar and set.
func demandOf(r *rules, set *observedSet, record v1alpha1.SetRecord, now time.Time) demand {
	d := demand{wants: map[netip.AddrPort]*want{}, skipped: map[types.UID]verdict{}}
	d.ports, d.unknown = r.ports(record.Name)

	members := map[types.UID]v1alpha1.Reason{} // each with why it is leaving, if it is
	for _, backend := range record.Backends {
		if backend.Since != nil || set.has(addressOf(&backend)) {
			members[backend.NodeUID] = cmp.Or(members[backend.NodeUID], backend.Leaving)
		}
	}

	newest := sync.OnceValue(func() map[netip.Addr]*event.Node { return r.newestByAddress(set.Family) })
	for _, node := range r.cluster.Nodes {
		if !r.selects(node) {
			continue
		}
		ready := r.readiness(node, now)
		if !ready.until.IsZero() {
			d.changesAt = append(d.changesAt, ready.until)
		}
		addr, noAddress := r.address(node, set.Family)
		leaving, member := members[node.UID]
		member = member || slices.ContainsFunc(d.ports, func(p port) bool { return set.has(netip.AddrPortFrom(addr, p.number)) })

		// Readiness is asked of a node that joins. One that is in stays as it is.
		objection := cmp.Or(r.dismissal(node), ready.leave, noAddress)
		switch {
		case objection.reason != "":
		case !node.Ready && newest()[addr].Created.After(node.Created) && r.dismissal(newest()[addr]).reason != "":
			// What is left of a machine that rejoined under another name must not cancel its drain.
			objection = because(v1alpha1.ReasonNodeNotReady, "the Node is not Ready, and the newer %s, which has its address, is to be out", newest()[addr].Name)
		case ready.reason == "":
		case !member:
			objection = ready.verdict
		case r.stillUnready(leaving, ready):
			objection = verdict{leaving, ready.message}
		}
		if objection.reason == "" {
			objection = d.add(node, addr, member)
			d.undecided = d.undecided || member && ready.undecided
		}
		if objection.reason != "" {
			d.skipped[node.UID] = objection
		}
	}
	return d
}

// add wants the node at every port that admits it, and objects if none does.
func (d *demand) add(node *event.Node, addr netip.Addr, member bool) verdict {
	var objection verdict
	admitted := false
	for _, port := range d.ports {
		if !port.admits(node) {
			objection = noEndpoint(port)
			continue
		}
		admitted = true
		address := netip.AddrPortFrom(addr, port.number)
		// Of two Nodes with one address, the newer is the machine that has it now.
		if rival := d.wants[address]; rival == nil || node.Created.After(rival.node.Created) {
			d.wants[address] = &want{address: address, node: node, port: port, member: member}
		}
	}
	if admitted {
		return verdict{}
	}
	return objection
}

func noEndpoint(p port) verdict {
	return because(v1alpha1.ReasonNoEndpoint, "the node has no ready endpoint of %s", p.endpoint)
}

func (d *demand) port(number uint16) (port, bool) {
	i := slices.IndexFunc(d.ports, func(p port) bool { return p.number == number })
	if i < 0 {
		return port{}, false
	}
	return d.ports[i], true
}

// mayWant reports whether an address could turn out to be wanted, once every port is known.
func (d *demand) mayWant(address netip.AddrPort) bool {
	_, known := d.port(address.Port())
	return len(d.unknown) > 0 && !known
}
