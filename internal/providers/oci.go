package providers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/providers/oci"
)

func (o *Opener) openOCI(ctx context.Context, spec *spec, id string) (Opened, error) {
	identity := cmp.Or(spec.OCI, &v1alpha1.OCI{})
	config := oci.Config{
		BalancerID: id, Endpoint: o.ociEndpoint, Region: string(identity.Region),
		Auth: oci.Auth(cmp.Or(identity.Auth, v1alpha1.AuthAPIKey)), ExternalIP: spec.AddressType == v1alpha1.ExternalIP,
	}
	key := spec.APIKey
	if key == nil {
		return reuse(o, config, "", func() (Opened, error) { return newOCI(ctx, config) })
	}

	config.Tenancy, config.User, config.Region = key.Tenancy, key.User, cmp.Or(config.Region, string(key.Region))
	secrets := o.secrets()
	var err error
	if config.PrivateKey, err = secrets.value(ctx, key.PrivateKey, false); err != nil {
		return Opened{}, err
	}
	if ref := key.Passphrase; ref != nil {
		optional := ref.SecretKeyRef.Optional != nil && *ref.SecretKeyRef.Optional
		if config.Passphrase, err = secrets.value(ctx, *ref, optional); err != nil {
			return Opened{}, err
		}
	}
	return reuse(o, config, key.Fingerprint, func() (Opened, error) {
		fingerprint, err := oci.Fingerprint(config.PrivateKey, config.Passphrase)
		if err != nil {
			return Opened{}, fmt.Errorf("%s: %w", secrets.describe(key.PrivateKey), err)
		}
		opened, err := newOCI(ctx, config)
		if key.Fingerprint != "" && !strings.EqualFold(key.Fingerprint, fingerprint) {
			opened.Notices = []v1alpha1.Notice{{
				Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonFingerprintMismatch,
				Message: fmt.Sprintf("the key's own fingerprint, %s, is used: "+
					"correct or remove spec.apiKey.fingerprint", fingerprint),
			}}
		}
		return opened, err
	})
}

func newOCI(ctx context.Context, config oci.Config) (Opened, error) {
	balancer, err := oci.New(ctx, config)
	if err != nil {
		return Opened{}, err
	}
	return Opened{Balancer: balancer, Prefetch: balancer.Prefetch}, nil
}
