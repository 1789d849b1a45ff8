package scenario

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

// Following is about following the cluster.
var Following = []Scenario{
	nodesJoinAndLeaveWithOneWriteEach,
	nodeWithNoAddressJoinsOnceItHasOne,
	backendFollowsItsNodesAddress,
	returningNameInheritsNoDrain,
	changesWhileStoppedAreFound,
	newNodeTakesOverALeavingAddress,
	eachSetGetsItsOwnFamily,
	backendsFollowTheSpec,
	backendsFollowANewNodePort,
	setIsTheUnionOfItsServicesEndpoints,
	missingServiceRemovesOnlyDeletedNodes,
	heartbeatsAndRestartsCauseNoWrite,
}

func nodesJoinAndLeaveWithOneWriteEach(w *World) {
	w.Serve(2)
	w.AwaitNodes(1, 2)
	w.AddNode(3)
	w.AwaitNodes(1, 2, 3)
	w.DeleteNode(1)
	w.AwaitNodes(2, 3)
	w.Barrier(Web, w.LB)
	if n := w.LB.Count(ocisim.PutSet); n != 3 {
		w.Errorf("%d writes for three changes", n)
	}
}

func nodeWithNoAddressJoinsOnceItHasOne(w *World) {
	w.Serve(1)
	w.AddNode(2, Addresses())
	w.AddNode(3)
	w.AwaitNodes(1, 3)
	w.AwaitNodeCondition(2, "Ready=False NoAddress", "InternalIP")
	w.AwaitCondition(Web, "Degraded=True NoAddress", "n2")
	w.AwaitSynced(Web)

	w.EditNode(2, Addresses(IP(2)))
	w.AwaitNodes(1, 2, 3)
}

func backendFollowsItsNodesAddress(w *World) {
	w.Serve(1, DrainFor(time.Hour))
	w.NoWrite(Web, func() {
		w.EditNode(1, Addresses())
		w.AwaitRecord(1, hasAddresses())
	})
	w.EditNode(1, Addresses(IP(9)))
	w.AwaitSet(w.LB, Web, At(Port, 9), Draining(At(Port, 1)))
	w.Edit(Web, DrainFor(time.Millisecond))
	w.AwaitNodes(9)
}

func returningNameInheritsNoDrain(w *World) {
	w.Serve(2, DrainFor(time.Hour))
	w.Lbreg("drain", Name(2))
	w.AwaitSet(w.LB, Web, At(Port, 1), Draining(At(Port, 2)))

	w.DeleteNode(2)
	successor := w.AddNode(2, Addresses(IP(9)))
	w.AwaitNodes(1, 9)
	if record := w.AwaitRecordOf(2, successor); record.Spec.Drain != nil {
		w.Error("the new machine's NodeClean has the old one's drain request")
	}
}

func changesWhileStoppedAreFound(w *World) {
	w.Serve(4, DrainFor(time.Hour))
	w.Lbreg("drain", Name(2))
	w.AwaitPhase(2, v1alpha1.PhaseDraining)
	w.AwaitPhase(4, v1alpha1.PhaseHealthy)
	w.Stop()

	w.DeleteNode(2)
	successor := w.AddNode(2)
	w.EditNode(3, Addresses(IP(9)))
	w.DeleteNode(4)
	w.AddNode(5)
	w.Start()
	w.AwaitSet(w.LB, Web, At(Port, 1, 2, 9, 5), Draining(At(Port, 3)))
	w.AwaitRecordOf(2, successor)
	w.AwaitPhase(2, v1alpha1.PhaseHealthy)
	w.AwaitNoRecord(4)
}

func newNodeTakesOverALeavingAddress(w *World) {
	w.Serve(2, DrainFor(time.Hour))
	w.EditNode(2, ScaleDown)
	w.AwaitPhase(2, v1alpha1.PhaseDraining)

	w.AddNode(3, Addresses(IP(2)))
	w.AwaitNodes(1, 2)
	w.AwaitPhase(3, v1alpha1.PhaseHealthy)
	w.NoWrite(Web, func() {
		w.DeleteNode(2)
		w.AwaitNoRecord(2)
	})
}

func eachSetGetsItsOwnFamily(w *World) {
	nlb := w.AddBalancer(ocisim.NetworkLoadBalancerID("dual"), "v4")
	nlb.AddSet("v6", ocisim.SetOptions{IPv6: true})
	nlb.Add("v6", ocisim.Backend{Address: "FD00:0:0:0:0:0:0:1", Port: Port})
	w.AddNode(1, Addresses("fd00::0001", IP(1)))
	for _, set := range []string{"v4", "v6"} {
		w.Register(set, On(nlb, set))
	}
	w.Start()
	w.AwaitSet(nlb, "v4", At(Port, 1))
	w.AwaitPhase(1, v1alpha1.PhaseHealthy)

	w.EditNode(1, Addresses("fd00:0::1", IP(1)))
	w.Barrier("v6", nlb)
	if slices.ContainsFunc(nlb.Writes(), func(write ocisim.Write) bool { return write.Set == "v6" }) {
		w.Error("another spelling of an address caused a write")
	}
	w.AddNode(2, Addresses("fd00::2", IP(2)))
	w.AwaitSet(nlb, "v4", At(Port, 1, 2))
	w.AwaitPhase(2, v1alpha1.PhaseHealthy)
	if got := nlb.Endpoints("v6"); len(got) != 2 || !slices.Contains(got, "[fd00::2]:30080") {
		w.Errorf("the IPv6 set holds %q", got)
	}
}

