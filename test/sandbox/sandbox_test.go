package sandbox_test

import (
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const workload = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: web, image: web}]}
`

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestCluster(t *testing.T) {
	t.Parallel()
	opts := sandbox.Options{WithoutCRDs: true}
	if runtime.GOOS == "linux" {
		opts.Address = netip.MustParseAddr("127.0.0.2")
	}
	c, ctx := sandbox.New(t, opts), t.Context()

	t.Run("takes services and pods at once", func(t *testing.T) {
		check.NoError(t, c.Apply(ctx, workload))
		expectKubectl(t, c, "service/web\npod/web", "get", "service/web", "pod/web", "--output=name")
	})

	t.Run("knows its version", func(t *testing.T) {
		version, err := c.Client.Discovery().ServerVersion()
		check.NoError(t, err)
		if !strings.HasPrefix(version.GitVersion, "v1."+version.Minor+".") {
			t.Errorf("got %#v", version)
		}
	})

	t.Run("stores a node as it was built", func(t *testing.T) {
		node, err := c.CreateNode(ctx, "a", "10.0.0.1", sandbox.NotReady(), sandbox.WithLabel("pool", "edge"),
			sandbox.WithTaint("leaving"), sandbox.WithAddress(corev1.NodeExternalIP, "192.0.2.1"))
		check.NoError(t, err)
		expectKubectl(t, c, "False edge leaving 10.0.0.1 192.0.2.1", "get", "node", node.Name,
			"--output=jsonpath={.status.conditions[*].status} {.metadata.labels.pool} {.spec.taints[*].key} "+
				"{.status.addresses[*].address}")
	})

	t.Run("serves a CRD once awaited", func(t *testing.T) {
		check.NoError(t, c.Apply(ctx, widgets))
		check.NoError(t, c.AwaitCRDs(ctx))
		check.NoError(t, c.Apply(ctx, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}"))
		expectKubectl(t, c, "widget.example.com/a", "get", "widgets", "--output=name")
	})

	t.Run("authenticates a service account and holds it to RBAC", func(t *testing.T) {
		expectKubectl(t, c, "serviceaccount/app created", "create", "serviceaccount", "app")
		kubeconfig, err := c.ServiceAccountKubeconfig(ctx, "default", "app")
		check.NoError(t, err)
		if _, err := c.Kubectl(ctx, "--kubeconfig", kubeconfig, "get", "nodes"); err == nil ||
			!strings.Contains(err.Error(), "Forbidden") {
			t.Errorf("list nodes: got %v, want Forbidden", err)
		}

		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		check.NoError(t, err)
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: config.BearerToken}}
		review, err = c.Client.AuthenticationV1().TokenReviews().Create(ctx, review, metav1.CreateOptions{})
		check.NoError(t, err)
		if got := review.Status.User.Username; got != "system:serviceaccount:default:app" {
			t.Errorf("the token belongs to %q", got)
		}
	})

	t.Run("keeps its address and objects over a restart", func(t *testing.T) {
		expectKubectl(t, c, "configmap/kept created", "create", "configmap", "kept")
		c.StopAPIServer()
		if _, err := c.Client.Discovery().ServerVersion(); err == nil {
			t.Error("the stopped API server answered")
		}
		check.NoError(t, c.StartAPIServer(ctx))
		expectKubectl(t, c, "configmap/kept", "get", "configmap/kept", "--output=name")
	})
}

func TestClusterHasOurCRDsByDefault(t *testing.T) {
	t.Parallel()
	c := sandbox.New(t, sandbox.Options{})
	expectKubectl(t, c, "", "get", "lbregistrars,nodecleans", "--output=name")
}

func expectKubectl(t *testing.T, c *sandbox.Cluster, want string, args ...string) {
	t.Helper()
	got, err := c.Kubectl(t.Context(), args...)
	check.NoError(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("kubectl %s (-want +got):\n%s", args, diff)
	}
}
