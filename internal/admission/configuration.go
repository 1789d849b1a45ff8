package admission

import (
	"context"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registration "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// Name is that of the Secret, the two webhook configurations, and the admission policy and its binding.
const Name = "lbreg-admission"

// The webhooks that hold requests in every install.
const (
	EvictionWebhook = "evictions.lbreg.dev"
	DeletionWebhook = "deletions.lbreg.dev"
)

// The last segment of each webhook's path.
const (
	evictPath  = "evict"
	deletePath = "delete"
	injectPath = "inject"
	// injectBackendPath gates only pods that are backends.
	injectBackendPath = "inject-backend"
	// alivePath has no token before it. The error of a webhook that fails closed quotes its URL, and reaches Events.
	alivePath = "alive"
)

// How long the API server waits for a webhook before it goes on without it.
const (
	holdTimeoutSeconds   = 10
	injectTimeoutSeconds = 3
)

var applyOptions = metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true}

// applyConfiguration registers the webhooks. The LBHold CRD owns every object, so deleting it removes them too.
func applyConfiguration(
	ctx context.Context, client *kube.Client, endpoint Endpoint, c *credentials, pods podBackends,
) error {
	crd, err := client.CRD(ctx, kube.HoldResource)
	if err != nil || crd.DeletionTimestamp != nil {
		return err
	}
	owner := applymetav1.OwnerReference().WithAPIVersion("apiextensions.k8s.io/v1").
		WithKind("CustomResourceDefinition").WithName(crd.Name).WithUID(crd.UID)
	callAt := func(path string) *registration.WebhookClientConfigApplyConfiguration {
		return endpoint.clientConfig("/"+c.token+"/"+path, c.caBundle)
	}
	api := client.AdmissionregistrationV1()
	if err := applyGatePolicy(ctx, client, owner); err != nil {
		return err
	}
	validating := registration.ValidatingWebhookConfiguration(Name).WithOwnerReferences(owner).
		WithWebhooks(evictionWebhook().WithClientConfig(callAt(evictPath)),
			deletionWebhook(DeletionWebhook, injectedNamespaces()).WithClientConfig(callAt(deletePath)))
	if len(pods.namespaces) > 0 {
		validating.WithWebhooks(deletionWebhook("pod-backend-deletions.lbreg.dev", notInjected(pods.namespaces)).
			WithClientConfig(callAt(deletePath)))
	}
	for _, webhook := range pods.refusingWebhooks() {
		validating.WithWebhooks(webhook.WithClientConfig(endpoint.clientConfig("/"+alivePath, c.caBundle)))
	}
	if _, err := api.ValidatingWebhookConfigurations().Apply(ctx, validating, applyOptions); err != nil {
		return fmt.Errorf("apply the ValidatingWebhookConfiguration %s: %w", Name, err)
	}
	mutating := registration.MutatingWebhookConfiguration(Name).WithOwnerReferences(owner).
		WithWebhooks(injectionWebhook("gates.lbreg.dev", injectedNamespaces()).WithClientConfig(callAt(injectPath)))
	if len(pods.namespaces) > 0 {
		mutating.WithWebhooks(injectionWebhook("pod-backend-gates.lbreg.dev", notInjected(pods.namespaces)).
			WithClientConfig(callAt(injectBackendPath)))
	}
	if _, err := api.MutatingWebhookConfigurations().Apply(ctx, mutating, applyOptions); err != nil {
		return fmt.Errorf("apply the MutatingWebhookConfiguration %s: %w", Name, err)
	}
	return nil
}

func holdingWebhook(name string) *registration.ValidatingWebhookApplyConfiguration {
	return registration.ValidatingWebhook().WithName(name).WithAdmissionReviewVersions("v1").
		WithFailurePolicy(registrationv1.Ignore).WithTimeoutSeconds(holdTimeoutSeconds).
		WithSideEffects(registrationv1.SideEffectClassNoneOnDryRun)
}

func evictionWebhook() *registration.ValidatingWebhookApplyConfiguration {
	return holdingWebhook(EvictionWebhook).WithRules(podRule(registrationv1.Create, "pods/eviction"))
}

// deletionWebhook is not called for the kubelet's last deletion of a pod, or for a namespace's, so
// those are not slowed down while lbreg cannot be reached.
func deletionWebhook(
	name string, namespaces *applymetav1.LabelSelectorApplyConfiguration,
) *registration.ValidatingWebhookApplyConfiguration {
	return holdingWebhook(name).WithRules(podRule(registrationv1.Delete, "pods")).WithNamespaceSelector(namespaces).
		WithMatchConditions(registration.MatchCondition().WithName("one-running-pod").WithExpression(oneRunningPod))
}

