package doctor

import (
	"context"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/manifest"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

// crd has the few fields that are checked, which keeps the whole API out of the binary.
type crd struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Versions []crdVersion `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type crdVersion struct {
	Name   string `json:"name"`
	Served bool   `json:"served"`
	Schema struct {
		Root *property `json:"openAPIV3Schema"`
	} `json:"schema"`
}

type property struct {
	Properties map[string]*property `json:"properties"`
	Items      *property            `json:"items"`
}

// has takes a path of [manifest.Fields].
func (p *property) has(path string) bool {
	for step := range strings.SplitSeq(strings.ReplaceAll(path, "[*]", ".*"), ".") {
		switch {
		case p == nil:
		case step == "*":
			p = p.Items
		default:
			p = p.Properties[step]
		}
	}
	return p != nil
}

func (d *doctor) checkCRDs(ctx context.Context, r *report) {
	d.checkCRD(ctx, r, kube.RegistrarResource, reflect.TypeFor[v1alpha1.LBRegistrar]())
	d.checkCRD(ctx, r, kube.LedgerResource, reflect.TypeFor[v1alpha1.LBLedger]())
	d.checkCRD(ctx, r, kube.NodeCleanResource, reflect.TypeFor[v1alpha1.NodeClean]())
	d.checkCRD(ctx, r, kube.HoldResource, reflect.TypeFor[v1alpha1.LBHold]())
	if len(r.findings) == 0 {
		r.ok("all four are installed, with every field that this lbreg knows")
	}
}

func (d *doctor) checkCRD(ctx context.Context, r *report, resource schema.GroupVersionResource, kind reflect.Type) {
	const apply = "upgrade or apply lbreg's manifests, or run: kubectl apply --server-side -f deploy/crds"
	var found crd
	name := resource.GroupResource().String()
	err := d.get(ctx, &found, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", name)
	served := slices.IndexFunc(found.Spec.Versions, func(v crdVersion) bool {
		return v.Name == resource.Version && v.Served
	})
	switch {
	case apierrors.IsNotFound(err):
		r.fail("%s is not installed", name).fix(apply)
	case err != nil:
		r.unknown(name, err)
	case found.Metadata.DeletionTimestamp != nil:
		r.fail("%s is being deleted", name).
			fix("stop lbreg, run lbreg release --all so that it goes, and install again")
	case served < 0 || !meta.IsStatusConditionTrue(found.Status.Conditions, "Established"):
		r.fail("%s does not serve %s", name, resource.Version).fix(apply)
	default:
		var lacking []string
		for path := range manifest.Fields(kind) {
			if !found.Spec.Versions[served].Schema.Root.has(path) {
				lacking = append(lacking, path)
			}
		}
		if len(lacking) > 0 {
			r.fail("%s is older than this lbreg, so the API server drops %s", name, text.Some(lacking)).fix(apply)
		}
	}
}
