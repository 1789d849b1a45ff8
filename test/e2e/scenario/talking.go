package scenario

import (
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
)

// Talking is about talking to the balancer.
var Talking = []Scenario{
	writeLeavesEverythingElseAsItWas,
	failedWorkRequestIsShownAndRetried,
	registrarsOfOneBalancerTakeTurns,
	editBetweenReadAndWriteSurvives,
	lostAnswerLeaksNothing,
	troubledBalancersHoldUpNoOther,
	driftIsRepairedByTheResync,
	sourcePreservingSetGetsInstanceIDs,
}

func writeLeavesEverythingElseAsItWas(w *World) {
	nlb := w.AddBalancer(ocisim.NetworkLoadBalancerID(Web))
	nlb.AddSet(Web, ocisim.SetOptions{Settings: `{"isFailOpen": true,
		"healthChecker": {"protocol": "DNS", "dns": {"domainName": "example.com", "queryType": "TXT"}}}`})
	w.LB.AddSet(Web, ocisim.SetOptions{Settings: `{"backendMaxConnections": 500,
		"sessionPersistenceConfiguration": {"cookieName": "cart", "disableFallback": true},
		"sslConfiguration": {"certificateName": "shop", "verifyDepth": 3, "verifyPeerCertificate": true}}`})
	byHand := []ocisim.Backend{
		{Address: IP(1), Port: Port, Backup: true},
		{Address: IP(2), Port: Port, Drain: true},
		{Address: "192.168.0.1", Port: 80, Weight: 9, Offline: true},
	}
	w.AddNode(1)
	w.AddNode(2)
	w.Start()

	for name, balancer := range map[string]*ocisim.Balancer{"lb": w.LB, "nlb": nlb} {
		balancer.Add(Web, byHand...)
		settings, before := balancer.Settings(Web), balancer.Backends(Web)
		// Otherwise n3 would stay, as the only backend that takes traffic.
		w.Register(name, On(balancer, Web), func(s *Spec) { s.MinBackends = new(int32(0)) })
		w.AwaitSynced(name)
		w.AddNode(3)
		w.AwaitSet(balancer, Web, At(Port, 1, 3), Draining(At(Port, 2)), []string{"192.168.0.1:80"})
		w.DeleteNode(3)
		w.AwaitSet(balancer, Web, At(Port, 1), Draining(At(Port, 2)), []string{"192.168.0.1:80"})
		if after := balancer.Backends(Web); !slices.Equal(after, before) {
			w.Errorf("%s: the backends went from %+v to %+v", name, before, after)
		}
		if after := balancer.Settings(Web); after != settings {
			w.Errorf("%s: the settings went from %s to %s", name, settings, after)
		}
	}
}

func failedWorkRequestIsShownAndRetried(w *World) {
	w.Serve(1)
	lift := w.LB.FailWork(ocisim.Always, ocisim.InternalError, "The fleet is on fire")
	w.AddNode(2)
	w.Eventually("the last failure to be shown", func() error {
		r, writes := w.Registrar(Web), w.LB.Writes()
		return shows(r.Status.Conditions, r.Generation, "Ready=False WriteFailed",
			[]string{"n2", "The fleet is on fire", writes[len(writes)-1].WorkID})
	})
	if r := w.Registrar(Web); r.Status.Backends.Registered != 1 || r.Status.Phase != v1alpha1.RegistrarPending {
		w.Errorf("the phase is %s with %+v, while the balancer holds one", r.Status.Phase, r.Status.Backends)
	}
	lift()
	w.AwaitNodes(1, 2)
	w.AwaitSynced(Web)
}

// The audit is what finds writes that overlap.
func registrarsOfOneBalancerTakeTurns(w *World) {
	sets := []string{"a", "b", "c"}
	nlb := w.AddBalancer(ocisim.NetworkLoadBalancerID(Web), sets...)
	nlb.SetWriteDuration(100 * time.Millisecond)
	w.Register("broken", On(nlb, "a"), func(s *Spec) { s.Port, s.APIKey.PrivateKey.SecretKeyRef.Name = 1, "missing" })
	for _, set := range sets {
		w.Register(set, On(nlb, set))
	}
	w.Start()
	for n := 1; n <= 4; n++ {
		w.AddNode(n)
		w.AwaitWrites(nlb, n)
	}
	w.DeleteNode(1)
	for _, set := range sets {
		w.AwaitSet(nlb, set, At(Port, 2, 3, 4))
		w.AwaitSynced(set)
	}
}

