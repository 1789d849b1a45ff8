package plan_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// action is something that happens to the world.
type action func(*world)

func all(actions ...action) action {
	return func(w *world) {
		for _, do := range actions {
			do(w)
		}
	}
}

// settle lets the controller catch up, in the middle of a story's setting.
func settle(w *world) { w.run(0) }

// Nodes. Names are separated by spaces.

type nodeEdit func(*event.Node)

// numbered returns the names n00001 and so on.
func numbered(first, last int) string {
	var names []string
	for i := first; i <= last; i++ {
		names = append(names, fmt.Sprintf("n%05d", i))
	}
	return strings.Join(names, " ")
}

// ip is the address that a node gets: 10.0.0.1 for a, and 10.1.0.1 for n00001.
func ip(name string) netip.Addr {
	if i, err := strconv.Atoi(name[1:]); err == nil {
		return netip.AddrFrom4([4]byte{10, 1, byte(i >> 8), byte(i)})
	}
	return netip.AddrFrom4([4]byte{10, 0, 0, name[0] - 'a' + 1})
}

func nodes(names string, edits ...nodeEdit) action {
	return func(w *world) {
		for name := range strings.FieldsSeq(names) {
			id := w.cause()
			node := &event.Node{Name: name, UID: types.UID(id), Created: epoch.Add(time.Duration(w.serial)), Ready: true}
			addresses(ip(name).String())(node)
			w.names[ip(name)] = name
			w.cluster.Nodes = append(w.cluster.Nodes, node)
		}
		snapshot.SortNodes(w.cluster.Nodes)
		on(names, edits...)(w)
	}
}

func on(names string, edits ...nodeEdit) action {
	return func(w *world) {
		for name := range strings.FieldsSeq(names) {
			node := w.cluster.Node(name)
			for _, edit := range edits {
				edit(node)
			}
			node.Cause = w.cause()
		}
	}
}

func gone(names string) action {
	return func(w *world) {
		for name := range strings.FieldsSeq(names) {
			w.cluster.Departed[w.cluster.Node(name).UID] = w.cause()
			w.cluster.Nodes = slices.DeleteFunc(w.cluster.Nodes, func(n *event.Node) bool { return n.Name == name })
		}
	}
}

func addresses(internal ...string) nodeEdit {
	return func(n *event.Node) {
		n.Addresses = nil
		for _, address := range internal {
			n.Addresses = append(n.Addresses, v1alpha1.NodeAddress{Type: v1alpha1.InternalIP, Address: address})
		}
	}
}

func taints(keys ...string) nodeEdit { return func(n *event.Node) { n.Taints = keys } }
func zone(name string) nodeEdit      { return func(n *event.Node) { n.Zone = name } }
func instance(id string) nodeEdit    { return func(n *event.Node) { n.InstanceID = id } }
func serves(keys ...string) nodeEdit { return func(n *event.Node) { n.Endpoints = keys } }

func pool(name string) nodeEdit {
	return func(n *event.Node) { n.Labels = map[string]string{"pool": name} }
}

func asked(request v1alpha1.DrainRequest) nodeEdit {
	return func(n *event.Node) { n.Drain = &request }
}

func scaledDown(n *event.Node) { n.Taints = []string{"ToBeDeletedByClusterAutoscaler"} }
func notReady(n *event.Node)   { n.Ready = false }
func ready(n *event.Node)      { n.Ready = true }
func cordoned(n *event.Node)   { n.Cordoned = true }
func excluded(n *event.Node)   { n.Excluded = true }
func resumed(n *event.Node)    { n.Drain = nil }

// service gives the Service default/NAME the port 80, called http. With no node port it is missing.
func service(name string, nodePort int32) action {
	return func(w *world) {
		w.cluster.Services = slices.DeleteFunc(w.cluster.Services, func(s event.Service) bool { return s.Name == name })
		s := event.Service{Namespace: "default", Name: name, Missing: nodePort == 0, Cause: w.cause()}
		if !s.Missing {
			s.Ports = []event.ServicePort{{Name: "http", Port: 80, NodePort: nodePort}}
		}
		w.cluster.Services = append(w.cluster.Services, s)
	}
}

// Registrars.

type (
	spec     = v1alpha1.LBRegistrarSpec
	specEdit func(*spec)
)

// create adds a registrar that is younger than the others.
func create(name string, edits ...specEdit) action {
	return func(w *world) {
		w.registrars = append(w.registrars, &v1alpha1.LBRegistrar{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(epoch.Add(time.Duration(w.serial) * time.Second))},
			Spec:       spec{LoadBalancerID: "lb", BackendSetName: "http", Port: 80},
			Ledger:     &v1alpha1.Ledger{},
		})
		w.cluster.Registrars = append(w.cluster.Registrars, event.Registrar{Name: name})
		editOf(name, edits...)(w)
	}
}

