package oci

import (
	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"

	"github.com/lbreg/lbreg/provider"
)

func lbSet(name string, native lb.BackendSet) (set, error) {
	if native.Backends == nil || native.HealthChecker == nil {
		return set{}, errIncomplete("backend set " + name)
	}
	s := set{
		name: name, family: provider.IPv4, limit: maxSetBackends, healthCheckPort: value(native.HealthChecker.Port),
	}
	for _, b := range native.Backends {
		s.backends = append(s.backends, backend{
			name:           value(b.Name),
			address:        value(b.IpAddress),
			port:           value(b.Port),
			weight:         value(b.Weight),
			maxConnections: value(b.MaxConnections),
			drain:          value(b.Drain),
			backup:         value(b.Backup),
			offline:        value(b.Offline),
		})
	}
	return s, nil
}

// lbUpdate returns the PUT that changes a set's backends and nothing else.
func lbUpdate(native lb.BackendSet, backends []backend) lb.UpdateBackendSetDetails {
	// Backends is never nil, which the SDK cannot send.
	details := lb.UpdateBackendSetDetails{
		Policy:                                  native.Policy,
		Backends:                                make([]lb.BackendDetails, len(backends)),
		HealthChecker:                           lbHealthChecker(native.HealthChecker),
		BackendMaxConnections:                   native.BackendMaxConnections,
		SslConfiguration:                        lbTLS(native.SslConfiguration),
		SessionPersistenceConfiguration:         native.SessionPersistenceConfiguration,
		LbCookieSessionPersistenceConfiguration: native.LbCookieSessionPersistenceConfiguration,
	}
	for i, b := range backends {
		details.Backends[i] = lb.BackendDetails{
			IpAddress:      &b.address,
			Port:           &b.port,
			Weight:         &b.weight,
			MaxConnections: optional(b.maxConnections),
			Drain:          &b.drain,
			Backup:         &b.backup,
			Offline:        &b.offline,
		}
	}
	return details
}

func lbHealthChecker(h *lb.HealthChecker) *lb.HealthCheckerDetails {
	details := &lb.HealthCheckerDetails{
		Protocol:                      h.Protocol,
		Port:                          h.Port,
		UrlPath:                       h.UrlPath,
		ReturnCode:                    h.ReturnCode,
		ResponseBodyRegex:             h.ResponseBodyRegex,
		Retries:                       h.Retries,
		TimeoutInMillis:               h.TimeoutInMillis,
		IntervalInMillis:              h.IntervalInMillis,
		IsForcePlainText:              h.IsForcePlainText,
		IsDynamicBackendWeightEnabled: h.IsDynamicBackendWeightEnabled,
	}
	// OCI refuses a default weight that is not in use.
	if value(h.IsDynamicBackendWeightEnabled) {
		details.DefaultWeight = h.DefaultWeight
	}
	return details
}

func lbTLS(c *lb.SslConfiguration) *lb.SslConfigurationDetails {
	if c == nil {
		return nil
	}
	return &lb.SslConfigurationDetails{
		CertificateName:                c.CertificateName,
		CertificateIds:                 c.CertificateIds,
		TrustedCertificateAuthorityIds: c.TrustedCertificateAuthorityIds,
		VerifyPeerCertificate:          c.VerifyPeerCertificate,
		VerifyDepth:                    c.VerifyDepth,
		Protocols:                      c.Protocols,
		CipherSuiteName:                c.CipherSuiteName,
		ServerOrderPreference:          lb.SslConfigurationDetailsServerOrderPreferenceEnum(c.ServerOrderPreference),
		HasSessionResumption:           c.HasSessionResumption,
	}
}
