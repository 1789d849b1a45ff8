package model

import (
	"maps"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

const (
	appLabel = "app"
	podPort  = 8080
	podIPs   = 5
	// stopping is a finalizer that stands for a pod's grace period.
	stopping = "model/stopping"
)

var (
	podNames = []string{"p1", "p2", "p3", "p4"}
	apps     = []string{"blue", "green"}
)

func podIP(i int) netip.Addr     { return netip.AddrFrom4([4]byte{10, 1, 0, byte(i)}) }
func isPodIP(ip netip.Addr) bool { return ip.IsValid() && ip.As4()[1] == 1 }

// addPodActions also limits the history to one Service, and to one registrar at a time.
func (h *history) addPodActions(all map[string]action) {
	for _, name := range []string{"add a registrar", "rename a registrar", "readdress a node", "flap a taint"} {
		delete(all, name)
	}
	maps.Copy(all, map[string]action{
		"add a pod":              {6, func() { h.addPod(pick(h, podNames...)) }},
		"end a pod":              {4, func() { h.endPod(pick(h, podNames...)) }},
		"lose a new pod":         {1, h.loseNewPod},
		"change a pod":           {4, h.changePod},
		"hold a pod":             {4, h.holdPod},
		"change a selector":      {1, h.changeSelector},
		"change the target type": {3, h.changeTargetType},
		"cut the route to pods":  {1, h.cutRoute},
		"stall the pods' watch":  {2, func() { h.bridge.stall(h.pods.kind, pick(h, durations[0], 2*staleAfter, durations[1])) }},
		"edit a spec":            {2, h.editPodSpec},
		"add a node":             {1, func() { h.addNode(pick(h, nodeNames...)) }},
		"delete a node":          {1, h.deleteNode},
	})
}

func (h *history) beginWithPods() {
	for _, name := range podNames[:pick(h, 3, 2, 1)] {
		h.addPod(name)
	}
	spec := baseSpec()
	spec.Port, spec.DeletionPolicy = 0, pick(h, v1alpha1.Deregister, v1alpha1.Retain)
	spec.Services = []v1alpha1.ServicePort{{
		Namespace: "default", Name: serviceNames[0], Port: intstr.FromInt32(80),
		TargetType: pick(h, v1alpha1.TargetPod, v1alpha1.TargetPod, v1alpha1.TargetNode),
	}}
	h.createRegistrar(registrarNames[0], spec)
	h.bridge.resync()
	h.run(pick(h, 20*time.Second, 0))
}

// addPod replaces any pod of the name. It mostly gets the address that was freed last.
func (h *history) addPod(name string) {
	h.removePod(name)
	var free []netip.Addr
	for i := range podIPs {
		if !h.machines.Has(podIP(i + 1)) {
			free = append(free, podIP(i+1))
		}
	}
	ip, app := pick(h, free...), pick(h, apps[0], apps[0], apps[0], apps[1])
	ready := pick(h, corev1.ConditionTrue, corev1.ConditionTrue, corev1.ConditionTrue, corev1.ConditionFalse)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{appLabel: app}},
		Spec:       corev1.PodSpec{NodeName: pick(h, nodeNames[:3]...)},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: ip.String()}},
			Conditions: []corev1.PodCondition{{Type: corev1.ContainersReady, Status: ready}},
		},
	}
	h.machines.Insert(ip)
	h.pods.add(pod)
	h.tell("pod %s appears on %s at %v, %s and ready: %s", pod.UID, pod.Spec.NodeName, ip, app, ready)
}

func (h *history) removePod(name string) {
	pod := h.pods.objects[name]
	if pod == nil {
		return
	}
	h.tell("pod %s is gone", pod.UID)
	if isRunning(pod) {
		h.machines.Delete(ipOfPod(pod))
	}
	h.pods.edit(name, func(pod *corev1.Pod) { pod.Finalizers = nil })
	h.pods.remove(name)
	h.holds.remove(string(pod.UID))
}

