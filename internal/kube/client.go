// Package kube is lbreg's access to the API server.
package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/parallel"
)

// FieldManager is not kubectl's, so GitOps tools leave alone what lbreg sets.
const FieldManager = "lbreg"

// The resources that are asked for by name.
var (
	RegistrarResource = v1alpha1.GroupVersion.WithResource("lbregistrars")
	LedgerResource    = v1alpha1.GroupVersion.WithResource("lbledgers")
	NodeCleanResource = v1alpha1.GroupVersion.WithResource("nodecleans")
	HoldResource      = v1alpha1.GroupVersion.WithResource("lbholds")
	NodeResource      = corev1.SchemeGroupVersion.WithResource("nodes")
)

// Object is any Kubernetes object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Resource is a typed client for one kind.
type Resource[T Object, L runtime.Object] interface {
	Patcher[T]
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	List(ctx context.Context, opts metav1.ListOptions) (L, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
	Create(ctx context.Context, object T, opts metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, opts metav1.UpdateOptions) (T, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// Client reaches built-in kinds and lbreg's own over one connection.
type Client struct {
	kubernetes.Interface
	Metadata   metadata.Interface
	Registrars Resource[*v1alpha1.LBRegistrar, *v1alpha1.LBRegistrarList]
	Ledgers    Resource[*v1alpha1.LBLedger, *v1alpha1.LBLedgerList]
	NodeCleans Resource[*v1alpha1.NodeClean, *v1alpha1.NodeCleanList]
	Holds      Resource[*v1alpha1.LBHold, *v1alpha1.LBHoldList]
	// LeanNodes is for reading many Nodes.
	LeanNodes Resource[*LeanNode, *LeanNodeList]
	// Parallel makes the calls of a read that takes several.
	Parallel parallel.Runner
	// Host is the API server's address, for messages.
	Host string

	recent    *Client
	nodes     *sharedReads[*corev1.Node]
	nodeLists *sharedReads[*corev1.NodeList]
	secrets   *sharedReads[*corev1.Secret]
}

// New returns a client. It makes no call.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = FieldManager
	// Workers bound the load, and the API server's fairness shares it out. A
	// client-side limit would queue an urgent drain behind a backlog.
	config.QPS = -1
	// Our responses are small, or streamed; compressing them costs more than it saves.
	config.DisableCompression = true
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{
		Host: config.Host, nodes: newSharedReads[*corev1.Node](), nodeLists: newSharedReads[*corev1.NodeList](),
		secrets: newSharedReads[*corev1.Secret](),
	}
	if c.Interface, err = kubernetes.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.Metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.LeanNodes, err = newLeanNodes(config, httpClient); err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.GroupVersion, config.APIPath = &v1alpha1.GroupVersion, "/apis"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	ours, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	codec := runtime.NewParameterCodec(scheme)
	c.Registrars = gentype.NewClientWithList(RegistrarResource.Resource, ours, codec, "",
		func() *v1alpha1.LBRegistrar { return &v1alpha1.LBRegistrar{} },
		func() *v1alpha1.LBRegistrarList { return &v1alpha1.LBRegistrarList{} })
	c.Ledgers = gentype.NewClientWithList(LedgerResource.Resource, ours, codec, "",
		func() *v1alpha1.LBLedger { return &v1alpha1.LBLedger{} },
		func() *v1alpha1.LBLedgerList { return &v1alpha1.LBLedgerList{} })
	c.NodeCleans = gentype.NewClientWithList(NodeCleanResource.Resource, ours, codec, "",
		func() *v1alpha1.NodeClean { return &v1alpha1.NodeClean{} },
		func() *v1alpha1.NodeCleanList { return &v1alpha1.NodeCleanList{} })
	c.Holds = gentype.NewClientWithList(HoldResource.Resource, ours, codec, "",
		func() *v1alpha1.LBHold { return &v1alpha1.LBHold{} },
		func() *v1alpha1.LBHoldList { return &v1alpha1.LBHoldList{} })
	return c, nil
}

// ClusterID returns the UID of kube-system, which no backup carries over.
func (c *Client) ClusterID(ctx context.Context) (types.UID, error) {
	namespace, err := c.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("identify the cluster: %w", err)
	}
	return namespace.UID, nil
}
