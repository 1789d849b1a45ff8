package model

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/provider"
)

// Names, addresses and ports are few, so that they collide.
var (
	nodeNames      = []string{"n1", "n2", "n3", "n4"}
	registrarNames = []string{"a", "b"}
	serviceNames   = []string{"http", "https"}
	ports          = []int32{30080, 30081, 30082, deadPort}
	spells         = []time.Duration{40 * time.Second, 3 * time.Second, 150 * time.Second}
)

// history draws what happens to a world.
type history struct{ *world }

func pick[T any](h *history, options ...T) T {
	return options[rapid.IntRange(0, len(options)-1).Draw(h.t, "choice")]
}

func (h *history) actions() map[string]func(*rapid.T) {
	actions := map[string]func(*rapid.T){}
	for name, action := range map[string]struct {
		weight int
		do     func()
	}{
		"add a node":         {3, func() { h.addNode(pick(h, nodeNames...)) }},
		"delete a node":      {3, h.deleteNode},
		"lose a new node":    {1, h.loseNewNode},
		"readdress a node":   {1, h.readdressNode},
		"mark a node":        {3, h.markNode},
		"request a drain":    {1, h.requestDrain},
		"change a Service":   {2, h.changeService},
		"edit a spec":        {3, h.editSpec},
		"add a registrar":    {1, func() { h.addRegistrar(pick(h, registrarNames...)) }},
		"delete a registrar": {1, h.deleteRegistrar},
		"edit a set by hand": {1, h.editByHand},
		"stall a watch":      {2, h.stallWatch},
		"upset the bus":      {2, h.upsetBus},
		"upset a balancer":   {2, h.upsetBalancer},
		"set a trap":         {4, h.setTrap},
	} {
		for i := range action.weight {
			// The number leads, so that rapid's taste for early names favours no action.
			actions[fmt.Sprint(i, " ", name)] = func(*rapid.T) {
				action.do()
				h.stopIfBroken()
				h.run(pick(h, 100*time.Millisecond, 0, 2*time.Second, 12*time.Second, 70*time.Second))
			}
		}
	}
	return actions
}

func (h *history) begin() {
	for i, name := range serviceNames {
		h.addService(name, ports[i])
	}
	for _, name := range nodeNames[:pick(h, 2, 3, 1)] {
		h.addNode(name)
	}
	for _, name := range registrarNames[:pick(h, 1, 2)] {
		h.addRegistrar(name)
	}
	h.bridge.resync()
	h.run(pick(h, 20*time.Second, 0))
}

func nodeIP(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}) }

// address is mostly a free one, which may have been another node's a moment ago.
func (h *history) address() []corev1.NodeAddress {
	var free []netip.Addr
	for i := 1; i <= len(nodeNames)+1; i++ {
		if !slices.ContainsFunc(sorted(h.nodes.objects), func(n *corev1.Node) bool { return ipOf(n) == nodeIP(i) }) {
			free = append(free, nodeIP(i))
		}
	}
	ip := pick(h, append(free, free[0], nodeIP(1), netip.Addr{})...)
	if !ip.IsValid() {
		return nil
	}
	return []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip.String()}}
}

// addNode replaces any node of the name.
func (h *history) addNode(name string) {
	h.nodes.remove(name)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{poolLabel: pick(h, "blue", "green")}},
		Status: corev1.NodeStatus{
			Addresses:  h.address(),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	h.nodes.add(node)
	h.tell("node %s appears at %v in the pool %s", node.UID, ipOf(node), node.Labels[poolLabel])
}

func (h *history) deleteNode() {
	name := pick(h, nodeNames...)
	h.tell("node %s is deleted", name)
	h.nodes.remove(name)
}

// loseNewNode deletes a node as soon as the bridge has seen it, and keeps that from the bridge.
func (h *history) loseNewNode() {
	name := pick(h, nodeNames...)
	h.addNode(name)
	h.run(batchTime)
	h.bridge.stall(h.nodes.kind, pick(h, spells...))
	h.tell("node %s is deleted", name)
	h.nodes.remove(name)
}

func (h *history) readdressNode() {
	h.nodes.edit(pick(h, nodeNames...), func(node *corev1.Node) {
		node.Status.Addresses = h.address()
		h.tell("node %s moves to %v", node.UID, ipOf(node))
	})
}

