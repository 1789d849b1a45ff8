package e2e

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/snapshot"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
)

// backup is what a backup of another cluster has of a registrar, beside its spec.
type backup struct{ annotation, ledgerObject, statusLedger bool }

// restore creates a registrar from a backup. Its ledger comes first, as in a restore that goes by the kinds' names.
func restore(w *World, name string, has backup) {
	const elsewhere = "another-cluster"
	r := w.NewRegistrar(name, On(w.LB, name), Deregister, func(s *Spec) { s.Ownership = v1alpha1.Exclusive })
	backends := []v1alpha1.BackendRecord{
		{Address: At(Port, 50)[0], Node: Name(50), NodeUID: "over-there", Registered: true},
	}
	record := v1alpha1.BalancerRecord{
		ID: w.LB.ID, Generation: 1, ConfirmedGeneration: 1,
		Sets: []v1alpha1.SetRecord{{Name: name, Backends: backends}},
	}
	if has.ledgerObject {
		object := ledger.NewObject(r, elsewhere, record)
		object.Spec.RegistrarUID = "as-it-was"
		_, err := w.Kube.SaveLedger(w.Context(), nil, object)
		w.Must(err)
	}
	r.Finalizers = []string{v1alpha1.DeregisterFinalizer}
	if has.annotation {
		r.Annotations = map[string]string{v1alpha1.ClusterAnnotation: elsewhere}
	}
	_, err := w.Kube.Registrars.Create(w.Context(), r, metav1.CreateOptions{})
	if w.Must(err); !has.statusLedger {
		return
	}
	_, err = kube.Edit(w.Context(), w.Kube.Registrars, name, func(r *v1alpha1.LBRegistrar) {
		r.Status.LegacyLedger = &v1alpha1.Ledger{Cluster: elsewhere, Balancers: []v1alpha1.BalancerRecord{record}}
	}, "status")
	w.Must(err)
}

func TestRestoredRegistrarsStallUntilAdopted(t *testing.T) {
	w := suite.World(t)
	backups := map[string]backup{
		"whole":    {annotation: true, ledgerObject: true},
		"bare":     {annotation: true},
		"from-git": {ledgerObject: true},
		"released": {statusLedger: true},
		"doomed":   {annotation: true, ledgerObject: true},
	}
	for name, has := range backups {
		w.LB.AddSet(name, ocisim.SetOptions{})
		w.LB.Add(name, ocisim.Backend{Address: IP(50), Port: Port})
		restore(w, name, has)
	}
	w.Serve(1)
	for name := range backups {
		w.AwaitCondition(name, "Stalled=True ForeignLedger", "lbreg release "+name)
	}
	w.Unregister("doomed")
	w.AwaitGone("doomed")
	w.Barrier(Web, w.LB)
	if writes := w.LB.Writes(); len(writes) != 1 {
		t.Fatalf("%d writes, want only that of the cluster's own registrar", len(writes))
	}

	for _, name := range []string{"whole", "from-git", "released"} {
		w.Edit(name, func(s *Spec) { s.Ownership = v1alpha1.Shared })
		w.Lbreg("release", name)
		w.AwaitSynced(name)
		w.AwaitSet(w.LB, name, At(Port, 1, 50))
	}
}

// After a restore, NATS may still hold the former cluster's snapshot.
func TestAnotherClustersSnapshotClaimsNoRegistrar(t *testing.T) {
	w := suite.World(t)
	f := startFunctions(w)
	w.Eventually("the streams", func() error {
		_, err := f.bus.NewSnapshotReader().Read(w.Context())
		return err
	})
	f.stopBridge()
	former := &snapshot.Snapshot{Head: snapshot.Head{Cluster: "another-cluster", CurrentAt: time.Now()}}
	w.Must(f.bus.NewSnapshotWriter().Write(w.Context(), former))

	w.AddNode(1)
	w.Register(Web)
	w.Must(f.sync(0))
	if r := w.Registrar(Web); len(r.Annotations) > 0 || r.Ledger != nil {
		t.Fatalf("it was claimed: %v, %+v", r.Annotations, r.Ledger)
	}
	f.startBridge()
	f.awaitSnapshot(1)
	f.settle(0, 1)
}

func TestTwoClustersSettleOnTheUnion(t *testing.T) {
	w := suite.World(t)
	w.OverlapsExpected = true // nothing but the ETag orders the writes of two clusters
	other, err := rig.New(w.Context(), sandbox.New(t, sandbox.Options{}))
	w.Must(err)
	defer other.Close()
	_, err = other.CreateNode(w.Context(), Name(1), IP(101))
	w.Must(err)
	_, err = other.Kube.Registrars.Create(w.Context(), w.NewRegistrar(Web), metav1.CreateOptions{})
	w.Must(err)
	theirs := Process{}.Start(t, other, "LBREG_OCI_ENDPOINT="+w.Rig.OCIEndpoint(), "LBREG_RESYNC=1s")
	defer func() { w.Must(theirs.Stop()) }()

	w.Serve(2)
	w.AwaitNodes(1, 2, 101)
	w.DeleteNode(1)
	w.AwaitNodes(2, 101)
	w.NoWrite(Web, func() {
		reads := w.LB.Count(ocisim.GetBalancer)
		w.Eventually("the other cluster's resyncs", func() error {
			if w.LB.Count(ocisim.GetBalancer) < reads+3 {
				return errors.New("there have been too few")
			}
			return nil
		})
	})
}
