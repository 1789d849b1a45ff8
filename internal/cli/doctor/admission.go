package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

func (d *doctor) checkAdmission(ctx context.Context, r *report) {
	if d.install == nil {
		r.unknown("the webhooks", d.missing)
		return
	}
	api := d.client.AdmissionregistrationV1()
	validating, validatingErr := kube.Find(ctx, api.ValidatingWebhookConfigurations().Get, admission.Name)
	mutating, mutatingErr := kube.Find(ctx, api.MutatingWebhookConfigurations().Get, admission.Name)
	unregistered := validating == nil && validatingErr == nil
	if d.settings != nil && !d.settings.Admission || !d.inPods() && unregistered {
		d.reportAdmissionOff(r)
		return
	}
	switch err := cmp.Or(validatingErr, mutatingErr); {
	case err != nil:
		r.unknown("the webhook configurations", err)
	case validating == nil || mutating == nil || !holdsBoth(validating) || len(mutating.Webhooks) == 0:
		r.fail("a webhook configuration %s is missing, or lacks a webhook", admission.Name).
			fix("lbreg applies them every minute; look for \"cannot register the webhooks\" in %s", d.logs())
	}
	if !unregistered {
		d.probeWebhook(ctx, r, admission.Refuses(validating))
	}
	d.checkNamespaces(ctx, r)
}

func holdsBoth(configuration *registrationv1.ValidatingWebhookConfiguration) bool {
	names := sets.New[string]()
	for _, webhook := range configuration.Webhooks {
		names.Insert(webhook.Name)
	}
	return names.HasAll(admission.EvictionWebhook, admission.DeletionWebhook)
}

func (d *doctor) reportAdmissionOff(r *report) {
	const fix = "set LBREG_ADMISSION_SERVICE, or outside a cluster LBREG_ADMISSION_URL"
	r.warn("it is off, so evictions and rollouts do not wait for a drain").fix(fix)
	for _, registrar := range d.registrars {
		if registrar.Writes() && slices.ContainsFunc(registrar.Spec.Sources(), v1alpha1.Source.TargetsPods) {
			r.warn("%s has targetType Pod, so a rollout can replace every pod before the balancer has a new one",
				registrar.Name).fix(fix)
		}
	}
}

// probeWebhook has the API server call lbreg, with a dry run for a pod that cannot exist.
func (d *doctor) probeWebhook(ctx context.Context, r *report, refuses bool) {
	switch reached, err := admission.Probe(ctx, d.client, d.install.Namespace); {
	case reached:
		r.ok("the API server reaches the webhook")
	case err != nil:
		r.unknown("a call of the webhook", err)
	default:
		r.fail("a test eviction got no answer from the webhook, so evictions and deletions are not held").
			fix("let the control plane reach port 9443 of lbreg's pods through the Service %s, past any firewall "+
				"or NetworkPolicy; if lbreg is older than this command, upgrade it", admission.Name)
		if refuses {
			r.fail("the API server refuses to delete pods that are backends, so their rollouts stall").
				fix("repair lbreg, or lift the refusal: kubectl delete validatingwebhookconfiguration %s", admission.Name)
		}
	}
}

// checkNamespaces finds the Services whose pods are deleted without waiting for a drain. Pods that are backends
// need no label.
func (d *doctor) checkNamespaces(ctx context.Context, r *report) {
	if d.unlisted != nil {
		r.unknown("the namespaces of the registrars' Services", d.unlisted)
	}
	names := sets.New[string]()
	for _, registrar := range d.registrars {
		for _, source := range registrar.Spec.Sources() {
			if source.Service != nil && !source.TargetsPods() && registrar.Writes() {
				names.Insert(source.Service.Namespace)
			}
		}
	}
	var unlabelled []string
	for _, name := range sets.List(names) {
		switch namespace, err := kube.Find(ctx, d.client.CoreV1().Namespaces().Get, name); {
		case err != nil:
			r.unknown("the namespace "+name, err)
		case namespace != nil && namespace.Labels[v1alpha1.InjectLabel] != "enabled":
			unlabelled = append(unlabelled, name)
		}
	}
	if len(unlabelled) > 0 {
		r.warn("rollouts in %s do not wait for a drain", text.Some(unlabelled)).
			fix("kubectl label namespace %s %s=enabled, and restart the pods behind the Services once",
				strings.Join(unlabelled, " "), v1alpha1.InjectLabel)
	}
}