func (h *history) markNode() {
	h.nodes.edit(pick(h, nodeNames...), func(node *corev1.Node) {
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		mark := "back to normal"
		if !excluded && len(node.Spec.Taints) == 0 && isReady(node) {
			mark = pick(h, "tainted", "NotReady", "excluded", "cordoned")
		}
		h.tell("node %s is %s", node.UID, mark)
		node.Spec, node.Status.Conditions[0].Status = corev1.NodeSpec{Unschedulable: mark == "cordoned"}, corev1.ConditionTrue
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
		switch mark {
		case "tainted":
			node.Spec.Taints = []corev1.Taint{{Key: scaleDownTaint}}
		case "NotReady":
			node.Status.Conditions[0].Status = corev1.ConditionFalse
		case "excluded":
			node.Labels[corev1.LabelNodeExcludeBalancers] = "karpenter"
		}
	})
}

func (h *history) requestDrain() {
	h.records.edit(pick(h, nodeNames...), func(record *v1alpha1.NodeClean) {
		if record.Spec.Drain == nil {
			record.Spec.Drain = &[]v1alpha1.DrainRequest{{}, {KeepRegistered: true}, {Force: true}}[pick(h, 0, 1, 2)]
		} else {
			record.Spec.Drain = nil
		}
		h.tell("the drain request of %s is now %+v", record.Spec.NodeUID, record.Spec.Drain)
	})
}

func (h *history) addService(name string, port int32) {
	h.tell("the Service %s has the node port %d", name, port)
	h.services.add(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80, NodePort: port}}},
	})
}

func (h *history) changeService() {
	name := pick(h, serviceNames...)
	if h.services.objects[name] != nil && pick(h, true, false) {
		h.tell("the Service %s is deleted", name)
		h.services.remove(name)
		return
	}
	h.addService(name, pick(h, ports...))
}

func (h *history) addRegistrar(name string) {
	if h.registrars.objects[name] != nil {
		return
	}
	r := &v1alpha1.LBRegistrar{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.LBRegistrarSpec{
		LoadBalancerID: balancerIDs[0], BackendSetName: v1alpha1.SetName(setNames[0]), APIKey: &v1alpha1.APIKey{User: name},
		DeletionPolicy: pick(h, v1alpha1.Deregister, v1alpha1.Retain),
		Drain:          v1alpha1.Drain{Timeout: &metav1.Duration{Duration: 20 * time.Second}},
	}}
	h.chooseSource(&r.Spec)
	h.chooseSelector(&r.Spec)
	h.registrars.add(r)
	h.tell("registrar %s appears: %s", r.UID, describe(&r.Spec))
}

func (h *history) chooseSource(spec *v1alpha1.LBRegistrarSpec) {
	spec.Port, spec.Services = 0, nil
	for _, name := range serviceNames[:pick(h, 1, 0, 2)] {
		spec.Services = append(spec.Services, v1alpha1.ServicePort{Namespace: "default", Name: name, Port: intstr.FromInt32(80)})
	}
	switch len(spec.Services) {
	case 0:
		spec.Port = pick(h, ports...)
	case 2:
		spec.Services[1].BackendSetName = v1alpha1.SetName(pick(h, setNames...))
	}
}

func (h *history) chooseSelector(spec *v1alpha1.LBRegistrarSpec) {
	spec.NodeSelector = nil
	if pool := pick(h, "", "", "blue", "green"); pool != "" {
		spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: pool}}
	}
}

func (h *history) editSpec() {
	h.registrars.edit(pick(h, registrarNames...), func(r *v1alpha1.LBRegistrar) {
		spec := &r.Spec
		pick(h,
			func() { h.chooseSource(spec) },
			func() { h.chooseSelector(spec) },
			func() { spec.MinBackends = pick(h, new(int32(1)), new(int32(2)), new(int32(0)), nil) },
			func() { spec.Ownership = pick(h, v1alpha1.Exclusive, v1alpha1.Shared) },
			func() { spec.BackendSetName = v1alpha1.SetName(pick(h, setNames[1], setNames[0])) },
			func() { spec.LoadBalancerID = pick(h, balancerIDs[1], balancerIDs[0]) },
			func() { spec.DeletionPolicy = pick(h, v1alpha1.Deregister, v1alpha1.Retain) },
			func() { spec.Weight = spec.Weight%3 + 1 },
		)()
		h.tell("registrar %s is edited: %s", r.UID, describe(spec))
	})
}

