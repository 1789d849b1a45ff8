package admission

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/internal/kube"
)

// The API server ignores a webhook that it cannot reach, so only a warning shows that a call arrived.
const (
	// probePod is what a probe evicts. No pod can have this name, so permission to evict it changes nothing.
	probePod = "lbreg:doctor"
	// probeAnswer is the warning that the eviction gets.
	probeAnswer = "lbreg's webhook answers"
)

// Probe reports whether the API server reaches the webhooks. The namespace is lbreg's own.
func Probe(ctx context.Context, client *kube.Client, namespace string) (reached bool, err error) {
	result := client.CoreV1().RESTClient().Post().WarningHandler(rest.NoWarnings{}).
		Namespace(namespace).Resource("pods").Name(probePod).SubResource("eviction").Param("dryRun", metav1.DryRunAll).
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: probePod}}).Do(ctx)
	reached = slices.ContainsFunc(result.Warnings(), func(w net.WarningHeader) bool { return w.Text == probeAnswer })
	if err = result.Error(); reached || apierrors.IsNotFound(err) {
		return reached, nil
	}
	return false, err
}
