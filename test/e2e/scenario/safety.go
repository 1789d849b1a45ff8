package scenario

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

// Safety is about not causing an outage. The planner's own tests have the arithmetic.
var Safety = []Scenario{
	unreadyAndCordonedNodesStay,
	lastEndpointsAndEmptySelectionAreHeld,
	mistypedSelectorIsHeldUntilConfirmed,
	oldPortStaysUntilTheNewOneIsHealthy,
	unmanagedBackendsStayUnlessOwnershipIsExclusive,
	youngerRegistrarStallsAndNamesTheOlder,
	drainTimeFollowsASlowWrite,
	liftedTaintRestoresTheBackend,
	drainSurvivesARestart,
	refusedNodeBlocksNoOther,
	fullBalancerSwapsOneForOne,
	suspendedRegistrarChangesNothing,
}

func selecting(key, value string) func(*Spec) {
	return func(s *Spec) { s.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{key: value}} }
}

func unreadyAndCordonedNodesStay(w *World) {
	w.Serve(3)
	w.NoWrite(Web, func() {
		w.EditNode(1, sandbox.NotReady())
		w.EditNode(2, sandbox.NotReady())
		w.Kubectl("cordon", Name(3))
		w.AwaitCondition(Web, "Degraded=True KeptNotReady", "n1, n2, n3", "drain.onNotReady")
	})
	w.AwaitSynced(Web)

	w.Edit(Web, func(s *Spec) { s.Drain.OnCordon = true })
	w.AwaitNodes(1, 2)
}

func lastEndpointsAndEmptySelectionAreHeld(w *World) {
	w.AddService("shop", corev1.ServiceTypeNodePort, Port)
	w.PutSlice("shop", "a", true, 1, 2)
	w.Serve(2, FollowEndpoints("shop"))
	w.NoWrite(Web, func() {
		w.PutSlice("shop", "a", false, 1, 2)
		r := w.AwaitCondition(Web, "Synced=False BelowMinBackends", "keeps n1, n2", "no ready endpoint",
			"spec.minBackends: 0")
		if r.Status.Backends.Held != 2 {
			w.Errorf("the counts are %+v", r.Status.Backends)
		}
		w.PutSlice("shop", "a", true, 1, 2)
		w.AwaitSynced(Web)

		w.Edit(Web, selecting("role", "nothing"))
		w.AwaitCondition(Web, "Stalled=True ShrinkHeld", "keeps n1, n2", "role=nothing")
	})
}

func mistypedSelectorIsHeldUntilConfirmed(w *World) {
	w.Serve(5)
	w.NoWrite(Web, func() {
		w.Edit(Web, selecting(corev1.LabelHostname, Name(1)))
		w.AwaitCondition(Web, "Stalled=True ShrinkHeld", "from 5 backends to 1", "spec.minBackends")
	})
	w.Edit(Web, func(s *Spec) { s.MinBackends = new(int32(1)) })
	w.AwaitNodes(1)
	w.AwaitSynced(Web)
}

func oldPortStaysUntilTheNewOneIsHealthy(w *World) {
	w.Serve(2)
	w.LB.SetPortHealth(31000, ocisim.Critical)
	lift := w.LB.FailWork(ocisim.Always, ocisim.InternalError, "Try later")
	w.Edit(Web, func(s *Spec) { s.Port = 31000 })
	w.AwaitCondition(Web, "Ready=False WriteFailed")
	lift()
	w.AwaitCondition(Web, "Ready=False BelowMinBackends", "check their port", "skipPhases")
	w.Barrier(Web, w.LB)
	w.Must(holds(w.LB, Web, At(Port, 1, 2), At(31000, 1, 2)))
	w.NeverDisturbed(w.LB, Web, At(Port, 1, 2))

	w.LB.SetPortHealth(31000, ocisim.OK)
	w.AwaitSet(w.LB, Web, At(31000, 1, 2))
	w.AwaitSynced(Web)
}

func unmanagedBackendsStayUnlessOwnershipIsExclusive(w *World) {
	w.LB.Add(Web, ocisim.Backend{Address: IP(100), Port: Port})
	w.Serve(3)
	w.DeleteNode(3)
	w.AwaitNodes(1, 2, 100)
	if notOurs := w.AwaitSynced(Web).Status.NotOurs; len(notOurs) != 1 || notOurs[0] != "web: 10.0.0.100:30080" {
		w.Errorf("status.notOurs is %q", notOurs)
	}
	w.Edit(Web, func(s *Spec) { s.Ownership = v1alpha1.Exclusive })
	w.AwaitNodes(1, 2)
}

func youngerRegistrarStallsAndNamesTheOlder(w *World) {
	w.Serve(2)
	w.NoWrite(Web, func() {
		w.Register("web2", func(s *Spec) { s.Weight = 5 })
		w.Register("web3", func(s *Spec) { s.Port, s.Ownership = 31000, v1alpha1.Exclusive })
		w.AwaitCondition("web2", "Stalled=True Conflict", `older registrar "web"`, "10.0.0.1:30080")
		w.AwaitCondition("web3", "Stalled=True Conflict", `older registrar "web"`, "Exclusive")
	})
	w.AwaitSynced(Web)

	w.Edit("web2", func(s *Spec) { s.Port = 31001 })
	w.AwaitSet(w.LB, Web, At(Port, 1, 2), At(31001, 1, 2))
	w.AwaitSynced("web2")
}