func (h *history) endPod(name string) {
	pod := h.pods.objects[name]
	if !isRunning(pod) {
		return
	}
	switch pick(h, "vanishes", "terminates", "fails") {
	case "vanishes":
		h.removePod(name)
	case "fails":
		h.tell("pod %s fails", pod.UID)
		h.machines.Delete(ipOfPod(pod))
		h.pods.edit(name, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
	default:
		h.tell("pod %s terminates", pod.UID)
		h.pods.edit(name, func(pod *corev1.Pod) { pod.Finalizers = []string{stopping} })
		h.pods.remove(name)
		h.after(pick(h, durations...), func() {
			if h.truth().pod(pod.UID) != nil {
				h.removePod(name)
			}
		})
	}
}

// loseNewPod deletes a pod as soon as the bridge has seen it, and keeps that from the bridge.
func (h *history) loseNewPod() {
	name := pick(h, podNames...)
	h.addPod(name)
	h.run(batchTime)
	h.bridge.stall(h.pods.kind, pick(h, durations...))
	h.removePod(name)
}

func (h *history) changePod() {
	h.pods.edit(pick(h, podNames...), func(pod *corev1.Pod) {
		ready := &pod.Status.Conditions[0].Status
		if pick(h, true, false) {
			*ready = pick(h, corev1.ConditionFalse, corev1.ConditionTrue)
		} else {
			pod.Labels[appLabel] = pick(h, apps[1], apps[0])
		}
		h.tell("pod %s is %s and ready: %s", pod.UID, pod.Labels[appLabel], *ready)
	})
}

// holdPod does what admission would for a deletion, or lets the hold lapse.
func (h *history) holdPod() {
	pod := h.pods.objects[pick(h, podNames...)]
	switch {
	case pod == nil:
	case h.holds.objects[string(pod.UID)] != nil:
		h.tell("the hold of pod %s lapses", pod.UID)
		h.holds.remove(string(pod.UID))
	default:
		hold := &v1alpha1.LBHold{ObjectMeta: metav1.ObjectMeta{Name: string(pod.UID)}}
		hold.Spec.Request, hold.Status.NoReplacement = v1alpha1.Deletion, pick(h, false, true)
		h.holds.add(hold)
		h.tell("the deletion of pod %s is held (no replacement: %t)", pod.UID, hold.Status.NoReplacement)
	}
}

func (h *history) changeSelector() {
	h.services.edit(serviceNames[0], func(service *corev1.Service) {
		service.Spec.Selector[appLabel] = pick(h, apps[1], apps[0])
		h.tell("the Service selects the %s pods", service.Spec.Selector[appLabel])
	})
}

func (h *history) changeTargetType() {
	h.registrars.edit(registrarNames[0], func(r *v1alpha1.LBRegistrar) {
		r.Spec.Services[0].TargetType = pick(h, v1alpha1.TargetPod, v1alpha1.TargetNode)
		h.tell("registrar %s is edited: %s", r.UID, describe(&r.Spec))
	})
}

func (h *history) cutRoute() {
	h.podsUnreachable, h.needsResync = !h.podsUnreachable, true
	h.tell("the balancer has no route to pods: %t", h.podsUnreachable)
}

func (h *history) editPodSpec() {
	h.registrars.edit(registrarNames[0], func(r *v1alpha1.LBRegistrar) {
		spec := &r.Spec
		pick(h,
			func() { spec.MinBackends = pick(h, new(int32(2)), new(int32(1)), new(int32(0)), nil) },
			func() { h.chooseHooks(spec) },
			func() { h.chooseMax(spec) },
			func() { h.chooseSelector(spec) },
			func() { spec.Weight = (spec.Weight + 1) % 4 },
			func() { spec.BackendSetName = v1alpha1.SetName(pick(h, setNames[1], setNames[0])) },
		)()
		h.tell("registrar %s is edited: %s", r.UID, describe(spec))
	})
}
