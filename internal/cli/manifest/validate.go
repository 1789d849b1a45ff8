package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// validate repeats those of the CRD's rules without which a plan would mislead,
// since a file may be read where the CRD is not installed. Ids, names and
// selectors are checked where they are used.
func validate(r *v1alpha1.LBRegistrar) error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	oneOf := func(field, value string, allowed ...string) {
		require(value == "" || slices.Contains(allowed, value), "spec.%s is %q: give %s", field, value, strings.Join(allowed, " or "))
	}

	spec := &r.Spec
	onOCI, principal := spec.LoadBalancerID != "", spec.OCI != nil && spec.OCI.Auth != "" && spec.OCI.Auth != v1alpha1.AuthAPIKey
	require(kube.IsName(r.Name), "metadata.name must be lower-case letters, digits, - and dots")
	providers := slices.DeleteFunc([]bool{onOCI, spec.HAProxy != nil, spec.Plugin != nil}, func(named bool) bool { return !named })
	require(len(providers) == 1, "name exactly one provider: set loadBalancerId for OCI, or haproxy, or plugin")
	require(!onOCI || (spec.APIKey != nil) != principal, "choose one identity: set apiKey, or set oci.auth to InstancePrincipal or WorkloadIdentity")
	require(spec.HAProxy == nil || len(spec.HAProxy.Instances) > 0, "spec.haproxy.instances needs an instance")
	for _, source := range spec.Sources() {
		require(source.Set != "", "the backends need a set: set backendSetName, here or on every entry of services")
		require(source.Service != nil || source.Port > 0 && source.Port <= 65535, "the backends need a port from 1 to 65535: set services, service or port")
		require(source.Service == nil || kube.IsName(source.Service.Name) && kube.IsName(source.Service.Namespace), "each service needs a name and a namespace")
		require(source.Weight >= 1 && source.Weight <= 100, "weight %d is out of range: give 1 to 100", source.Weight)
	}
	require(spec.MinBackends == nil || *spec.MinBackends >= 0, "spec.minBackends cannot be negative")
	require(spec.MaxBackends == nil || *spec.MaxBackends >= 1, "spec.maxBackends must be at least 1")
	require(spec.MinBackends == nil || spec.MaxBackends == nil || *spec.MinBackends <= *spec.MaxBackends, "minBackends is above maxBackends: lower the one or raise the other")
	require(spec.DrainTimeout() >= 0, "spec.drain.timeout cannot be negative")

	oneOf("addressType", string(spec.AddressType), string(v1alpha1.InternalIP), string(v1alpha1.ExternalIP))
	oneOf("ipFamily", spec.IPFamily, "IPv4", "IPv6")
	oneOf("ownership", string(spec.Ownership), string(v1alpha1.Shared), string(v1alpha1.Exclusive))
	oneOf("deletionPolicy", string(spec.DeletionPolicy), string(v1alpha1.Retain), string(v1alpha1.Deregister))
	for _, phase := range spec.SkipPhases {
		oneOf("skipPhases", string(phase), string(v1alpha1.PhaseReady), string(v1alpha1.PhaseHealthy))
	}
	var hookTime time.Duration
	for _, hook := range spec.Hooks {
		hookTime += hook.Timeout()
		require(hook.Type != "", "the hook %q needs a type: give Weight, Removal or Write", hook.Name)
		oneOf("hooks.type", string(hook.Type), string(v1alpha1.WeightHook), string(v1alpha1.RemovalHook), string(v1alpha1.WriteHook))
		oneOf("hooks.failurePolicy", string(hook.FailurePolicy), string(v1alpha1.Fail), string(v1alpha1.Ignore))
	}
	require(hookTime <= v1alpha1.MaxHookTime, "the hooks' timeouts add up to more than %s: shorten one", v1alpha1.MaxHookTime)
	return errors.Join(problems...)
}
