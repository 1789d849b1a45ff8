package kube

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// ErrNoCRDs means that lbreg's custom resources are not installed.
var ErrNoCRDs = errors.New("lbreg's CRDs are not installed: run kubectl apply --server-side -f deploy/crds")

var errNoLedgerCRD = errors.New("the LBLedger CRD is not installed: run kubectl apply --server-side -f deploy/crds")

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
	if !served[LedgerResource.Resource] {
		return errNoLedgerCRD
	}
	if !served[HoldResource.Resource] {
		return errors.New("the LBHold CRD is not installed: run kubectl apply --server-side -f deploy/crds")
	}
	return nil
}

// Unreachable explains the failure of a first call to the API server.
func (c *Client) Unreachable(err error) error {
	return fmt.Errorf("cannot use the cluster at %s "+
		"(check the kubeconfig and its context, as with kubectl get nodes): %w", c.Host, err)
}

// Find is a get that returns nil for an object that does not exist.
func Find[T any](
	ctx context.Context, get func(context.Context, string, metav1.GetOptions) (*T, error), name string,
) (*T, error) {
	object, err := get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return object, nil
}

// FindSecret returns a Secret as it is right now, or nil. It must not be changed.
func (c *Client) FindSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return c.secrets.do(ctx, namespace+"/"+name, func(ctx context.Context) (*corev1.Secret, error) {
		return Find(ctx, c.CoreV1().Secrets(namespace).Get, name)
	})
}

// IsName reports whether text can be the name of a node or a registrar.
func IsName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// IsRace reports whether someone else changed the object first, so that a fresh read is all it takes.
func IsRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// RegistrarCRDDeleting reports whether registrars are going because their CRD is.
func (c *Client) RegistrarCRDDeleting(ctx context.Context) (bool, error) {
	crd, err := c.CRD(ctx, RegistrarResource)
	return err == nil && crd.DeletionTimestamp != nil, err
}

// CRD returns the metadata of a resource's definition.
func (c *Client) CRD(ctx context.Context, of schema.GroupVersionResource) (*metav1.PartialObjectMetadata, error) {
	crds := schema.GroupVersion{Group: "apiextensions.k8s.io", Version: "v1"}.WithResource("customresourcedefinitions")
	crd, err := c.Metadata.Resource(crds).Get(ctx, of.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("get the CRD %s: %w", of.GroupResource(), err)
	}
	return crd, nil
}
