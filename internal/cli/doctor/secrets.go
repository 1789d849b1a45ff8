package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/providers"
)

// renewWithin is how long before a certificate's end it gets a warning.
const renewWithin = 30 * 24 * time.Hour

func (d *doctor) checkSecrets(ctx context.Context, r *report) {
	if d.inPods() {
		d.checkOwnSecrets(ctx, r)
	}
	if d.unlisted != nil {
		r.unknown("those of the registrars", d.unlisted)
	}
	for _, registrar := range d.registrars {
		if names := d.secretsOf(&registrar.Spec); len(names) > 0 {
			d.checkSecretsOf(ctx, r, registrar, names)
		}
	}
	if len(r.findings) == 0 {
		r.ok("no registrar names one")
	}
}

// checkOwnSecrets finds what would stop the next pod from starting. Those that run now do not show it.
func (d *doctor) checkOwnSecrets(ctx context.Context, r *report) {
	pods, names := []*corev1.PodSpec{d.install.PodSpec()}, sets.New[string]()
	for _, service := range d.functions {
		pods = append(pods, &service.Spec.Template.Spec)
	}
	for _, pod := range pods {
		for _, container := range pod.Containers {
			for _, v := range container.Env {
				ref := cmp.Or(v.ValueFrom, &corev1.EnvVarSource{}).SecretKeyRef
				if ref != nil && !ptr.Deref(ref.Optional, false) {
					names.Insert(ref.Name)
				}
			}
		}
	}
	for _, name := range sets.List(names) {
		switch secret, err := kube.Find(ctx, d.client.CoreV1().Secrets(d.install.Namespace).Get, name); {
		case err != nil:
			r.unknown("the Secret "+name, err)
		case secret == nil:
			r.fail("the Secret %s does not exist, so a new pod of lbreg cannot start", name).
				fix("restore it; for the shipped NATS, run lbreg credentials -n %s and restart NATS",
					d.install.Namespace)
		}
	}
}

// namespace is where a Secret is if its registrar does not say.
func (d *doctor) namespace() string {
	if d.install != nil {
		return d.install.Namespace
	}
	return cmp.Or(d.Namespace, "lbreg-system")
}

func (d *doctor) secretsOf(spec *v1alpha1.LBRegistrarSpec) (names []types.NamespacedName) {
	add := func(namespace, name string) {
		names = append(names, types.NamespacedName{Namespace: cmp.Or(namespace, d.namespace()), Name: name})
	}
	if key := spec.APIKey; key != nil {
		add(key.PrivateKey.Namespace, key.PrivateKey.SecretKeyRef.Name)
		if key.Passphrase != nil {
			add(key.Passphrase.Namespace, key.Passphrase.SecretKeyRef.Name)
		}
	}
	if spec.HAProxy != nil && spec.HAProxy.TLS != nil {
		add(spec.HAProxy.TLS.Namespace, spec.HAProxy.TLS.SecretName)
	}
	return slices.Compact(names)
}

func (d *doctor) checkSecretsOf(
	ctx context.Context, r *report, registrar *v1alpha1.LBRegistrar, names []types.NamespacedName,
) {
	before := len(r.findings)
	for _, name := range names {
		if d.inPods() {
			d.checkReconcileMayRead(ctx, r, registrar, name)
		}
		secret, err := kube.Find(ctx, d.client.CoreV1().Secrets(name.Namespace).Get, name.Name)
		if err != nil {
			r.unknown(registrar.Name+": the content of "+name.String(), err)
			return
		}
		if secret != nil && registrar.Spec.HAProxy != nil {
			checkExpiry(r, registrar, secret)
		}
	}
	// Opening a balancer reads and parses its credentials, and does not connect.
	for _, id := range registrar.Spec.BalancerIDs() {
		if _, err := d.opener().Open(ctx, &registrar.Spec, id); err != nil {
			r.fail("%s: %v", registrar.Name, err).fix("correct the Secret %s, or the spec", names[0])
			return
		}
	}
	if len(r.findings) == before {
		r.ok("%s: %s has valid credentials", registrar.Name, names[0])
	}
}

func (d *doctor) opener() *providers.Opener {
	endpoint := d.OCIEndpoint
	if d.settings != nil {
		endpoint = cmp.Or(d.settings.OCIEndpoint, endpoint)
	}
	return providers.NewOpener(d.client, d.namespace(), endpoint)
}

func (d *doctor) checkReconcileMayRead(
	ctx context.Context, r *report, registrar *v1alpha1.LBRegistrar, name types.NamespacedName,
) {
	var lacking []permission
	account, _, err := d.accountOf(bus.Reconcile)
	if err == nil {
		lacking, err = d.denied(ctx, account,
			[]permission{{Verb: "get", Resource: "secrets", Namespace: name.Namespace, Name: name.Name}})
	}
	if err != nil {
		r.unknown(registrar.Name+": lbreg's access to "+name.String(), err)
	} else if len(lacking) > 0 {
		r.fail("%s: the ServiceAccount %s may not read %s", registrar.Name, account, name).
			fix("kubectl -n %[1]s create role lbreg-%[2]s --verb=get --resource=secrets --resource-name=%[2]s && "+
				"kubectl -n %[1]s create rolebinding lbreg-%[2]s --role=lbreg-%[2]s --serviceaccount=%[3]s:%[4]s",
				name.Namespace, name.Name, d.install.Namespace, account)
	}
}

func checkExpiry(r *report, registrar *v1alpha1.LBRegistrar, secret *corev1.Secret) {
	for _, key := range []string{corev1.TLSCertKey, "ca.crt"} {
		certificates, err := cert.ParseCertsPEM(secret.Data[key])
		if err != nil {
			continue // opening the balancer reports it
		}
		end := certificates[0].NotAfter
		// A bundle of authorities may keep an old one beside its successor.
		for _, other := range certificates {
			if key == "ca.crt" && other.NotAfter.After(end) {
				end = other.NotAfter
			}
		}
		result, verb := Warning, "expires"
		if time.Until(end) < 0 {
			result, verb = Failed, "expired"
		}
		if time.Until(end) < renewWithin {
			r.add(result, "%s: %s of %s/%s %s on %s", registrar.Name, key, secret.Namespace, secret.Name, verb,
				end.Format(time.DateOnly)).fix("put a new certificate in the Secret; lbreg needs no restart")
		}
	}
}
