package oci

import (
	"cmp"
	"strconv"

	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"

	"github.com/lbreg/lbreg/provider"
)

// maxNonPreemptiveBackends is the limit of an active and standby set.
const maxNonPreemptiveBackends = 2

func nlbSet(name string, native nlb.BackendSet) (set, error) {
	if native.HealthChecker == nil {
		return set{}, errIncomplete("backend set " + name)
	}
	s := set{
		name: name, family: provider.IPv4, limit: maxSetBackends, healthCheckPort: value(native.HealthChecker.Port),
	}
	if native.IpVersion == nlb.IpVersionIpv6 {
		s.family = provider.IPv6
	}
	// Source preservation is on by default. An instance stands for its IPv4 address.
	s.wantsInstanceID = s.family == provider.IPv4 && (native.IsPreserveSource == nil || *native.IsPreserveSource)
	if value(native.AreOperationallyActiveBackendsPreferred) {
		// A limit below the set's size would make the planner remove backends.
		s.limit = max(maxNonPreemptiveBackends, len(native.Backends))
	}
	for _, b := range native.Backends {
		host := cmp.Or(value(b.IpAddress), value(b.TargetId))
		s.backends = append(s.backends, backend{
			name:     cmp.Or(value(b.Name), host+":"+strconv.Itoa(value(b.Port))),
			address:  value(b.IpAddress),
			port:     value(b.Port),
			targetID: value(b.TargetId),
			weight:   cmp.Or(value(b.Weight), 1),
			drain:    value(b.IsDrain),
			backup:   value(b.IsBackup),
			offline:  value(b.IsOffline),
		})
	}
	return s, nil
}

// nlbUpdate returns the PUT that changes a set's backends and nothing else.
func nlbUpdate(native nlb.BackendSet, backends []backend) nlb.UpdateBackendSetDetails {
	// Backends is never nil, which the SDK leaves out.
	details := nlb.UpdateBackendSetDetails{
		Policy:                                  optional(string(native.Policy)),
		Backends:                                make([]nlb.BackendDetails, len(backends)),
		HealthChecker:                           (*nlb.HealthCheckerDetails)(native.HealthChecker),
		IpVersion:                               native.IpVersion,
		IsPreserveSource:                        native.IsPreserveSource,
		IsFailOpen:                              native.IsFailOpen,
		IsInstantFailoverEnabled:                native.IsInstantFailoverEnabled,
		IsInstantFailoverTcpResetEnabled:        native.IsInstantFailoverTcpResetEnabled,
		AreOperationallyActiveBackendsPreferred: native.AreOperationallyActiveBackendsPreferred,
	}
	for i, b := range backends {
		details.Backends[i] = nlb.BackendDetails{
			Name:      optional(b.name),
			IpAddress: optional(b.address),
			Port:      &b.port,
			TargetId:  optional(b.targetID),
			Weight:    &b.weight,
			IsDrain:   &b.drain,
			IsBackup:  &b.backup,
			IsOffline: &b.offline,
		}
	}
	return details
}
