package plan

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// fallback goes on wanting the nodes while the pods that should replace them fail their health checks.
// That can last for days, in which nodes join and leave, and pods move between them.
func fallback(s *backendSet) (*backendSet, effects) {
	var fx effects
	var ports []target.Port
	for _, pods := range s.desired.Ports.Pods {
		_, wanted := s.desired.Ports.Find(pods.OnNodes.Number)
		if wanted || !s.nodesServeAt(pods.OnNodes.Number) {
			continue
		}
		if failing := s.firstFailing(pods); failing != nil {
			ports = append(ports, pods.OnNodes)
			why := unreachable("pod", failing.Owner(), failing.Address, s.observed.ByAddress[failing.Address])
			fx.notify(v1alpha1.SeverityError, why.Code, "set %q keeps using nodes, since %s", s.name, why.Message)
		}
	}
	if len(ports) == 0 {
		return s, fx
	}

	nodes := s.rules.SelectNodes(ports, &s.observed.Set, s.recorded, s.Now)
	room := s.Registrar.Spec.MaxSize() - len(s.recorded.Backends)
	for _, address := range slices.SortedFunc(maps.Keys(nodes.Targets), netip.AddrPort.Compare) {
		if !nodes.Targets[address].InSet {
			if room--; room < 0 {
				delete(nodes.Targets, address)
			}
		}
	}
	maps.Copy(nodes.Targets, s.desired.Targets)
	maps.Copy(nodes.Skipped, s.desired.Skipped)
	maps.Copy(nodes.Unwanted, s.desired.Unwanted)

	next := *s
	d := &next.desired
	d.Targets, d.Skipped, d.Unwanted = nodes.Targets, nodes.Skipped, nodes.Unwanted
	d.Ports.Known, d.ChangesAt = slices.Concat(d.Ports.Known, ports), slices.Concat(d.ChangesAt, nodes.ChangesAt)
	return &next, fx
}

// nodesServeAt reports whether the ledger has a node at the port which has not begun to drain.
func (s *backendSet) nodesServeAt(port uint16) bool {
	return port != 0 && slices.ContainsFunc(s.recorded.Backends, func(b v1alpha1.BackendRecord) bool {
		return b.Pod == "" && b.NodeUID != "" && b.Registered && !b.OwnsDrain && b.AddrPort().Port() == port
	})
}

// firstFailing returns the Service's pod with the lowest address that fails its health check, or nil.
func (s *backendSet) firstFailing(pods target.PodPort) (first *target.Target) {
	for address, t := range s.desired.Targets {
		b := s.observed.ByAddress[address]
		fails := t.Pod != nil && pods.Selects(t.Pod) && b != nil && b.Health == provider.Unhealthy
		if fails && !s.Registrar.Spec.Skips(v1alpha1.PhaseHealthy) && (first == nil || address.Compare(first.Address) < 0) {
			first = t
		}
	}
	return first
}

func unreachable(kind, owner string, address netip.AddrPort, b *provider.Backend) target.Reason {
	return target.Because(v1alpha1.ReasonUnreachable, "the %s %s fails its health check at %s (%s); "+
		"check that the balancer can reach %[1]s addresses, or change targetType back",
		kind, owner, address, cmp.Or(b.HealthDetail, "the balancer gives no reason"))
}
