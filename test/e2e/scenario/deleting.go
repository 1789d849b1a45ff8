package scenario

import (
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
)

// Deleting is about registrars that go, or move to another set.
var Deleting = []Scenario{
	retainLeavesTheFormerSet,
	deregisterEmptiesTheFormerSetOnceTheNewOneServes,
	replacedBalancerBlocksNothing,
	successorAdoptsADeletedRegistrarsBackends,
	deregisterRemovesItsOwnBackendsToTheLast,
	deregisterSparesWhatASuccessorWants,
	registrarThatNeverWroteGoesAtOnce,
	stuckDeletionSaysWhatWouldLeak,
	dryRunNeverWrites,
	dryRunAtAnotherBalancerKeepsTheLedger,
}

// Deregister sets that deletion policy.
func Deregister(s *Spec) { s.DeletionPolicy = v1alpha1.Deregister }

func retainLeavesTheFormerSet(w *World) {
	next := w.AddBalancer(ocisim.LoadBalancerID("next"), "a", "b")
	w.Serve(2)
	w.Edit(Web, On(next, "a"))
	w.AwaitSynced(Web)
	w.Edit(Web, On(next, "b"))
	w.AwaitSynced(Web)

	w.DeleteNode(2)
	w.AwaitSet(next, "b", At(Port, 1))
	w.AwaitNoRecord(2)
	w.Barrier(Web, next)
	w.Must(holds(next, "a", At(Port, 1, 2)))
	w.Must(holds(w.LB, Web, At(Port, 1, 2)))
}

func deregisterEmptiesTheFormerSetOnceTheNewOneServes(w *World) {
	next := w.AddBalancer(ocisim.LoadBalancerID("next"), "a", "b")
	next.SetPortHealth(Port, ocisim.Critical)
	w.Serve(2, Deregister)
	w.Edit(Web, On(next, "a"))
	w.AwaitSet(next, "a", At(Port, 1, 2))
	w.AwaitCondition(Web, "Synced=False AwaitingReplacement")
	w.Barrier(Web, w.LB)
	w.NeverDisturbed(w.LB, Web, At(Port, 1, 2))

	next.SetPortHealth(Port, ocisim.OK)
	w.AwaitNodes()
	w.Edit(Web, On(next, "b"))
	w.AwaitSet(next, "b", At(Port, 1, 2))
	w.AwaitSet(next, "a")
	w.AwaitSynced(Web)
}

func replacedBalancerBlocksNothing(w *World) {
	next := w.AddBalancer(ocisim.LoadBalancerID("next"), Web)
	w.Serve(2, Deregister)
	w.LB.Delete()
	w.Edit(Web, On(next, Web))
	w.AwaitSet(next, Web, At(Port, 1, 2))
	w.AwaitSynced(Web)
	w.AwaitCondition(Web, "Degraded=True FormerBalancerFailed", w.LB.ID, IP(1), "by hand")

	w.DeleteNode(2)
	w.AwaitNoRecord(2)
	w.Unregister(Web)
	w.AwaitGone(Web)
}

func successorAdoptsADeletedRegistrarsBackends(w *World) {
	w.Serve(2)
	w.NoWrite("renamed", func() {
		w.Unregister(Web)
		w.AwaitGone(Web)
		w.AwaitNodeCondition(1, "Clean=True Clean")
		w.Register("renamed")
		w.AwaitSynced("renamed")
	})
	w.DeleteNode(2)
	w.AwaitNodes(1)
}

func deregisterRemovesItsOwnBackendsToTheLast(w *World) {
	w.LB.Add(Web, ocisim.Backend{Address: IP(100), Port: Port})
	w.Serve(2, Deregister)
	w.Unregister(Web)
	w.AwaitGone(Web)
	w.Must(holds(w.LB, Web, At(Port, 100)))
	if writes := w.LB.Writes(); len(writes) != 3 || !writes[1].After[1].Drain {
		w.Error("want three writes: add, drain and remove")
	}

	w.LB.Remove(Web, At(Port, 100)[0])
	w.Register(Web, Deregister)
	w.AwaitSynced(Web)
	w.Unregister(Web)
	w.AwaitGone(Web)
	w.Must(holds(w.LB, Web))
}

func deregisterSparesWhatASuccessorWants(w *World) {
	w.Serve(2, Deregister)
	w.NoWrite("web2", func() {
		w.Register("web2", Deregister)
		w.AwaitCondition("web2", "Stalled=True Conflict")
		w.Unregister(Web)
		w.AwaitGone(Web)
		w.AwaitSynced("web2")
	})
	w.DeleteNode(2)
	w.AwaitNodes(1)
}

func registrarThatNeverWroteGoesAtOnce(w *World) {
	w.LB.Delete()
	w.AddNode(1)
	w.Register(Web, Deregister)
	w.Start()
	if r := w.AwaitCondition(Web, "Ready=False BalancerNotFound", "404", "check the OCID"); len(r.Finalizers) == 0 {
		w.Fatal("it has no finalizer to be held by")
	}
	w.Unregister(Web)
	w.AwaitGone(Web)
}

func stuckDeletionSaysWhatWouldLeak(w *World) {
	w.Serve(2, Deregister)
	w.LB.Delete()
	w.Unregister(Web)
	w.AwaitCondition(Web, "Stalled=True BalancerNotFound", "web/10.0.0.1:30080, web/10.0.0.2:30080",
		"lbreg release web")
	w.Lbreg("release", Web)
	w.AwaitGone(Web)
}

func dryRunNeverWrites(w *World) {
	dryRun := func(on bool) func(*Spec) { return func(s *Spec) { s.DryRun = on } }
	w.AddNode(1)
	w.AddNode(2)
	w.Start()
	w.NoWrite(Web, func() {
		w.Register(Web, Deregister, dryRun(true))
		w.AwaitCondition(Web, "Ready=True DryRun")
		r := w.AwaitCondition(Web, "Synced=False DryRun")
		if planned := r.Status.Planned; len(planned) != 2 || planned[0] != "web: add n1 (10.0.0.1:30080): NodeJoined" {
			w.Errorf("status.planned is %q", planned)
		}
	})
	w.Edit(Web, dryRun(false))
	if r := w.AwaitSynced(Web); len(r.Status.Planned) > 0 {
		w.Errorf("status.planned is still %q", r.Status.Planned)
	}

	w.LB.AddSet("witness", ocisim.SetOptions{})
	w.Register("witness", On(w.LB, "witness"), dryRun(true))
	w.NoWrite("witness", func() {
		w.Edit(Web, dryRun(true))
		w.DeleteNode(2)
		w.AwaitCondition(Web, "Synced=False DryRun")
		w.Unregister(Web)
		w.AwaitGone(Web)
	})
	w.AwaitNodes(1, 2)
}

func dryRunAtAnotherBalancerKeepsTheLedger(w *World) {
	next := w.AddBalancer(ocisim.LoadBalancerID("next"), Web)
	w.Serve(2, DrainFor(time.Hour))
	w.Edit(Web, func(s *Spec) { s.LoadBalancerID, s.DryRun = next.ID, true })
	w.AwaitCondition(Web, "Synced=False DryRun")
	w.Barrier(Web, next)

	w.DeleteNode(2)
	w.Edit(Web, func(s *Spec) { s.LoadBalancerID, s.DryRun = w.LB.ID, false })
	w.AwaitNodes(1)
}