func edit(edits ...specEdit) action { return editOf("web", edits...) }

func editOf(name string, edits ...specEdit) action {
	return func(w *world) {
		r := w.registrar(name)
		for _, edit := range edits {
			edit(&r.Spec)
		}
		r.Generation++
		w.cluster.Registrar(name).Cause = w.cause()
	}
}

// deleteWeb leaves the registrar waiting on its finalizer, and dropWeb takes it away.
func deleteWeb(w *world) {
	edit()(w)
	w.registrar("web").DeletionTimestamp = &metav1.Time{Time: w.now}
}

func dropWeb(w *world) {
	w.registrars = slices.DeleteFunc(w.registrars, func(r *v1alpha1.LBRegistrar) bool { return r.Name == "web" })
}

func port(number int32) specEdit           { return func(s *spec) { s.Port = number } }
func weight(n int32) specEdit              { return func(s *spec) { s.Weight = n } }
func inSet(name v1alpha1.SetName) specEdit { return func(s *spec) { s.BackendSetName = name } }
func atLeast(n int32) specEdit             { return func(s *spec) { s.MinBackends = &n } }
func atMost(n int32) specEdit              { return func(s *spec) { s.MaxBackends = &n } }
func skip(phase v1alpha1.Phase) specEdit {
	return func(s *spec) { s.SkipPhases = []v1alpha1.Phase{phase} }
}

func selects(pools ...string) specEdit {
	return func(s *spec) {
		s.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "pool", Operator: metav1.LabelSelectorOpIn, Values: pools}}}
	}
}

func exclusive(s *spec)  { s.Ownership = v1alpha1.Exclusive }
func deregister(s *spec) { s.DeletionPolicy = v1alpha1.Deregister }
func dryRun(s *spec)     { s.DryRun = true }
func onNotReady(s *spec) { s.Drain.OnNotReady = true }
func onCordon(s *spec)   { s.Drain.OnCordon = true }

// from adds an entry to spec.services.
func from(service string, set v1alpha1.SetName) specEdit {
	return func(s *spec) {
		s.Services = append(s.Services, v1alpha1.ServicePort{Namespace: "default", Name: service, Port: intstr.FromInt32(80), BackendSetName: set})
	}
}

func byEndpoints(s *spec) { s.Services[len(s.Services)-1].FilterByEndpoints = new(true) }

// The balancer.

type backendEdit func(*provider.Backend)

func onBalancer(edit func(*balancer)) action { return func(w *world) { edit(w.lb()) } }
func onSet(edit func(*provider.Set)) action  { return func(w *world) { edit(w.lb().set("http")) } }
func fault(code provider.Code) action        { return onBalancer(func(b *balancer) { b.fault = code }) }

// byHand edits backends of the set "http", adding them if need be.
func byHand(addresses string, edits ...backendEdit) action {
	return onSet(func(set *provider.Set) {
		for name := range strings.FieldsSeq(addresses) {
			if !slices.ContainsFunc(set.Backends, named(name)) {
				address := netip.MustParseAddrPort(name)
				set.Backends = append(set.Backends, provider.Backend{Name: name, Address: address.Addr(), Port: address.Port(), Weight: 1})
			}
			for _, edit := range edits {
				edit(&set.Backends[slices.IndexFunc(set.Backends, named(name))])
			}
		}
	})
}

func removeByHand(name string) action {
	return onSet(func(set *provider.Set) { set.Backends = slices.DeleteFunc(set.Backends, named(name)) })
}

func drainFlag(b *provider.Backend) { b.Drain = true }
func connections(n int) backendEdit { return func(b *provider.Backend) { b.Connections = &n } }

// health gives the matching backends a result, and makes all others healthy.
func health(result provider.Health, matches func(provider.Backend) bool) action {
	return func(w *world) {
		w.lb().health = func(b provider.Backend) provider.Health {
			if matches(b) {
				return result
			}
			return provider.Healthy
		}
	}
}

// off makes the nodes' machines fail their checks, at every balancer.
func off(names string) action {
	return func(w *world) {
		health(provider.Unhealthy, ofNodes(names))(w)
		for _, b := range w.balancers {
			b.health = w.lb().health
		}
	}
}

func allHealthy(w *world) { w.lb().health = nil }

func refuses(names string) action {
	return onBalancer(func(b *balancer) { b.refuses = ofNodes(names) })
}

func atPort(number uint16) func(provider.Backend) bool {
	return func(b provider.Backend) bool { return b.Port == number }
}

func ofNodes(names string) func(provider.Backend) bool {
	return func(b provider.Backend) bool {
		return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return ip(name) == b.Address })
	}
}

// land applies the writes that had no clear answer. Nobody hears if they fail.
func land(w *world) {
	for _, write := range w.lb().late {
		_ = w.lb().apply(write)
	}
	w.lb().late = nil
}
