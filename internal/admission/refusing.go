package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	registration "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/lbreg/lbreg/internal/kube"
)

// refusingSuffix ends the name of each webhook that fails closed.
const refusingSuffix = ".pod-backends.lbreg.dev"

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
	if Refuses(stored) {
		return true, nil
	}
	reached, err := Probe(ctx, s.Kube, s.Namespace)
	if err != nil {
		// The other webhooks must be registered all the same.
		s.Log.ErrorContext(ctx, "cannot test the webhooks; check that lbreg has the roles in deploy/base", "error", err)
	}
	return reached, nil
}

// Refuses reports whether the configuration, which may be nil, has a webhook that fails closed.
func Refuses(configuration *registrationv1.ValidatingWebhookConfiguration) bool {
	refuses := func(w registrationv1.ValidatingWebhook) bool { return strings.HasSuffix(w.Name, refusingSuffix) }
	return configuration != nil && slices.ContainsFunc(configuration.Webhooks, refuses)
}
