package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// fallback goes on wanting the former target type while the backends that should replace it fail their health checks.
// That can last for days, in which nodes join and leave, and pods are replaced.
func fallback(s *backendSet) (*backendSet, effects) {
	var fx effects
	var kept, joining target.Ports
	for _, pods := range s.desired.Ports.Pods {
		if _, wanted := s.desired.Ports.Find(pods.OnNodes.Number); wanted || !s.nodesServeAt(pods.OnNodes.Number) {
			continue
		}
		newPods := s.targets(func(t *target.Target) bool { return t.Pod != nil && pods.Selects(t.Pod) })
		if s.fallsBack(v1alpha1.TargetNode, newPods, &fx) {
			kept.Known = append(kept.Known, pods.OnNodes)
		}
	}
	for _, pods := range s.formerPodPorts() {
		nodes := s.targets(func(t *target.Target) bool { return t.Pod == nil && t.Port.Number == pods.OnNodes.Number })
		if s.fallsBack(v1alpha1.TargetPod, nodes, &fx) {
			kept.Pods = append(kept.Pods, pods)
		} else if !slices.ContainsFunc(nodes, s.passes) {
			// OCI takes minutes to report on the nodes, and a rollout may replace every pod meanwhile.
			joining.Pods = append(joining.Pods, pods)
		}
	}
	if len(kept.Known)+len(kept.Pods)+len(joining.Pods) == 0 {
		return s, fx
	}

	next := *s
	d := &next.desired
	former := s.rules.SelectAt(kept, &s.observed.Set, s.recorded, s.Now)
	for address, t := range s.rules.SelectAt(joining, &s.observed.Set, s.recorded, s.Now).Targets {
		if !t.InSet {
			former.Targets[address] = t
		}
	}
	s.dropWithoutRoom(former.Targets)
	maps.Copy(former.Targets, d.Targets)
	maps.Copy(former.Skipped, d.Skipped)
	maps.Copy(former.Unwanted, d.Unwanted)
	d.Targets, d.Skipped, d.Unwanted = former.Targets, former.Skipped, former.Unwanted
	d.Ports.Known, d.Ports.Pods = slices.Concat(d.Ports.Known, kept.Known), slices.Concat(d.Ports.Pods, kept.Pods)
	d.ChangesAt = slices.Concat(d.ChangesAt, former.ChangesAt)
	if len(kept.Pods) > 0 {
		next.fallback = v1alpha1.TargetPod
	} else if len(kept.Known) > 0 {
		next.fallback = v1alpha1.TargetNode
	}
	return &next, fx
}

// fallsBack reports whether the former type stays wanted, and notes why. Once a replacement has failed, all must pass:
// OCI reports no health for minutes after each change of a set's size.
func (s *backendSet) fallsBack(former v1alpha1.TargetType, replacements []*target.Target, fx *effects) bool {
	kind, formerKind := "node", "pod"
	if former == v1alpha1.TargetNode {
		kind, formerKind = formerKind, kind
	}
	var why string
	for _, t := range replacements {
		switch b := s.observed.ByAddress[t.Address]; {
		case b == nil || s.passes(t):
		case b.Health == provider.Unhealthy:
			fx.notify(v1alpha1.SeverityError, v1alpha1.ReasonUnreachable, "set %q keeps using %ss, since %s",
				s.name, formerKind, unreachable(kind, t.Owner(), t.Address, b).Message)
			return true
		case s.recorded.Fallback == former:
			why = fmt.Sprintf("a %s failed its health check, and the health of %s is not known now", kind, t.Owner())
		}
	}
	if why != "" {
		fx.notify(v1alpha1.SeverityError, v1alpha1.ReasonUnreachable,
			"set %q keeps using %ss, since %s", s.name, formerKind, why)
	}
	return why != ""
}

// targets returns the desired targets that match, by address.
func (s *backendSet) targets(matches func(*target.Target) bool) (all []*target.Target) {
	for _, t := range s.desired.Targets {
		if matches(t) {
			all = append(all, t)
		}
	}
	slices.SortFunc(all, func(a, b *target.Target) int { return a.Address.Compare(b.Address) })
	return all
}

func (s *backendSet) passes(t *target.Target) bool {
	b := s.observed.ByAddress[t.Address]
	return b != nil && ledger.Passes(&s.Registrar.Spec, b.Health)
}

// dropWithoutRoom deletes the new targets that would exceed maxBackends.
func (s *backendSet) dropWithoutRoom(targets map[netip.AddrPort]*target.Target) {
	room := s.Registrar.Spec.MaxSize() - len(s.recorded.Backends)
	for _, address := range slices.SortedFunc(maps.Keys(targets), netip.AddrPort.Compare) {
		if !targets[address].InSet {
			if room--; room < 0 {
				delete(targets, address)
			}
		}
	}
}

// formerPodPorts returns the ports of the Services whose pods the nodes have yet to replace.
func (s *backendSet) formerPodPorts() (ports []target.PodPort) {
	for _, source := range s.serviceSources() {
		listed := slices.Contains(s.recorded.PodServices, source.Service.Key())
		if listed && s.active() && !source.TargetsPods() && !s.nodesHaveTakenOver() {
			if port, err := s.rules.PodPort(source, s.observed.Protocol); err == nil {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// nodesHaveTakenOver reports whether every node is good. One may never be, so enough will do once the pods have gone.
func (s *backendSet) nodesHaveTakenOver() bool {
	nodes, good := s.targets(func(t *target.Target) bool { return t.Pod == nil }), 0
	for _, t := range nodes {
		if r := (row{observed: s.observed.ByAddress[t.Address]}); r.good(&s.Registrar.Spec) {
			good++
		}
	}
	anyPod := slices.ContainsFunc(s.recorded.Backends, func(b v1alpha1.BackendRecord) bool {
		return b.Pod != "" && s.observed.Has(b.AddrPort())
	})
	return good > 0 && (good == len(nodes) || !anyPod && good >= s.Registrar.Spec.MinSize())
}

// podServices returns the next [v1alpha1.SetRecord.PodServices].
func (s *backendSet) podServices(rows []row) (services []string) {
	if s.Registrar.Spec.DryRun {
		return s.recorded.PodServices
	}
	for _, source := range s.serviceSources() {
		key := source.Service.Key()
		podServes := func(r row) bool {
			return r.pod != nil && slices.Contains(r.pod.Services, key) && r.good(&s.Registrar.Spec)
		}
		listed := slices.Contains(s.recorded.PodServices, key)
		if listed && !s.nodesHaveTakenOver() || source.TargetsPods() && (listed || slices.ContainsFunc(rows, podServes)) {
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

func unreachable(kind, owner string, address netip.AddrPort, b *provider.Backend) target.Reason {
	return target.Because(v1alpha1.ReasonUnreachable, "the %s %s fails its health check at %s (%s); "+
		"check that the balancer can reach %[1]s addresses, or change targetType back",
		kind, owner, address, cmp.Or(b.HealthDetail, "the balancer gives no reason"))
}
