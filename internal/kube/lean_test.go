package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestALeanNodeLacksOnlyItsImagesAndFieldOwners(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 3).Funcs(
		func(fields *metav1.FieldsV1, _ randfill.Continue) { *fields = metav1.FieldsV1{} })
	for range 50 {
		var random, want corev1.NodeList
		fill.Fill(&random)
		data, err := random.Marshal()
		check.NoError(t, err)
		check.NoError(t, want.Unmarshal(data))
		one, err := want.Items[0].Marshal()
		check.NoError(t, err)
		for i := range want.Items {
			want.Items[i].ManagedFields, want.Items[i].Status.Images = nil, nil
		}

		var list LeanNodeList
		var node LeanNode
		check.NoError(t, list.Unmarshal(data))
		check.NoError(t, node.Unmarshal(one))
		if diff := cmp.Diff(want, list.NodeList) + cmp.Diff(want.Items[0], node.Node); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestANodeThatIsCutShortIsRefused(t *testing.T) {
	node := corev1.Node{Status: corev1.NodeStatus{Images: []corev1.ContainerImage{{Names: []string{"app"}}}}}
	data, err := node.Marshal()
	check.NoError(t, err)
	if err := new(LeanNode).Unmarshal(data[:len(data)-1]); err == nil {
		t.Error("it was decoded")
	}
}
