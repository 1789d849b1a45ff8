package status

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func TestANodeIsNotDrainedUntilItsBalancerHasBeenRead(t *testing.T) {
	cluster := &snapshot.Snapshot{Nodes: []*event.Node{{Name: "a", UID: "1", Ready: true, Drain: &v1alpha1.DrainRequest{}}}}
	read := &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{ID: "lb", Sets: []v1alpha1.SetRecord{{Name: "http"}}}}}
	for ledger, want := range map[*v1alpha1.Ledger]bool{nil: false, read: true} {
		r := &v1alpha1.LBRegistrar{
			Spec:   v1alpha1.LBRegistrarSpec{LoadBalancerID: "lb", BackendSetName: "http", Port: 80},
			Ledger: ledger,
		}
		record := &v1alpha1.NodeClean{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1alpha1.NodeCleanSpec{NodeUID: "1"}}
		setProgress(record, []*v1alpha1.LBRegistrar{r}, cluster, time.Now())
		for _, condition := range []string{v1alpha1.DrainedCondition, v1alpha1.CleanCondition} {
			if got := meta.IsStatusConditionTrue(record.Status.Conditions, condition); got != want {
				t.Errorf("with the ledger %+v, %s is %t", ledger, condition, got)
			}
		}
	}
}
