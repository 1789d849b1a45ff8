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
	"github.com/lbreg/lbreg/provider"
)

// Names, addresses and ports are few, so that they collide.
var (
	nodeNames      = []string{"n1", "n2", "n3", "n4"}
	registrarNames = []string{"a", "b"}
	serviceNames   = []string{"http", "https"}
	ports          = []int32{30080, 30081, 30082, deadPort}
	durations      = []time.Duration{40 * time.Second, 3 * time.Second, 150 * time.Second}
)

// nodeIPs is how many addresses the nodes share.
const nodeIPs = 5

// history draws what happens to a world.
type history struct {
	*world
	t *rapid.T
}

func pick[T any](h *history, options ...T) T {
	return options[rapid.IntRange(0, len(options)-1).Draw(h.t, "choice")]
}

// action is something that can happen, and how often.
type action struct {
	weight int
	do     func()
}

func (h *history) actions() map[string]func(*rapid.T) {
	actions := map[string]func(*rapid.T){}
	all := map[string]action{
		"add a node":            {3, func() { h.addNode(pick(h, nodeNames...)) }},
		"delete a node":         {3, h.deleteNode},
		"lose a new node":       {1, h.loseNewNode},
		"readdress a node":      {1, h.readdressNode},
		"mark a node":           {3, h.markNode},
		"request a drain":       {1, h.requestDrain},
		"change a Service":      {2, h.changeService},
		"edit a spec":           {4, h.editSpec},
		"add a registrar":       {1, func() { h.addRegistrar(pick(h, registrarNames...)) }},
		"delete a registrar":    {1, h.deleteRegistrar},
		"edit a set by hand":    {1, h.editByHand},
		"stall a watch":         {2, h.stallWatch},
		"upset the bus":         {2, h.upsetBus},
		"upset a balancer":      {3, h.upsetBalancer},
		"set a trap":            {4, h.setTrap},
		"label a node":          {3, h.labelNode},
		"flap a taint":          {1, func() { h.flipTaint(pick(h, nodeNames...), pick(h, 6, 7)) }},
		"delete every node":     {1, h.deleteEveryNode},
		"rename a registrar":    {1, h.renameRegistrar},
		"start a lasting fault": {3, h.startLastingFault},
		"correct the clock":     {1, h.correctClock},
	}
	if h.Pods {
		h.addPodActions(all)
	}
	for name, action := range all {
		for i := range action.weight {
			// The number leads, because rapid prefers early names.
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
	if h.Pods {
		h.beginWithPods()
		return
	}
	if pick(h, false, true) {
		h.fillByHand()
	}
	for _, name := range registrarNames[:pick(h, 1, 2)] {
		h.addRegistrar(name)
	}
	h.bridge.resync()
	h.run(pick(h, 20*time.Second, 0))
}

// fillByHand puts the nodes in a set before lbreg first starts. One of them may already have to drain.
func (h *history) fillByHand() {
	set := h.set(place{balancerIDs[0], setNames[0]})
	for _, node := range sorted(h.nodes.objects) {
		if ipOf(node).IsValid() {
			added := provider.Backend{Address: ipOf(node), Port: uint16(ports[0]), Weight: 100}
			h.tell("%s is in the set from the start", h.insert(set, added).Name)
		}
	}
	h.markNode()
}

func nodeIP(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}) }

func (w *world) hasNodeAt(ip netip.Addr) bool {
	return slices.ContainsFunc(sorted(w.nodes.objects), func(n *corev1.Node) bool { return ipOf(n) == ip })
}

// chooseIP mostly returns a free address, which may have been another node's a moment ago.
func (h *history) chooseIP() netip.Addr {
	var free []netip.Addr
	for i := range nodeIPs {
		if !h.hasNodeAt(nodeIP(i + 1)) {
			free = append(free, nodeIP(i+1))
		}
	}
	return pick(h, append(free, free[0], nodeIP(1), netip.Addr{})...)
}

// startMachine returns the addresses that its Node reports.
func (h *history) startMachine(ip netip.Addr) []corev1.NodeAddress {
	if !ip.IsValid() {
		return nil
	}
	h.machines.Insert(ip)
	return []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip.String()}}
}

// abandon stops the machine at an address that has lost its Node: now, later or not at all.
func (h *history) abandon(ip netip.Addr) {
	switch pick(h, "now", "never", "later") {
	case "now":
		h.stopMachine(ip)
	case "later":
		h.after(durations[0], func() { h.needsResync = h.stopMachine(ip) || h.needsResync })
	}
}

