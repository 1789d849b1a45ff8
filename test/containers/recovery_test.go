package containers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
)

const (
	// noResync is longer than the tests. A resync would hide a failed recovery, and wake idle functions.
	noResync      = "LBREG_RESYNC=1h"
	recoveryLimit = 90 * time.Second
	unmanaged     = "192.168.0.1"
)

// faultTest has one site serve one set through a series of faults.
type faultTest struct {
	*scenario.World
	*site
	churn *churn
}

func runFaults(t *testing.T, s *site) {
	s.replicas, s.idle = 2, time.Second
	w := (&scenario.Suite{Deployment: s}).OwnWorld(t, s.clusterOptions())
	w.LB.Add(scenario.Web, ocisim.Backend{Address: unmanaged, Port: scenario.Port})
	w.LB.SetWriteDuration(300 * time.Millisecond)
	w.AddNode(1)
	w.AddNode(2)
	w.Register(scenario.Web)
	w.Start(noResync)
	w.AwaitSynced(scenario.Web)
	churn := newChurn(w.Rig.Cluster)
	run := func(name string, test func(faultTest)) {
		passed := t.Run(name, func(t *testing.T) {
			world := *w
			world.T = t
			test(faultTest{&world, s, churn})
		})
		if !passed {
			t.FailNow() // the next would start from whatever this one has left
		}
	}
	if s.transport == overHTTP {
		run("ColdStartsLoseNothing", coldStartsLoseNothing)
		run("IdleFunctionsStayStopped", idleFunctionsStayStopped)
		run("DrainNeedsNoContainer", drainNeedsNoContainer)
	}
	for _, fault := range faults {
		run(fault.name, func(t faultTest) { t.recoverFrom(fault.inject) })
	}
}

// recoverFrom injects a fault while nodes change. The changes stop soon afterwards, because each sends a
// wake-up, and that would hide a wake-up which the fault had lost.
func (t faultTest) recoverFrom(inject func(faultTest) (repair func())) {
	stop := t.churn.start()
	defer stop()
	t.AwaitWrites(t.LB, len(t.LB.Writes())+2)
	began := time.Now()
	repair := inject(t)
	injected := time.Now()
	t.letChurn(2 * time.Second)
	stop()

	t.churn.add() // its changes may have cancelled out
	var err error
	_ = wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, recoveryLimit-time.Since(injected),
		true, func(context.Context) (bool, error) {
			err = t.converged()
			return err == nil, nil
		})
	t.Must(errors.Join(err, t.audit().badWrites()))
	t.Logf("the fault took %.1fs, and all had converged %.1fs later",
		injected.Sub(began).Seconds(), time.Since(injected).Seconds())
	if repair != nil {
		repair()
		t.Eventually("all to stay converged", t.converged)
		t.Must(t.audit().badWrites())
	}
}

// letChurn returns when the churn has made the changes that take it this long.
func (t faultTest) letChurn(d time.Duration) {
	goal := t.churn.steps.Load() + int64(d/churnInterval)
	t.Eventually("the churn", func() error {
		if left := goal - t.churn.steps.Load(); left > 0 {
			return fmt.Errorf("%d changes are left", left)
		}
		return nil
	})
}

func (t faultTest) audit() audit { return audit{t.LB.Writes(), t.churn.tainted, t.churn.deleted} }

// converged fails unless the balancer, the status and the NodeCleans agree with the nodes.
func (t faultTest) converged() error {
	nodes, err := t.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	want, live := []string{unmanaged}, sets.New[types.UID]()
	for _, node := range nodes.Items {
		if live.Insert(node.UID); len(node.Spec.Taints) == 0 {
			want = append(want, node.Status.Addresses[0].Address)
		}
	}
	if err := t.audit().difference(want); err != nil {
		return err
	}
	registrar := t.Registrar(scenario.Web)
	status := registrar.Status
	if status.Phase != v1alpha1.RegistrarReady ||
		!meta.IsStatusConditionTrue(status.Conditions, v1alpha1.SyncedCondition) ||
		int(status.Backends.Registered) != len(want)-1 {
		return fmt.Errorf("the status has %+v and %+v", status.Backends, status.Conditions)
	}
	records, err := t.Kube.NodeCleans.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	// A node that a write with no known outcome may yet touch is not clean for another minute.
	ledger, outcomeUnknown := registrar.Ledger.Balancer(t.LB.ID), sets.New[types.UID]()
	for _, backend := range ledger.Backends() {
		if backend.DoubtUntil != nil && time.Now().Before(backend.DoubtUntil.Time) {
			outcomeUnknown.Insert(backend.NodeUID)
		}
	}
	for _, record := range records.Items {
		if !live.Has(record.Spec.NodeUID) && !outcomeUnknown.Has(record.Spec.NodeUID) || record.Status.Phase == "" {
			return fmt.Errorf("the NodeClean %s is %q: %+v", record.Name, record.Status.Phase, record.Status.Conditions)
		}
		live.Delete(record.Spec.NodeUID)
	}
	if len(live) > 0 {
		return fmt.Errorf("%d nodes have no NodeClean", len(live))
	}
	return nil
}

// leader returns the bridge that holds the Lease.
func (t faultTest) leader() (leader *pod) {
	t.Eventually("a bridge to lead", func() error {
		lease, err := t.Kube.CoordinationV1().Leases(rig.Namespace).Get(t.Context(), election.LeaseName,
			metav1.GetOptions{})
		if err != nil {
			return err
		}
		bridges := t.bridges[noResync]
		i := slices.IndexFunc(bridges,
			func(p *pod) bool { return strings.HasPrefix(*lease.Spec.HolderIdentity, p.name+"_") })
		if i < 0 {
			return fmt.Errorf("the holder is %q", *lease.Spec.HolderIdentity)
		}
		leader = bridges[i]
		return nil
	})
	return leader
}
