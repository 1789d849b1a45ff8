package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// ErrNoCRDs means that lbreg's custom resources are not installed.
var ErrNoCRDs = errors.New("lbreg's CRDs are not installed: run kubectl apply --server-side -f deploy/crds")

// CheckInstalled says what is missing, if the API server or the CRDs are.
func (c *Client) CheckInstalled(ctx context.Context) error {
	var list metav1.APIResourceList
	err := c.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Into(&list)
	if err != nil && !apierrors.IsNotFound(err) {
		return c.Unreachable(err)
	}
	served := map[string]bool{}
	for _, resource := range list.APIResources {
		served[resource.Name] = true
	}
	if !served[RegistrarResource.Resource] || !served[NodeCleanResource.Resource] {
		return ErrNoCRDs
	}
	return nil
}

// Unreachable explains the failure of a first call to the API server.
func (c *Client) Unreachable(err error) error {
	return fmt.Errorf("cannot use the cluster at %s (check the kubeconfig and its context, as with kubectl get nodes): %w", c.Host, err)
}

// Find is a get that returns nil for an object that does not exist.
func Find[T any](ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string) (*T, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return object, nil
}

// IsName reports whether text can be the name of a node or a registrar.
func IsName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// IsRace reports whether someone else changed the object first, so that a fresh read is all it takes.
func IsRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// ListRegistrars returns every registrar, and the list's resourceVersion. With no CRD there are none.
func (c *Client) ListRegistrars(ctx context.Context) ([]*v1alpha1.LBRegistrar, string, error) {
	list, err := c.Registrars.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", fmt.Errorf("list registrars: %w", err)
	}
	registrars := make([]*v1alpha1.LBRegistrar, len(list.Items))
	for i := range list.Items {
		registrars[i] = &list.Items[i]
	}
	return registrars, list.ResourceVersion, nil
}

// LiveNodes returns the UID of each named node that exists right now. Likely, if
// not empty, is a label selector that most match, and spares listing the rest.
func (c *Client) LiveNodes(ctx context.Context, likely string, names ...string) (map[string]types.UID, error) {
	const worthAList = 16
	nodes, uids := c.Metadata.Resource(NodeResource), map[string]types.UID{}
	if len(names) >= worthAList && likely != "" {
		if err := c.listNodeUIDs(ctx, likely, uids); err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return uids[name] != "" })
	}
	if len(names) >= worthAList {
		return uids, c.listNodeUIDs(ctx, "", uids)
	}
	for _, name := range names {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			uids[name] = node.UID
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("get node %s: %w", name, err)
		}
	}
	return uids, nil
}

func (c *Client) listNodeUIDs(ctx context.Context, selector string, uids map[string]types.UID) error {
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 500}); ; {
		page, err := c.Metadata.Resource(NodeResource).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list nodes: %w", err)
		}
		for _, node := range page.Items {
			uids[node.Name] = node.UID
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nil
		}
	}
}

// RegistrarCRDDeleting reports whether registrars are going because their CRD is.
func (c *Client) RegistrarCRDDeleting(ctx context.Context) (bool, error) {
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	crd, err := c.Metadata.Resource(crds).Get(ctx, RegistrarResource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return false, fmt.Errorf("get the LBRegistrar CRD: %w", err)
	}
	return crd.DeletionTimestamp != nil, nil
}
