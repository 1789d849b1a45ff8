package history

import (
	"cmp"
	"net/netip"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// observeNames logs what the balancer calls the backends that have joined. No decision has that: HAProxy's slot is
// chosen during the write. A reload may move any backend to another slot, so all are logged again after one.
func observeNames(s Sync, previous map[backendKey]*v1alpha1.BackendRecord) (events []event.Event) {
	for _, set := range s.After.Sets {
		joined := map[string]*v1alpha1.BackendRecord{}
		for i, b := range set.Backends {
			was := previous[backendKey{set.Name, b.Address}]
			if was == nil || !was.Registered || was.PodUID != b.PodUID || s.reloaded() {
				joined[b.Address] = &set.Backends[i]
			}
		}
		if len(joined) == 0 {
			continue
		}
		var names []event.BackendName
		for _, name := range NamesIn(s.Observed, set.Name) {
			if b := joined[name.Address]; b != nil {
				name.Node, name.Pod = b.Node, b.Pod
				names = append(names, name)
			}
		}
		target := event.Target{Registrar: s.Registrar, Balancer: s.After.ID, Set: set.Name}
		for _, list := range splitBySize(names) {
			events = append(events, event.New(event.NewID(), string(bus.Reconcile), event.BalancerNamed,
				s.Registrar, s.Time, event.NameReport{Target: target, Names: list}))
		}
	}
	return events
}

// NamesIn returns the names of a set's backends, apart from those that are named by their address, as OCI's are.
func NamesIn(observed provider.State, set string) (names []event.BackendName) {
	for _, s := range observed.Sets {
		if s.Name != set {
			continue
		}
		for _, b := range s.Backends {
			if address := netip.AddrPortFrom(b.Address, b.Port).String(); b.Address.IsValid() && b.Name != address {
				names = append(names, event.BackendName{Name: b.Name, Address: address})
			}
		}
	}
	return names
}

func describeNames(report event.NameReport, node string) string {
	var each []string
	for _, name := range report.Names {
		if node == "" || name.Node == node || name.Pod == node {
			each = append(each, name.Name+" is "+BackendName(cmp.Or(name.Pod, name.Node), name.Address))
		}
	}
	return report.Set + " at " + report.Balancer + ": " + text.Some(each)
}