func editBetweenReadAndWriteSurvives(w *World) {
	w.Serve(1)
	w.LB.Before(ocisim.PutSet, 1, func() { w.LB.Add(Web, ocisim.Backend{Address: IP(100), Port: Port}) })
	w.AddNode(2)
	w.AwaitNodes(1, 2, 100)
	if status := w.LB.Writes()[1].Status; status != http.StatusPreconditionFailed {
		w.Errorf("the overtaken write was answered with %d", status)
	}

	w.LB.Before(ocisim.PutSet, 1, func() { w.LB.Add(Web, ocisim.Backend{Address: IP(101), Port: Port}) })
	w.LB.Fail(ocisim.PutSet, 1, http.StatusConflict)
	w.AddNode(3)
	w.AwaitNodes(1, 2, 3, 100, 101)
	w.AwaitSynced(Web)
}

func lostAnswerLeaksNothing(w *World) {
	w.Serve(1)
	w.LB.DropAnswer(1)
	finish := w.LB.HoldWork()
	w.AddNode(2)
	w.AwaitWrites(w.LB, 2)
	w.DeleteNode(2)
	w.AwaitNodeCondition(2, "Clean=False NodeGone")
	finish()
	w.AwaitWrites(w.LB, 3)
	w.AwaitNodes(1)
}

func troubledBalancersHoldUpNoOther(w *World) {
	throttled, hung := w.AddBalancer(ocisim.LoadBalancerID("throttled"), Web),
		w.AddBalancer(ocisim.LoadBalancerID("hung"), Web)
	liftThrottle, liftHang := throttled.Throttle(ocisim.Always), hung.Hang(ocisim.AnyCall)
	w.Register("throttled", On(throttled, Web))
	w.Register("hung", On(hung, Web))
	w.Serve(1)
	for n := 2; n <= 6; n++ {
		w.AddNode(n)
		w.AwaitPhase(n, v1alpha1.PhaseReady)
	}
	w.AwaitNodes(1, 2, 3, 4, 5, 6)

	// Churn cuts no backoff short: the wait after the nth failure is at least 250 ms, doubled n-1 times.
	w.AwaitCondition("throttled", "Ready=False Throttled", "429")
	calls := throttled.Calls()
	for i := 1; i < len(calls); i++ {
		if gap, least := calls[i].Time.Sub(calls[i-1].Time),
			min(250*time.Millisecond<<(i-1), 15*time.Second); gap < least {
			w.Errorf("call %d came %s after the one before, want %s or more", i+1, gap, least)
		}
	}
	liftThrottle()
	liftHang()
	w.RequestSync("throttled")
	w.AwaitSet(throttled, Web, At(Port, 1, 2, 3, 4, 5, 6))
	w.AwaitSet(hung, Web, At(Port, 1, 2, 3, 4, 5, 6))
}

func driftIsRepairedByTheResync(w *World) {
	w.AddNode(1)
	w.AddNode(2)
	w.Register(Web)
	w.Start("LBREG_RESYNC=1s")
	w.AwaitSynced(Web)

	w.LB.Remove(Web, At(Port, 2)[0])
	w.AwaitNodes(1, 2)
	w.AwaitEvent(Web, "BackendsChanged", "add n2 (Drift)")
}

func sourcePreservingSetGetsInstanceIDs(w *World) {
	nlb := w.AddBalancer(ocisim.NetworkLoadBalancerID(Web))
	nlb.AddSet(Web, ocisim.SetOptions{PreserveSource: true})
	nlb.Add(Web, ocisim.Backend{Name: "by-hand", Address: IP(4), Port: Port})
	instance := func(n int) string { return ocisim.InstanceID(Name(n)) }
	w.AddNode(1, func(node *corev1.Node) { node.Spec.ProviderID = "oci://" + instance(1) })
	w.AddNode(2, func(node *corev1.Node) {
		node.Spec.ProviderID, node.Annotations = "k3s://n2",
			map[string]string{v1alpha1.InstanceIDAnnotation: instance(2)}
	})
	w.AddNode(3)
	w.AddNode(4, func(node *corev1.Node) { node.Spec.ProviderID = instance(4) })
	w.Serve(0, On(nlb, Web))

	w.AwaitSet(nlb, Web, At(Port, 1, 2, 3, 4))
	want := map[string]string{IP(1): instance(1), IP(2): instance(2)}
	for _, backend := range nlb.Backends(Web) {
		if backend.TargetID != want[backend.Address] || (backend.Name == "by-hand") != (backend.Address == IP(4)) {
			w.Errorf("got %+v, want the target %q", backend, want[backend.Address])
		}
	}
}
