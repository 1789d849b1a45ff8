package scenario

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Records is about the life of a NodeClean.
var Records = []Scenario{
	everyNodeHasACurrentRecord,
	recordIsHeldUntilTheNodeIsClean,
	returningNameWaitsForItsPredecessorsRecord,
	recordDeletedByHandComesBack,
}

func hasAddresses(want ...string) func(*v1alpha1.NodeClean) error {
	return func(record *v1alpha1.NodeClean) error {
		if !slices.EqualFunc(record.Spec.Addresses, want, func(a v1alpha1.NodeAddress, b string) bool {
			return a.Address == b
		}) {
			return fmt.Errorf("its addresses are %v", record.Spec.Addresses)
		}
		return nil
	}
}

func everyNodeHasACurrentRecord(w *World) {
	w.Start()
	record := w.AwaitRecordOf(1, w.AddNode(1))
	w.Must(hasAddresses(IP(1))(record))
	if !slices.Contains(record.Finalizers, v1alpha1.CleanFinalizer) {
		w.Errorf("its finalizers are %q", record.Finalizers)
	}
	w.EditNode(1, Addresses(IP(9), "FD00::0009"))
	w.AwaitRecord(1, hasAddresses(IP(9), "fd00::9"))
	w.DeleteNode(1)
	w.AwaitNoRecord(1)
}

func recordIsHeldUntilTheNodeIsClean(w *World) {
	w.Serve(2)
	w.AwaitNodeCondition(2, "Clean=False Serving")
	finish := w.LB.HoldWork()
	w.DeleteNode(2)
	w.AwaitPhase(2, v1alpha1.PhaseDeregistering)
	w.AwaitRecord(2, func(record *v1alpha1.NodeClean) error {
		if record.DeletionTimestamp == nil {
			return errors.New("it is not deleted")
		}
		return nil
	})
	// A later node's phase shows that status has been at work since.
	w.AddNode(3)
	w.AwaitPhase(3, v1alpha1.PhaseReady)
	w.AwaitNodeCondition(2, "Clean=False NodeGone")

	finish()
	w.AwaitNoRecord(2)
	if slices.Contains(w.LB.Endpoints(Web), At(Port, 2)[0]) {
		w.Error("the NodeClean went before the backend")
	}
}

func returningNameWaitsForItsPredecessorsRecord(w *World) {
	w.Serve(2)
	predecessor := w.AwaitPhase(2, v1alpha1.PhaseHealthy)
	finish := w.LB.HoldWork()
	w.DeleteNode(2)
	successor := w.AddNode(2, Addresses(IP(9)))
	if record := w.AwaitPhase(2, v1alpha1.PhaseDeregistering); record.UID != predecessor.UID {
		w.Error("the old machine's NodeClean was replaced before it was clean")
	}
	refusal := w.Exec(w.Rig.Command(w.Context(), "drain", Name(2)))
	w.Contains(refusal.Stderr, "an earlier node named")

	finish()
	w.Must(hasAddresses(IP(9))(w.AwaitRecordOf(2, successor)))
	w.AwaitNodes(1, 9)
}

func recordDeletedByHandComesBack(w *World) {
	w.Serve(1)
	first := w.AwaitPhase(1, v1alpha1.PhaseHealthy)
	w.NoWrite(Web, func() {
		w.Must(w.Kube.NodeCleans.Delete(w.Context(), Name(1), metav1.DeleteOptions{}))
		w.AwaitRecord(1, func(record *v1alpha1.NodeClean) error {
			if record.UID == first.UID {
				return errors.New("it is the first one")
			}
			return nil
		})
		w.AwaitPhase(1, v1alpha1.PhaseHealthy)
	})
}