const oneRunningPod = `has(request.name) && request.name != "" && !has(oldObject.metadata.deletionTimestamp)`

func injectionWebhook(
	name string, namespaces *applymetav1.LabelSelectorApplyConfiguration,
) *registration.MutatingWebhookApplyConfiguration {
	return registration.MutatingWebhook().WithName(name).WithAdmissionReviewVersions("v1").
		WithFailurePolicy(registrationv1.Ignore).WithTimeoutSeconds(injectTimeoutSeconds).
		WithSideEffects(registrationv1.SideEffectClassNone).
		// A later webhook may add the label that a Service selects.
		WithReinvocationPolicy(registrationv1.IfNeededReinvocationPolicy).
		WithRules(podRule(registrationv1.Create, "pods")).WithNamespaceSelector(namespaces)
}

func podRule(
	operation registrationv1.OperationType, resource string,
) *registration.RuleWithOperationsApplyConfiguration {
	return registration.RuleWithOperations().WithOperations(operation).
		WithAPIGroups("").WithAPIVersions("v1").WithResources(resource)
}

func injectedNamespaces() *applymetav1.LabelSelectorApplyConfiguration {
	return applymetav1.LabelSelector().WithMatchLabels(map[string]string{v1alpha1.InjectLabel: "enabled"})
}

// notInjected selects those of the namespaces that [injectedNamespaces] does not, so that no request is reviewed twice.
func notInjected(names []string) *applymetav1.LabelSelectorApplyConfiguration {
	return namespacesNamed(names...).WithMatchExpressions(applymetav1.LabelSelectorRequirement().
		WithKey(v1alpha1.InjectLabel).WithOperator(metav1.LabelSelectorOpNotIn).WithValues("enabled"))
}

// applyGatePolicy has the API server itself open a new pod's gate, when the kubelet first reports on the pod.
// So a pod turns ready even if lbreg dies right after injecting the gate. Before Kubernetes 1.36 there is
// no such policy, and only the [gateOpener] opens gates. The policy leaves out pods that await a balancer.
func applyGatePolicy(
	ctx context.Context, client *kube.Client, owner *applymetav1.OwnerReferenceApplyConfiguration,
) error {
	gated := applymetav1.LabelSelector().WithMatchLabels(map[string]string{v1alpha1.GatedLabel: "true"})
	statusUpdates := registration.NamedRuleWithOperations().WithOperations(registrationv1.Update).
		WithAPIGroups("").WithAPIVersions("v1").WithResources("pods/status")
	unset := fmt.Sprintf(`has(object.status.conditions) && !object.status.conditions.exists(c, c.type == %q)`,
		v1alpha1.ServingGate)
	open := fmt.Sprintf(`[JSONPatch{op: "add", path: "/status/conditions/-", value: {"type": %q, "status": "True"}}]`,
		v1alpha1.ServingGate)
	policy := registration.MutatingAdmissionPolicy(Name).WithOwnerReferences(owner).
		WithSpec(registration.MutatingAdmissionPolicySpec().
			WithFailurePolicy(registrationv1.Ignore).WithReinvocationPolicy(registrationv1.NeverReinvocationPolicy).
			WithMatchConstraints(registration.MatchResources().WithObjectSelector(gated).
				WithResourceRules(statusUpdates)).
			WithMatchConditions(registration.MatchCondition().WithName("gate-is-unset").WithExpression(unset)).
			WithMutations(registration.Mutation().WithPatchType(registrationv1.PatchTypeJSONPatch).
				WithJSONPatch(registration.JSONPatch().WithExpression(open))))
	binding := registration.MutatingAdmissionPolicyBinding(Name).WithOwnerReferences(owner).
		WithSpec(registration.MutatingAdmissionPolicyBindingSpec().WithPolicyName(Name))

	api := client.AdmissionregistrationV1()
	_, err := api.MutatingAdmissionPolicies().Apply(ctx, policy, applyOptions)
	if err == nil {
		_, err = api.MutatingAdmissionPolicyBindings().Apply(ctx, binding, applyOptions)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("apply the MutatingAdmissionPolicy %s: %w", Name, err)
	}
	return nil
}
