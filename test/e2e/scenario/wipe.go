package scenario

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/sandbox"
)

// wiped is what scenarios and lbreg create. Namespaces and RBAC stay.
var wiped = []schema.GroupVersionResource{
	kube.RegistrarResource, kube.LedgerResource, kube.HoldResource, kube.NodeCleanResource, kube.NodeResource,
	corev1.SchemeGroupVersion.WithResource("services"),
	corev1.SchemeGroupVersion.WithResource("pods"),
	corev1.SchemeGroupVersion.WithResource("secrets"),
	corev1.SchemeGroupVersion.WithResource("events"),
	discoveryv1.SchemeGroupVersion.WithResource("endpointslices"),
	coordinationv1.SchemeGroupVersion.WithResource("leases"),
}

// wipe readies a cluster for the next test.
func wipe(cluster *sandbox.Cluster) error {
	ctx := context.Background()
	client, err := metadata.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}
	for _, resource := range wiped {
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("list %s: %w", resource.Resource, err)
		}
		for _, object := range list.Items {
			if object.Namespace == metav1.NamespaceSystem || object.Name == "kubernetes" {
				continue // the API server's own
			}
			if err := remove(ctx, client.Resource(resource).Namespace(object.Namespace), &object); err != nil &&
				!apierrors.IsNotFound(err) {
				return fmt.Errorf("delete %s %s: %w", resource.Resource, object.Name, err)
			}
		}
	}
	return nil
}

func remove(ctx context.Context, client metadata.ResourceInterface, object metav1.Object) error {
	if len(object.GetFinalizers()) > 0 {
		if _, err := client.Patch(ctx, object.GetName(), types.MergePatchType,
			[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return client.Delete(ctx, object.GetName(), *metav1.NewDeleteOptions(0))
}