// addNode replaces any node of the name.
func (h *history) addNode(name string) {
	h.removeNode(name)
	h.addNodeAt(name, h.chooseIP(), pick(h, "blue", "green"), pick(h, warm, warm, warm, cold))
}

func (h *history) addNodeAt(name string, ip netip.Addr, pool, gate string) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{poolLabel: pool, gateLabel: gate}},
		Status: corev1.NodeStatus{
			Addresses:  h.startMachine(ip),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	h.nodes.add(node)
	h.tell("node %s appears at %v, %s and %s", node.UID, ip, pool, gate)
}

func (h *history) deleteNode() { h.removeNode(pick(h, nodeNames...)) }

func (h *history) removeNode(name string) {
	if node := h.nodes.objects[name]; node != nil {
		h.tell("node %s is deleted", node.UID)
		h.nodes.remove(name)
		h.abandon(ipOf(node))
	}
}

func (h *history) deleteEveryNode() {
	h.tell("every Node is deleted, and the machines go on serving")
	for _, name := range nodeNames {
		h.nodes.remove(name)
	}
}

// loseNewNode deletes a node as soon as the bridge has seen it, and keeps that from the bridge.
func (h *history) loseNewNode() {
	name := pick(h, nodeNames...)
	h.addNode(name)
	h.run(batchTime)
	h.bridge.stall(h.nodes.kind, pick(h, durations...))
	h.removeNode(name)
}

func (h *history) readdressNode() {
	var old netip.Addr
	h.nodes.edit(pick(h, nodeNames...), func(node *corev1.Node) {
		old, node.Status.Addresses = ipOf(node), h.startMachine(h.chooseIP())
		h.tell("node %s moves to %v", node.UID, ipOf(node))
	})
	h.abandon(old)
}

func (h *history) labelNode() {
	h.nodes.edit(pick(h, nodeNames...), func(node *corev1.Node) {
		value, key := pick(h, broken, warm, cold, warm, "blue", "green"), gateLabel
		if value == "blue" || value == "green" {
			key = poolLabel
		}
		node.Labels[key] = value
		h.tell("node %s is %s", node.UID, value)
	})
}

// flipTaint adds or removes the taint, once a second.
func (h *history) flipTaint(name string, times int) {
	for range times {
		h.nodes.edit(name, func(node *corev1.Node) {
			if len(node.Spec.Taints) == 0 {
				node.Spec.Taints = []corev1.Taint{{Key: scaleDownTaint}}
			} else {
				node.Spec.Taints = nil
			}
			h.tell("node %s has %d taints", node.UID, len(node.Spec.Taints))
		})
		h.run(time.Second)
	}
}

