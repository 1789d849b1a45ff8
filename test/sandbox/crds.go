package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// InstallCRDs applies deploy/crds, over any older definitions, and waits until
// they are served.
func (c *Cluster) InstallCRDs(ctx context.Context) error {
	root, err := Root()
	if err != nil {
		return err
	}
	client, err := apiextensions.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(root, "deploy", "crds", "*.yaml"))
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := applyCRD(ctx, client.CustomResourceDefinitions(), file); err != nil {
			return fmt.Errorf("apply %s: %w", file, err)
		}
	}
	// kubectl has cached the API without them, and does not look again for a category such as lbreg.
	if err := os.RemoveAll(c.path(kubectlCache)); err != nil {
		return err
	}
	return c.AwaitCRDs(ctx)
}

// applyCRD does what kubectl apply --server-side --force-conflicts would, and so has its field manager.
func applyCRD(ctx context.Context, crds apiextensions.CustomResourceDefinitionInterface, file string) error {
	manifest, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd metav1.PartialObjectMetadata
	if err := yaml.Unmarshal(manifest, &crd); err != nil {
		return err
	}
	_, err = crds.Patch(ctx, crd.Name, types.ApplyPatchType, manifest,
		metav1.PatchOptions{FieldManager: "kubectl", Force: new(true)})
	return err
}

// AwaitCRDs waits until every CRD in the cluster is established and discoverable.
func (c *Cluster) AwaitCRDs(ctx context.Context) error {
	client, err := apiextensions.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	crds := client.CustomResourceDefinitions()
	return check.Poll(ctx, "CRDs to be served", func() error {
		list, err := crds.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, crd := range list.Items {
			if err := errors.Join(backdate(ctx, crds, &crd), c.discover(&crd)); err != nil {
				return fmt.Errorf("%s: %w", crd.Name, err)
			}
		}
		return nil
	})
}

// backdate makes an established CRD look old. For the sake of its peers, an API
// server delays each create by two seconds while the CRD is new.
func backdate(
	ctx context.Context, crds apiextensions.CustomResourceDefinitionInterface,
	crd *apiextensionsv1.CustomResourceDefinition,
) error {
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return errors.New("not established")
	}
	apihelpers.FindCRDCondition(crd,
		apiextensionsv1.Established).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
	_, err := crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
	return err
}

func (c *Cluster) discover(crd *apiextensionsv1.CustomResourceDefinition) error {
	version, err := apihelpers.GetCRDStorageVersion(crd)
	if err != nil {
		return err
	}
	served, err := c.Client.Discovery().ServerResourcesForGroupVersion(crd.Spec.Group + "/" + version)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Name == crd.Spec.Names.Plural
	}) {
		return errors.New("not in discovery")
	}
	return nil
}