func drainTimeFollowsASlowWrite(w *World) {
	const drain = time.Second
	w.Serve(2, DrainFor(drain))
	w.LB.SetWriteDuration(2 * drain)
	w.EditNode(2, ScaleDown)
	w.AwaitWrites(w.LB, 2)
	w.LB.SetWriteDuration(time.Millisecond)
	writes := w.AwaitWrites(w.LB, 3)
	if drained := writes[2].Accepted.Sub(writes[1].Finished); drained < drain {
		w.Errorf("it was removed %s after the flag was set, want %s or more", drained, drain)
	}
	w.AwaitNodes(1)
}

func liftedTaintRestoresTheBackend(w *World) {
	w.Serve(2, DrainFor(time.Hour))
	w.EditNode(2, ScaleDown)
	w.AwaitSet(w.LB, Web, At(Port, 1), Draining(At(Port, 2)))
	w.AwaitCondition(Web, "Synced=False Draining", "n2")
	w.AwaitCondition(Web, "Ready=True Synced")
	w.AwaitNodeCondition(2, "Drained=False Tainted", "ToBeDeletedByClusterAutoscaler", "drains until")

	w.EditNode(2, Untainted)
	w.AwaitNodes(1, 2)
	w.AwaitNodeCondition(2, "Ready=True Serving")
	if n := len(w.LB.Writes()); n != 3 {
		w.Errorf("%d writes, want three: add, drain and undo", n)
	}
}

func drainSurvivesARestart(w *World) {
	w.Serve(2, DrainFor(time.Hour))
	w.EditNode(2, ScaleDown)
	start := w.AwaitDrainStart()
	w.NoWrite(Web, func() {
		w.Stop()
		w.Start()
	})
	if after := w.AwaitDrainStart(); !after.Equal(start) {
		w.Errorf("the drain's start moved from %s to %s", start, after)
	}
	w.Edit(Web, DrainFor(time.Since(start)+time.Second))
	w.AwaitNodes(1)
}

func refusedNodeBlocksNoOther(w *World) {
	lift := w.LB.RefuseInWork(IP(6))
	for n := 1; n <= 8; n++ {
		w.AddNode(n)
	}
	w.Register(Web)
	w.Start()
	w.AwaitNodes(1, 2, 3, 4, 5, 7, 8)
	w.AwaitCondition(Web, "Degraded=True Refused", "n6", "10.0.0.6 is not allowed")
	w.AwaitCondition(Web, "Ready=True Synced")
	w.AwaitNodeCondition(6, "Ready=False Refused", "not allowed")
	if n := len(w.LB.Writes()); n > 8 {
		w.Errorf("%d writes to find one node in eight", n)
	}

	lift()
	w.Lbreg("retry", Name(6), "--phase=registered")
	w.AwaitNodes(1, 2, 3, 4, 5, 6, 7, 8)
	w.AwaitSynced(Web)
}

func fullBalancerSwapsOneForOne(w *World) {
	for n := 1; n <= 6; n++ {
		w.AddNode(n, sandbox.WithLabel(corev1.LabelTopologyZone, Name(n%2)))
	}
	w.Serve(0, func(s *Spec) { s.MaxBackends = new(int32(4)) })
	var in []int
	odd := 0
	for n := 1; n <= 6; n++ {
		if slices.Contains(w.LB.Endpoints(Web), At(Port, n)[0]) {
			in, odd = append(in, n), odd+n%2
		}
	}
	if len(in) != 4 || odd != 2 {
		w.Fatalf("the nodes %d are in, want two of each zone", in)
	}

	w.DeleteNode(in[0])
	w.AwaitNoRecord(in[0])
	w.Barrier(Web, w.LB)
	w.NeverDisturbed(w.LB, Web, At(Port, in[1:]...))
	if writes, backends := len(w.LB.Writes()), w.LB.Endpoints(Web); writes != 2 || len(backends) != 4 {
		w.Errorf("%d writes left %q, want one swap", writes, backends)
	}
}

func suspendedRegistrarChangesNothing(w *World) {
	w.LB.AddSet("witness", ocisim.SetOptions{})
	w.Register("witness", On(w.LB, "witness"))
	w.Serve(2)
	w.Edit(Web, func(s *Spec) { s.Suspend = true })
	w.AwaitCondition(Web, "Synced=False Suspended")

	w.DeleteNode(2)
	w.AddNode(3)
	w.AwaitSet(w.LB, "witness", At(Port, 1, 3))
	w.AwaitNodeCondition(3, "Ready=False Suspended")
	w.AwaitNodeCondition(2, "Clean=False NodeGone")
	w.Barrier("witness", w.LB)
	w.Must(holds(w.LB, Web, At(Port, 1, 2)))

	w.Edit(Web, func(s *Spec) { s.Suspend = false })
	w.AwaitNodes(1, 3)
	w.AwaitNoRecord(2)
}
