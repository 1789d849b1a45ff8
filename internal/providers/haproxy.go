package providers

import (
	"context"
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/providers/haproxy"
)

func (o *Opener) openHAProxy(ctx context.Context, spec *spec, address string) (Opened, error) {
	settings := spec.HAProxy
	config := haproxy.Config{Address: address, SendProxy: settings.SendProxy, ServerOptions: settings.ServerOptions}
	if settings.CheckInterval != nil {
		config.CheckInterval = settings.CheckInterval.Duration
	}
	if tls := settings.TLS; tls != nil && !strings.HasPrefix(address, "unix://") {
		config.ServerName = tls.ServerName
		secrets := o.secrets()
		for _, part := range []struct {
			key  string
			into *[]byte
		}{{"ca.crt", &config.CA}, {"tls.crt", &config.Cert}, {"tls.key", &config.Key}} {
			ref := v1alpha1.SecretValue{
				Namespace: tls.Namespace, SecretKeyRef: v1alpha1.SecretKeyRef{Name: tls.SecretName, Key: part.key},
			}
			var err error
			if *part.into, err = secrets.value(ctx, ref, false); err != nil {
				return Opened{}, err
			}
		}
	}
	return reuse(o, config, "", func() (Opened, error) {
		balancer, err := o.watchers.New(config)
		return Opened{Balancer: balancer, Watchable: balancer}, err
	})
}
