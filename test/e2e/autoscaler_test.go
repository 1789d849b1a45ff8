package e2e

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
)

func TestClusterAutoscalerWaitsUntilTheNodeIsClean(t *testing.T) {
	w := suite.World(t)
	delays := func(n int, want bool) func() error {
		return func() error {
			node, err := w.Kube.CoreV1().Nodes().Get(w.Context(), Name(n), metav1.GetOptions{})
			if err == nil && metav1.HasAnnotation(node.ObjectMeta, v1alpha1.DelayDeletionAnnotation) != want {
				err = fmt.Errorf("its annotations are %v", node.Annotations)
			}
			return err
		}
	}
	w.Serve(2, DrainFor(time.Hour))
	w.Eventually("the annotation", delays(1, true))

	w.EditNode(1, ScaleDown)
	w.AwaitDrainStart()
	// A later node's annotation shows that the drain has been looked at.
	w.AddNode(3)
	w.Eventually("a new node's annotation", delays(3, true))
	w.Must(delays(1, true)())

	w.Edit(Web, DrainFor(0))
	w.Eventually("the annotation to go", delays(1, false))
	w.AwaitNodes(2, 3)
}
