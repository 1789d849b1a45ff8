package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	registration "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// podBackends is where pods are backends. Those pods are held and gated in any namespace, labelled or not.
type podBackends struct {
	namespaces []string
	// services have targetType Pod, exist and have a selector.
	services []*corev1.Service
}

func (c *caches) podBackends() podBackends {
	namespaces, keys := sets.New[string](), sets.New[string]()
	for _, r := range c.writers() {
		for _, source := range r.Spec.Sources() {
			ref := source.Service
			// After a change to targetType Node, pods stay backends until the nodes are healthy.
			if source.TargetsPods() || ref != nil && hasPods(r) {
				namespaces.Insert(ref.Namespace)
			}
			if source.TargetsPods() {
				keys.Insert(snapshot.ServiceKey(ref.Namespace, ref.Name))
			}
		}
	}
	// The API server would refuse the whole configuration for one name that no namespace can have.
	invalid := func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }
	all := podBackends{namespaces: slices.DeleteFunc(sets.List(namespaces), invalid)}
	for _, key := range sets.List(keys) {
		if service := projection.Get[corev1.Service](c.services, key); service != nil && len(service.Spec.Selector) > 0 {
			all.services = append(all.services, service)
		}
	}
	return all
}

func (p podBackends) equal(other podBackends) bool {
	return slices.Equal(p.namespaces, other.namespaces) && slices.EqualFunc(p.services, other.services,
		func(a, b *corev1.Service) bool { return a.UID == b.UID && maps.Equal(a.Spec.Selector, b.Spec.Selector) })
}

// refusable are the conditions on which the API server calls a webhook that fails closed. They
// must hold without lbreg, so they repeat in CEL what [Server.reviewDeletion] lets pass.
var refusable = []struct{ name, expression string }{
	{"one-running-pod", oneRunningPod},
	{"not-the-kubelet", `!has(request.userInfo.groups) || !("system:nodes" in request.userInfo.groups)`},
	{"not-a-cleanup", `!(request.userInfo.username in ["system:serviceaccount:kube-system:namespace-controller", ` +
		`"system:serviceaccount:kube-system:pod-garbage-collector"])`},
	{"not-a-dry-run", `!has(request.dryRun) || !request.dryRun`},
	{"not-forced", `!has(request.options.gracePeriodSeconds) || request.options.gracePeriodSeconds != 0 || ` +
		`oldObject.spec.terminationGracePeriodSeconds == 0`},
	{"not-static", `!has(oldObject.metadata.annotations) || ` +
		`!("` + corev1.MirrorPodAnnotationKey + `" in oldObject.metadata.annotations)`},
	{"serving", hasCondition(corev1.ContainersReady)},
	// Taint eviction and preemption set this first.
	{"not-evicted", "!(" + hasCondition(corev1.DisruptionTarget) + ")"},
}

func hasCondition(kind corev1.PodConditionType) string {
	return fmt.Sprintf(`has(oldObject.status.conditions) && `+
		`oldObject.status.conditions.exists(c, c.type == %q && c.status == "True")`, kind)
}

// refusingSuffix ends the name of each webhook that fails closed.
const refusingSuffix = ".pod-backends.lbreg.dev"

// refusingWebhooks are the only ones that fail closed. A rollout without lbreg would leave the balancer with dead
// addresses. They only ask whether lbreg answers, and other webhooks hold the deletion.
func (p podBackends) refusingWebhooks() (webhooks []*registration.ValidatingWebhookApplyConfiguration) {
	for _, service := range p.services {
		webhook := holdingWebhook(service.Name + "." + service.Namespace + refusingSuffix).
			WithFailurePolicy(registrationv1.Fail).WithRules(podRule(registrationv1.Delete, "pods")).
			WithNamespaceSelector(namespacesNamed(service.Namespace)).
			WithObjectSelector(applymetav1.LabelSelector().WithMatchLabels(service.Spec.Selector))
		for _, c := range refusable {
			webhook.WithMatchConditions(registration.MatchCondition().WithName(c.name).WithExpression(c.expression))
		}
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

// mayRefuse reports whether webhooks that fail closed are registered already, or would be answered. Behind a
// firewall they would stall every rollout while lbreg runs, and come back after an operator has deleted them.
func (s *Server) mayRefuse(ctx context.Context) (bool, error) {
	stored, err := kube.Find(ctx, s.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get, Name)
	if stored == nil {
		return false, err
	}
	refuses := func(w registrationv1.ValidatingWebhook) bool { return strings.HasSuffix(w.Name, refusingSuffix) }
	if slices.ContainsFunc(stored.Webhooks, refuses) {
		return true, nil
	}
	return Probe(ctx, s.Kube, s.Namespace)
}

func namespacesNamed(names ...string) *applymetav1.LabelSelectorApplyConfiguration {
	return applymetav1.LabelSelector().WithMatchExpressions(applymetav1.LabelSelectorRequirement().
		WithKey(corev1.LabelMetadataName).WithOperator(metav1.LabelSelectorOpIn).WithValues(names...))
}
