package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// fronting is the Services through which balancers reach a pod, and the registrars that name them.
type fronting struct {
	services   []string
	registrars []*v1alpha1.LBRegistrar
	// missing means that a registrar names a Service in the pod's namespace which does not exist yet.
	missing bool
	// direct has those registrars that register the pod itself. mayBeDirect means that a missing Service's would.
	direct      []*v1alpha1.LBRegistrar
	mayBeDirect bool
}

func (c *caches) fronting(registrars []*v1alpha1.LBRegistrar, namespace string, podLabels labels.Set) (f fronting) {
	for _, r := range registrars {
		for _, source := range r.Spec.Sources() {
			ref := source.Service
			if ref == nil || ref.Namespace != namespace {
				continue
			}
			service := projection.Get[corev1.Service](c.services, snapshot.ServiceKey(namespace, ref.Name))
			if service == nil {
				f.missing, f.mayBeDirect = true, f.mayBeDirect || source.TargetsPods()
			}
			if service == nil || !selects(service, podLabels) {
				continue
			}
			if r.UsesPods(source) {
				f.direct = append(f.direct, r)
			}
			f.services, f.registrars = append(f.services, ref.Name), append(f.registrars, r)
		}
	}
	slices.Sort(f.services)
	f.services = slices.Compact(f.services)
	return f
}

// selects is false for a Service with no selector, whose endpoints someone else manages.
func selects(service *corev1.Service, podLabels labels.Set) bool {
	return len(service.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(podLabels)
}

// reaching is [caches.fronting] for a pod that is to leave. It has no registrars if the pod needs no hold.
func (s *Server) reaching(ctx context.Context, registrars []*v1alpha1.LBRegistrar, pod *corev1.Pod) (fronting, error) {
	if !serves(pod) || isStatic(pod) {
		return fronting{}, nil
	}
	f := s.caches.fronting(registrars, pod.Namespace, pod.Labels)
	if len(f.registrars) > 0 {
		return f, nil
	}
	// After a change of a selector, the former pods are backends until the new ones are healthy.
	f.services = []string{}
	for _, r := range registrars {
		inNamespace := func(s v1alpha1.Source) bool { return s.Service != nil && s.Service.Namespace == pod.Namespace }
		if !hasPods(r) || !slices.ContainsFunc(r.Spec.Sources(), inNamespace) {
			continue
		}
		ledgers, _, err := s.Kube.ListLedgers(ctx, r.Name)
		if err != nil {
			return fronting{}, err
		}
		for _, b := range ledger.Join(r, ledgers...).Ledger.Backends() {
			if b.PodUID == pod.UID {
				f.registrars = append(f.registrars, r)
			}
		}
	}
	return f, nil
}

func hasPods(r *v1alpha1.LBRegistrar) bool {
	return r.Status.Backends != nil && r.Status.Backends.Pods > 0
}
