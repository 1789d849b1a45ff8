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

// fallback goes on wanting the former target type while the backends that should replace it fail their health checks.
// That can last for days, in which nodes join and leave, and pods are replaced.
func fallback(s *backendSet) (*backendSet, effects) {
	ports, fx := s.fallbackPorts()
	if len(ports.Known)+len(ports.Pods) == 0 {
		return s, fx
	}

	former := s.rules.SelectAt(ports, &s.observed.Set, s.recorded, s.Now)
	room := s.Registrar.Spec.MaxSize() - len(s.recorded.Backends)
	for _, address := range slices.SortedFunc(maps.Keys(former.Targets), netip.AddrPort.Compare) {
		if !former.Targets[address].InSet {
			if room--; room < 0 {
				delete(former.Targets, address)
			}
		}
	}
	maps.Copy(former.Targets, s.desired.Targets)
	maps.Copy(former.Skipped, s.desired.Skipped)
	maps.Copy(former.Unwanted, s.desired.Unwanted)

	next := *s
	d := &next.desired
	d.Targets, d.Skipped, d.Unwanted = former.Targets, former.Skipped, former.Unwanted
	d.Ports.Known, d.Ports.Pods = slices.Concat(d.Ports.Known, ports.Known), slices.Concat(d.Ports.Pods, ports.Pods)
	d.ChangesAt = slices.Concat(d.ChangesAt, former.ChangesAt)
	return &next, fx
}

// fallbackPorts returns the ports of the former target type whose replacement fails.
func (s *backendSet) fallbackPorts() (ports target.Ports, fx effects) {
	fails := func(former, kind string, replaces func(*target.Target) bool) bool {
		t := s.firstFailing(replaces)
		if t != nil {
			why := unreachable(kind, t.Owner(), t.Address, s.observed.ByAddress[t.Address])
			fx.notify(v1alpha1.SeverityError, why.Code, "set %q keeps using %s, since %s", s.name, former, why.Message)
		}
		return t != nil
	}
	for _, pods := range s.desired.Ports.Pods {
		isPod := func(t *target.Target) bool { return t.Pod != nil && pods.Selects(t.Pod) }
		_, wanted := s.desired.Ports.Find(pods.OnNodes.Number)
		if !wanted && s.nodesServeAt(pods.OnNodes.Number) && fails("nodes", "pod", isPod) {
			ports.Known = append(ports.Known, pods.OnNodes)
		}
	}
	for _, source := range s.serviceSources() {
		if source.TargetsPods() || !slices.Contains(s.recorded.PodServices, source.Service.Key()) {
			continue
		}
		pods, err := s.rules.PodPort(source, s.observed.Protocol)
		isNode := func(t *target.Target) bool { return t.Pod == nil && t.Port.Number == pods.OnNodes.Number }
		if err == nil && fails("pods", "node", isNode) {
			ports.Pods = append(ports.Pods, pods)
		}
	}
	return ports, fx
}

// podServices returns the next [v1alpha1.SetRecord.PodServices].
func (s *backendSet) podServices(rows []row) (services []string) {
	if s.Registrar.Spec.DryRun {
		return s.recorded.PodServices
	}
	good := func(r row) bool { return r.good(&s.Registrar.Spec) }
	isNode := func(r row) bool { return r.desired != nil && r.desired.Pod == nil }
	nodesServe := slices.ContainsFunc(rows, isNode) &&
		!slices.ContainsFunc(rows, func(r row) bool { return isNode(r) && !good(r) })
	for _, source := range s.serviceSources() {
		key := source.Service.Key()
		podServes := func(r row) bool { return r.pod != nil && slices.Contains(r.pod.Services, key) && good(r) }
		listed := slices.Contains(s.recorded.PodServices, key)
		if listed && !nodesServe || source.TargetsPods() && (listed || slices.ContainsFunc(rows, podServes)) {
			services = append(services, key)
		}
	}
	slices.Sort(services)
	return slices.Compact(services)
}

// serviceSources returns the set's sources that name a Service.
func (s *backendSet) serviceSources() []v1alpha1.Source {
	return slices.DeleteFunc(s.Registrar.Spec.Sources(), func(source v1alpha1.Source) bool {
		return source.Set != s.name || source.Service == nil
	})
}

// nodesServeAt reports whether the ledger has a node at the port which has not begun to drain.
func (s *backendSet) nodesServeAt(port uint16) bool {
	return port != 0 && slices.ContainsFunc(s.recorded.Backends, func(b v1alpha1.BackendRecord) bool {
		return b.Pod == "" && b.NodeUID != "" && b.Registered && !b.OwnsDrain && b.AddrPort().Port() == port
	})
}

// firstFailing returns the matching target with the lowest address that fails its health check, or nil.
func (s *backendSet) firstFailing(matches func(*target.Target) bool) (first *target.Target) {
	for address, t := range s.desired.Targets {
		b := s.observed.ByAddress[address]
		fails := matches(t) && b != nil && b.Health == provider.Unhealthy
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
