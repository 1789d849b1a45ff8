// Package providers turns a registrar's spec and Secrets into a provider.
package providers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/internal/providers/oci"
	"github.com/lbreg/lbreg/provider"
)

// Opened is a balancer, with any warnings about its credentials.
type Opened struct {
	provider.Balancer
	Notices []v1alpha1.Notice
}

// Opener reads the Secrets every time, so a rotation takes effect at once. It
// only spares itself from parsing the same credentials again.
type Opener struct {
	// Plugins reaches the providers that are not built in. They get no Secret from here.
	Plugins plugins.Client

	kube        *kube.Client
	namespace   string
	ociEndpoint string
	parsed      *lru.Cache
}

// NewOpener returns an opener that looks in namespace for Secrets that name none.
func NewOpener(client *kube.Client, namespace, ociEndpoint string) *Opener {
	return &Opener{kube: client, namespace: namespace, ociEndpoint: ociEndpoint, parsed: lru.New(1024)}
}

// Open returns the balancer with the given id, reached with the spec's credentials.
func (o *Opener) Open(ctx context.Context, spec *v1alpha1.LBRegistrarSpec, id string) (Opened, error) {
	if spec.Plugin != nil {
		return Opened{Balancer: o.Plugins.Balancer(spec.Plugin.At(id))}, nil
	}
	if spec.HAProxy != nil {
		return o.openHAProxy(ctx, spec.HAProxy, id)
	}
	return o.openOCI(ctx, spec, id)
}

func (o *Opener) openOCI(ctx context.Context, spec *v1alpha1.LBRegistrarSpec, id string) (Opened, error) {
	identity := cmp.Or(spec.OCI, &v1alpha1.OCI{})
	config := oci.Config{BalancerID: id, Endpoint: o.ociEndpoint, Auth: oci.Auth(cmp.Or(identity.Auth, v1alpha1.AuthAPIKey)), Region: string(identity.Region)}
	config.ExternalIP = spec.AddressType == v1alpha1.ExternalIP
	key := spec.APIKey
	if key == nil {
		return reuse(o, config, "", func() (Opened, error) {
			balancer, err := oci.New(ctx, config)
			return Opened{Balancer: balancer}, err
		})
	}

	config.Tenancy, config.User, config.Region = key.Tenancy, key.User, cmp.Or(config.Region, string(key.Region))
	secrets := o.secrets()
	var err error
	if config.PrivateKey, err = secrets.value(ctx, key.PrivateKey, false); err != nil {
		return Opened{}, err
	}
	if ref := key.Passphrase; ref != nil {
		if config.Passphrase, err = secrets.value(ctx, *ref, ref.SecretKeyRef.Optional != nil && *ref.SecretKeyRef.Optional); err != nil {
			return Opened{}, err
		}
	}
	return reuse(o, config, key.Fingerprint, func() (Opened, error) {
		fingerprint, err := oci.Fingerprint(config.PrivateKey, config.Passphrase)
		if err != nil {
			return Opened{}, fmt.Errorf("%s: %w", secrets.describe(key.PrivateKey), err)
		}
		balancer, err := oci.New(ctx, config)
		opened := Opened{Balancer: balancer}
		if key.Fingerprint != "" && !strings.EqualFold(key.Fingerprint, fingerprint) {
			opened.Notices = []v1alpha1.Notice{{
				Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonFingerprintMismatch,
				Message: fmt.Sprintf("the key's own fingerprint, %s, is used: correct or remove spec.apiKey.fingerprint", fingerprint),
			}}
		}
		return opened, err
	})
}

func (o *Opener) openHAProxy(ctx context.Context, spec *v1alpha1.HAProxy, address string) (Opened, error) {
	config := haproxy.Config{Address: address, SendProxy: spec.SendProxy}
	if spec.CheckInterval != nil {
		config.CheckInterval = spec.CheckInterval.Duration
	}
	if tls := spec.TLS; tls != nil && !strings.HasPrefix(address, "unix://") {
		config.ServerName = tls.ServerName
		secrets := o.secrets()
		for _, part := range []struct {
			key  string
			into *[]byte
		}{{"ca.crt", &config.CA}, {"tls.crt", &config.Cert}, {"tls.key", &config.Key}} {
			ref := v1alpha1.SecretValue{Namespace: tls.Namespace, SecretKeyRef: v1alpha1.SecretKeyRef{Name: tls.SecretName, Key: part.key}}
			var err error
			if *part.into, err = secrets.value(ctx, ref, false); err != nil {
				return Opened{}, err
			}
		}
	}
	return reuse(o, config, "", func() (Opened, error) {
		balancer, err := haproxy.New(config)
		return Opened{Balancer: balancer}, err
	})
}

// reuse returns what open gave the last time for the same configuration and extra.
func reuse[C oci.Config | haproxy.Config](o *Opener, config C, extra string, open func() (Opened, error)) (Opened, error) {
	encoded, err := json.Marshal(config)
	if err != nil {
		return Opened{}, err
	}
	key := sha256.Sum256(append(encoded, extra...))
	if opened, ok := o.parsed.Get(key); ok {
		return opened.(Opened), nil
	}
	opened, err := open()
	if err == nil {
		o.parsed.Add(key, opened)
	}
	return opened, err
}
