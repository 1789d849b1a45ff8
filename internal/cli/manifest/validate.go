package manifest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

// validate repeats the CRD's rules that a correct plan depends on, since a file may be read
// where the CRD is not installed. Ids, names and selectors are checked where they are used.
func validate(r *v1alpha1.LBRegistrar) error {
	var p problems
	p.require(kube.IsName(r.Name), "metadata.name must be lower-case letters, digits, - and dots")
	p.checkProvider(&r.Spec)
	p.checkBackends(&r.Spec)
	p.checkChoices(&r.Spec)
	p.checkHooks(r.Spec.Hooks)
	return text.JoinErrors(p)
}

type problems []error

func (p *problems) require(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}

// oneOf accepts an empty value, which means the default.
func oneOf[T ~string](p *problems, field string, value T, allowed ...T) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	var names []string
	for _, name := range allowed {
		names = append(names, string(name))
	}
	*p = append(*p, fmt.Errorf("spec.%s is %.40q: give %s", field, value, strings.Join(names, " or ")))
}

func (p *problems) checkProvider(spec *v1alpha1.LBRegistrarSpec) {
	onOCI := spec.LoadBalancerID != ""
	named := []bool{onOCI, spec.HAProxy != nil, spec.Plugin != nil}
	named = slices.DeleteFunc(named, func(is bool) bool { return !is })
	p.require(len(named) == 1, "name exactly one provider: set loadBalancerId for OCI, or haproxy, or plugin")

	usesPrincipal := spec.OCI != nil && spec.OCI.Auth != "" && spec.OCI.Auth != v1alpha1.AuthAPIKey
	p.require(!onOCI || (spec.APIKey != nil) != usesPrincipal,
		"choose one identity: set apiKey, or set oci.auth to InstancePrincipal or WorkloadIdentity")
	p.require(spec.HAProxy == nil || len(spec.HAProxy.Instances) > 0, "spec.haproxy.instances needs an instance")
}

func (p *problems) checkBackends(spec *v1alpha1.LBRegistrarSpec) {
	for _, source := range spec.Sources() {
		p.require(source.Set != "", "the backends need a set: set backendSetName, here or on every entry of services")
		if service := source.Service; service != nil {
			p.require(kube.IsName(service.Name) && kube.IsName(service.Namespace),
				"each service needs a name and a namespace")
		} else {
			p.require(source.Port > 0 && source.Port <= 65535,
				"the backends need a port from 1 to 65535: set services, service or port")
		}
		p.require(source.Weight >= 0 && source.Weight <= 100, "weight %d is out of range: give 1 to 100", source.Weight)
	}
	least, most := spec.MinBackends, spec.MaxBackends
	p.require(least == nil || *least >= 0, "spec.minBackends cannot be negative")
	p.require(most == nil || *most >= 1, "spec.maxBackends must be at least 1")
	p.require(least == nil || most == nil || *least <= *most,
		"minBackends is above maxBackends: lower minBackends or raise maxBackends")
}

func (p *problems) checkChoices(spec *v1alpha1.LBRegistrarSpec) {
	oneOf(p, "addressType", spec.AddressType, v1alpha1.InternalIP, v1alpha1.ExternalIP)
	oneOf(p, "ipFamily", spec.IPFamily, "IPv4", "IPv6")
	oneOf(p, "ownership", spec.Ownership, v1alpha1.Shared, v1alpha1.Exclusive)
	oneOf(p, "deletionPolicy", spec.DeletionPolicy, v1alpha1.Retain, v1alpha1.Deregister)
	for _, phase := range spec.SkipPhases {
		oneOf(p, "skipPhases", phase, v1alpha1.PhaseReady, v1alpha1.PhaseHealthy)
	}
}

func (p *problems) checkHooks(hooks []v1alpha1.Hook) {
	var total time.Duration
	for _, hook := range hooks {
		total += hook.Timeout()
		p.require(hook.Type != "", "the hook %.63q needs a type: give Weight, Removal or Write", hook.Name)
		oneOf(p, "hooks.type", hook.Type, v1alpha1.WeightHook, v1alpha1.RemovalHook, v1alpha1.WriteHook)
		oneOf(p, "hooks.failurePolicy", hook.FailurePolicy, v1alpha1.Fail, v1alpha1.Ignore)
	}
	p.require(total <= v1alpha1.MaxHookTime, "the hooks' timeouts add up to more than %s: shorten one",
		v1alpha1.MaxHookTime)
}