func (h *history) markNode() {
	h.nodes.edit(pick(h, nodeNames...), func(node *corev1.Node) {
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		mark := "back to normal"
		if !excluded && len(node.Spec.Taints) == 0 && isReady(node) {
			mark = pick(h, "tainted", "NotReady", "excluded", "cordoned")
		}
		h.tell("node %s is %s", node.UID, mark)
		node.Spec = corev1.NodeSpec{Unschedulable: mark == "cordoned"}
		node.Status.Conditions[0].Status = corev1.ConditionTrue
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
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{appLabel: apps[0]},
			Ports:    []corev1.ServicePort{{Port: 80, NodePort: port, TargetPort: intstr.FromInt32(podPort)}},
		},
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

func baseSpec() v1alpha1.LBRegistrarSpec {
	return v1alpha1.LBRegistrarSpec{
		LoadBalancerID: balancerIDs[0], BackendSetName: v1alpha1.SetName(setNames[0]), Port: ports[0],
		Drain: v1alpha1.Drain{Timeout: &metav1.Duration{Duration: 20 * time.Second}},
	}
}

func (h *history) addRegistrar(name string) {
	spec := baseSpec()
	spec.DeletionPolicy = pick(h, v1alpha1.Deregister, v1alpha1.Retain)
	h.chooseSource(&spec)
	h.chooseSelector(&spec)
	for _, choose := range []func(*v1alpha1.LBRegistrarSpec){h.toggleGate, h.chooseHooks, h.chooseMax} {
		if pick(h, false, false, true) {
			choose(&spec)
		}
	}
	h.createRegistrar(name, spec)
}

// createRegistrar does nothing if the name is taken.
func (h *history) createRegistrar(name string, spec v1alpha1.LBRegistrarSpec) {
	if h.registrars.objects[name] != nil {
		return
	}
	spec.APIKey = &v1alpha1.APIKey{User: name}
	r := &v1alpha1.LBRegistrar{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	h.registrars.add(r)
	h.tell("registrar %s appears: %s", r.UID, describe(&r.Spec))
}

// renameRegistrar does so in the middle of a drain, whose reason may then go away.
func (h *history) renameRegistrar() {
	from, to := registrarNames[0], registrarNames[1]
	if h.registrars.objects[from] == nil {
		from, to = to, from
	}
	old := h.registrars.objects[from]
	if old == nil {
		return
	}
	node := pick(h, nodeNames...)
	h.flipTaint(node, 1)
	h.run(pick(h, 3*time.Second, 0, 10*time.Second))
	steps := []func(){
		func() { h.tell("registrar %s is deleted", from); h.registrars.remove(from) },
		func() { h.createRegistrar(to, *old.Spec.DeepCopy()) },
	}
	if pick(h, false, true) {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		step()
		h.run(pick(h, 0, 2*time.Second))
	}
	h.flipTaint(node, pick(h, 1, 0))
}

func (h *history) toggleGate(spec *v1alpha1.LBRegistrarSpec) {
	if spec.ReadinessGates != nil {
		spec.ReadinessGates = nil
		return
	}
	spec.ReadinessGates = []v1alpha1.ReadinessGate{{
		Name: gateLabel, JSONPath: "{.metadata.labels." + gateLabel + "}",
		Ready: []string{warm}, Pending: []string{cold}, Failed: []string{broken},
		StabilizeFor: &metav1.Duration{Duration: h.StabilizeFor},
	}}
}

func (h *history) chooseHooks(spec *v1alpha1.LBRegistrarSpec) {
	spec.Hooks = nil
	for _, kind := range []v1alpha1.HookType{v1alpha1.WeightHook, v1alpha1.RemovalHook, v1alpha1.WriteHook} {
		if policy := pick(h, v1alpha1.Fail, "", v1alpha1.Ignore); policy != "" {
			hook := v1alpha1.Hook{Name: "hooks", Type: kind, FailurePolicy: policy, NodeLabels: []string{poolLabel}}
			spec.Hooks = append(spec.Hooks, hook)
		}
	}
}

// chooseMax stays at or above every minBackends that the model uses, as the CRD demands.
func (h *history) chooseMax(spec *v1alpha1.LBRegistrarSpec) {
	spec.MaxBackends = pick(h, new(int32(2)), new(int32(3)), nil)
}

func (h *history) chooseSource(spec *v1alpha1.LBRegistrarSpec) {
	spec.Port, spec.Services = 0, nil
	for _, name := range serviceNames[:pick(h, 1, 0, 2)] {
		ref := v1alpha1.ServicePort{Namespace: "default", Name: name, Port: intstr.FromInt32(80)}
		spec.Services = append(spec.Services, ref)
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
			func() { spec.Weight = (spec.Weight + 1) % 4 },
			func() { h.toggleGate(spec) },
			func() { h.chooseHooks(spec) },
			func() { h.chooseMax(spec) },
		)()
		h.tell("registrar %s is edited: %s", r.UID, describe(spec))
	})
}

func describe(spec *v1alpha1.LBRegistrarSpec) string {
	text := fmt.Sprint(spec.LoadBalancerID, " ", spec.DeletionPolicy, " ", spec.Ownership)
	text += " nodes " + metav1.FormatLabelSelector(spec.NodeSelector)
	for _, source := range spec.Sources() {
		if source.Service != nil {
			text += fmt.Sprintf(", %s %s in %s", source.Service.Name, source.Service.TargetType, source.Set)
		} else {
			text += fmt.Sprintf(", %d in %s", source.Port, source.Set)
		}
	}
	if spec.MinBackends != nil {
		text += fmt.Sprint(", at least ", *spec.MinBackends)
	}
	if spec.MaxBackends != nil {
		text += fmt.Sprint(", at most ", *spec.MaxBackends)
	}
	if spec.Weight != 0 {
		text += fmt.Sprint(", weight ", spec.Weight)
	}
	if spec.ReadinessGates != nil {
		text += ", gate"
	}
	for _, hook := range spec.Hooks {
		text += fmt.Sprintf(", %s hook (%s)", hook.Type, hook.FailurePolicy)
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
		b.Drain, b.tampered = !b.Drain, true
	}
}