func backendsFollowTheSpec(w *World) {
	w.AddNode(3, sandbox.WithLabel("role", "batch"), sandbox.WithAddress(corev1.NodeExternalIP, IP(33)))
	w.Serve(2)
	w.Edit(Web, func(s *Spec) { s.Weight = 7 })
	w.AwaitSynced(Web)
	for _, backend := range w.LB.Backends(Web) {
		if backend.Weight != 7 {
			w.Errorf("Ready, while %s has the weight %d", backend.Endpoint(), backend.Weight)
		}
	}

	w.Edit(Web, func(s *Spec) {
		s.NodeSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "role", Operator: metav1.LabelSelectorOpDoesNotExist},
		}}
	})
	w.AwaitNodes(1, 2)

	w.Edit(Web, func(s *Spec) {
		s.NodeSelector, s.MinBackends = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "batch"}},
			new(int32(1))
		s.AddressType = v1alpha1.ExternalIP
	})
	w.AwaitNodes(33)
}

func backendsFollowANewNodePort(w *World) {
	w.LB.AddSet(Web, ocisim.SetOptions{HealthPort: 31000})
	w.AddService("shop", corev1.ServiceTypeNodePort, 31000)
	w.Serve(2, func(s *Spec) { s.Service = new(ServiceRef("shop")) })
	w.AwaitSet(w.LB, Web, At(31000, 1, 2))

	w.DeleteService("shop")
	w.AddService("shop", corev1.ServiceTypeNodePort, 31001)
	w.AwaitSet(w.LB, Web, At(31001, 1, 2))
	w.AwaitSynced(Web)
	w.AwaitCondition(Web, "Degraded=True HealthCheckPinned", "31000")
}

func setIsTheUnionOfItsServicesEndpoints(w *World) {
	w.AddService("shop", corev1.ServiceTypeLoadBalancer, 31000)
	w.PutSlice("shop", "a", true, 1, 1, 2)
	w.PutSlice("shop", "b", true, 2, 3)
	w.PutSlice("shop", "c", false, 4)
	w.AddService("blog", corev1.ServiceTypeNodePort, 31001)
	w.PutSlice("blog", "a", true, 4)
	w.Serve(4, FollowEndpoints("shop", "blog"))
	w.AwaitSet(w.LB, Web, At(31000, 1, 2, 3), At(31001, 4))

	w.PutSlice("shop", "b", true, 4)
	w.AwaitSet(w.LB, Web, At(31000, 1, 2, 4), At(31001, 4))
}

func missingServiceRemovesOnlyDeletedNodes(w *World) {
	w.LB.AddSet("blog", ocisim.SetOptions{})
	w.AddService("shop", corev1.ServiceTypeNodePort, 31000)
	w.AddService("blog", corev1.ServiceTypeNodePort, 31001)
	w.Serve(2, func(s *Spec) {
		s.Services = []v1alpha1.ServicePort{ServiceRef("shop"), ServiceRef("blog")}
		s.Services[1].BackendSetName = "blog"
	})

	w.NoWrite(Web, func() {
		w.Kubectl("patch", "service", "shop", "--type=json",
			`--patch=[{"op":"replace","path":"/spec/ports/0/name","value":"other"}]`)
		w.AwaitCondition(Web, "Ready=False ServiceUnavailable", "default/shop has no port http")
		w.DeleteService("shop")
		w.AwaitCondition(Web, "Ready=False ServiceUnavailable", "default/shop does not exist")
	})
	w.DeleteNode(1)
	w.AddNode(3)
	w.AwaitSet(w.LB, "blog", At(31001, 2, 3))
	w.AwaitSet(w.LB, Web, At(31000, 2))

	w.AddService("shop", corev1.ServiceTypeNodePort, 31000)
	w.AwaitSet(w.LB, Web, At(31000, 2, 3))
	w.AwaitSynced(Web)
}

func heartbeatsAndRestartsCauseNoWrite(w *World) {
	w.Serve(2)
	record := w.AwaitNodeCondition(1, "Ready=True Serving")
	w.NoWrite(Web, func() {
		for beat := range 10 {
			w.EditNode(1, func(node *corev1.Node) {
				node.Status.Conditions[0].LastHeartbeatTime = metav1.Unix(int64(beat+1), 0)
				node.Status.Conditions[0].Message = fmt.Sprint("beat ", beat)
			})
		}
		w.Barrier(Web, w.LB)
		w.Stop()
		w.Start()
	})
	if after := w.AwaitNodeCondition(1, "Ready=True Serving"); after.ResourceVersion != record.ResourceVersion {
		w.Errorf("the NodeClean was written:\n%+v\n%+v", record, after)
	}
}
