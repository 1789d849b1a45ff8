// Package providers turns a registrar's spec and Secrets into a provider.
package providers

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/internal/providers/watch"
	"github.com/lbreg/lbreg/provider"
)

type spec = v1alpha1.LBRegistrarSpec

// table has every provider, and how a spec chooses it.
var table = []struct {
	chosen    func(*spec) bool
	open      func(o *Opener, ctx context.Context, spec *spec, id string) (Opened, error)
	watchable bool
}{
	{chosen: func(s *spec) bool { return s.Plugin != nil }, open: (*Opener).openPlugin},
	{chosen: func(s *spec) bool { return s.HAProxy != nil }, open: (*Opener).openHAProxy, watchable: true},
	{chosen: func(s *spec) bool { return s.LoadBalancerID != "" }, open: (*Opener).openOCI},
}

// CanWatch reports whether the spec's balancers can be watched, without reading its Secrets.
func CanWatch(spec *v1alpha1.LBRegistrarSpec) bool {
	for _, p := range table {
		if p.chosen(spec) {
			return p.watchable
		}
	}
	return false
}

// Opened is a balancer, with any warnings about its credentials.
type Opened struct {
	provider.Balancer
	// Watchable is nil if the balancer cannot be watched.
	Watchable watch.Balancer
	// Prefetch is [oci.Balancer.Prefetch]. It is nil for other providers.
	Prefetch func(ctx context.Context, set, token string)
	Notices  []v1alpha1.Notice
}

// Opener reads the Secrets every time, so a rotation takes effect at once. It
// only avoids parsing the same credentials again.
type Opener struct {
	// Plugins reaches the providers that are not built in. They get no Secret from here.
	Plugins plugins.Client

	kube        *kube.Client
	namespace   string
	ociEndpoint string
	watchers    *haproxy.Watchers
	parsed      *lru.Cache
}

// NewOpener returns an opener that looks in namespace for Secrets that name none.
func NewOpener(client *kube.Client, namespace, ociEndpoint string) *Opener {
	return &Opener{
		kube: client, namespace: namespace, ociEndpoint: ociEndpoint,
		watchers: haproxy.NewWatchers(), parsed: lru.New(1024),
	}
}

// Open returns the balancer with the given id, reached with the spec's credentials.
func (o *Opener) Open(ctx context.Context, spec *v1alpha1.LBRegistrarSpec, id string) (Opened, error) {
	for _, p := range table {
		if p.chosen(spec) {
			return p.open(o, ctx, spec, id)
		}
	}
	return Opened{}, &provider.Error{
		Code: provider.Misconfigured, Message: "the spec names no balancer: set loadBalancerId, haproxy or plugin",
	}
}

func (o *Opener) openPlugin(_ context.Context, spec *spec, id string) (Opened, error) {
	return Opened{Balancer: o.Plugins.Balancer(spec.Plugin.At(id))}, nil
}

// reuse returns what open gave the last time for the same configuration and extra.
func reuse[Config any](o *Opener, config Config, extra string, open func() (Opened, error)) (Opened, error) {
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
