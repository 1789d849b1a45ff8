package main

import (
	"crypto/sha256"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

// newNode returns the next node, as big as a real one: 30 labels, 5 conditions and 40 images.
func (b *bench) newNode(pool string) *corev1.Node {
	b.nodes++
	i := b.nodes
	node := sandbox.Node(nodeName(i), fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255),
		sandbox.WithLabel("pool", pool), sandbox.WithLabel(corev1.LabelTopologyZone, fmt.Sprint("zone-", i%3)))
	for label := 0; len(node.Labels) < 30; label++ {
		node.Labels[fmt.Sprint("node.example.com/property-", label)] = fmt.Sprint("value-", i%(label+1))
	}
	node.Spec.ProviderID = "oci://" + ocisim.InstanceID(fmt.Sprintf("%x", sha256.Sum224([]byte(node.Name))))
	for _, kind := range []corev1.NodeConditionType{
		corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
	} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind),
			Message: "kubelet has no " + string(kind),
		})
	}
	for image := range 40 {
		name := fmt.Sprint("images.example.com/team/service-", image)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.2.3"},
			SizeBytes: 1 << 27,
		})
	}
	return node
}

func (b *bench) create(node *corev1.Node) {
	get(b.Client.CoreV1().Nodes().Create(b.ctx, node, metav1.CreateOptions{}))
}

func (b *bench) delete(name string) {
	must(b.Client.CoreV1().Nodes().Delete(b.ctx, name, metav1.DeleteOptions{}))
}

// addNodes creates n nodes of a pool, as fast as the API server takes them.
func (b *bench) addNodes(n int, pool string) {
	var creations errgroup.Group
	creations.SetLimit(8)
	for range n {
		node := b.newNode(pool)
		creations.Go(func() error {
			_, err := b.Client.CoreV1().Nodes().Create(b.ctx, node, metav1.CreateOptions{})
			return err
		})
	}
	must(creations.Wait())
}