func describe(spec *v1alpha1.LBRegistrarSpec) string {
	text := fmt.Sprint(spec.LoadBalancerID, " ", spec.DeletionPolicy, " ", spec.Ownership, " nodes ", metav1.FormatLabelSelector(spec.NodeSelector))
	for _, source := range spec.Sources() {
		if source.Service != nil {
			text += fmt.Sprintf(", %s in %s", source.Service.Name, source.Set)
		} else {
			text += fmt.Sprintf(", %d in %s", source.Port, source.Set)
		}
	}
	if spec.MinBackends != nil {
		text += fmt.Sprint(", at least ", *spec.MinBackends)
	}
	return text
}

func (h *history) deleteRegistrar() {
	name := pick(h, registrarNames[1], registrarNames[0])
	h.tell("registrar %s is deleted", name)
	h.registrars.remove(name)
}

func (h *history) editByHand() {
	set := h.set(place{balancerIDs[0], setNames[0]})
	h.needsResync = true
	set.version++
	edit := pick(h, "added", "removed", "drained or undrained", "reweighted")
	if edit == "added" || len(set.backends) == 0 {
		added := provider.Backend{Address: nodeIP(pick(h, 200, 1, 2)), Port: pick[uint16](h, 30080, 8080), Weight: 1}
		h.tell("%s is added by hand", h.insert(set, added).Name)
		return
	}
	b := pick(h, sorted(set.backends)...)
	h.tell("%s is %s by hand", b.Name, edit)
	switch edit {
	case "removed":
		delete(set.backends, b.Name)
	case "reweighted":
		b.Weight = 7
	default:
		b.Drain, b.meddled = !b.Drain, true
	}
}

func (h *history) stallWatch() {
	d := pick(h, spells[0], 2*staleAfter, spells[1])
	h.bridge.stall(pick(h, h.nodes.kind, h.services.kind, h.registrars.kind, h.ledgers.kind, h.records.kind), d)
	if d > staleAfter {
		h.run(pick(h, staleAfter, 0))
	}
}

func (h *history) upsetBus() {
	upset := pick(h, "old events come again", "NATS is wiped", "the bridge restarts", "a resync is due")
	h.tell("%s", upset)
	switch upset {
	case "NATS is wiped":
		h.nats.wipe()
		h.after(2*time.Second, h.bridge.resync)
	case "the bridge restarts":
		h.bridge.restart()
	case "a resync is due":
		h.bridge.resync()
	default:
		for range min(len(h.delivered), 12) {
			old := h.delivered[h.random.IntN(len(h.delivered))]
			h.after(time.Duration(h.random.IntN(3000))*time.Millisecond, func() { h.nats.repeat(old) })
		}
	}
}

func (h *history) upsetBalancer() {
	b := h.balancers[balancerIDs[0]]
	fault := pick(h, provider.Unavailable, provider.Failed, provider.Conflict, provider.Throttled, provider.Refused)
	if fault != provider.Conflict {
		b.faults = append(b.faults, fault)
		return
	}
	h.tell("someone else keeps the balancer busy")
	b.running++
	h.after(pick(h, spells[:2]...), func() { b.running-- })
}

// setTrap aims at any call, but more often at those around a write.
func (h *history) setTrap() {
	t := pick(h,
		trap{function: bus.Reconcile, call: writeCall},
		trap{function: bus.Reconcile},
		trap{function: bus.Reconcile, call: pick(h, "update ledgers", "create ledgers", "patch registrars"), skip: pick(h, 0, 1, 2)},
		trap{function: bus.Reconcile, call: "read the balancer"},
		trap{function: bus.Status},
		trap{function: bus.NodeEvents},
	)
	if t.call == "" {
		t.skip = h.random.IntN(16)
	}
	t.mishap = pick(h, pauseBefore, crashAfter, crashBefore, pauseAfter, lostAnswer, failure)
	if t.mishap == pauseBefore || t.mishap == pauseAfter {
		t.pause = pick(h, spells...)
	}
	h.traps = append(h.traps, t)
}
