package ocisim

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// update is the body of a PUT, with defaults in place of what it omits.
type update struct {
	settings settings
	backends []Backend
	checked  checkedFields
}

// checkedFields are those of a PUT that some rule looks at.
type checkedFields struct {
	Policy        string            `json:"policy"`
	Backends      []json.RawMessage `json:"backends"`
	IPVersion     string            `json:"ipVersion"`
	NonPreemptive bool              `json:"areOperationallyActiveBackendsPreferred"`
	AppCookie     *struct{}         `json:"sessionPersistenceConfiguration"`
	LBCookie      *struct{}         `json:"lbCookieSessionPersistenceConfiguration"`
	HealthChecker struct {
		Protocol      string `json:"protocol"`
		DynamicWeight bool   `json:"isDynamicBackendWeightEnabled"`
		DefaultWeight *int   `json:"defaultWeight"`
	} `json:"healthChecker"`
	TLS struct {
		CipherSuite string `json:"cipherSuiteName"`
	} `json:"sslConfiguration"`
}

func decodeUpdate(p product, body []byte, current []Backend) (update, error) {
	var u update
	if err := errors.Join(json.Unmarshal(body, &u.checked), json.Unmarshal(body, &u.settings)); err != nil {
		return u, err
	}
	delete(u.settings, "backends")
	u.settings = defaults[p].with(u.settings)
	if u.checked.Backends == nil {
		// Only this omission resets nothing, which exposes a client that means "none" by it.
		u.backends = current
	}
	for _, raw := range u.checked.Backends {
		backend, err := decodeBackend(p, raw)
		if err != nil {
			return u, err
		}
		u.backends = append(u.backends, backend)
	}
	return u, nil
}

func (u update) triggers(f *fault) bool {
	return slices.ContainsFunc(u.backends, func(b Backend) bool {
		return b.Address == f.address && (b.Drain || !f.onlyDrained)
	})
}

func invalid(format string, args ...any) *answer {
	return new(failure(http.StatusBadRequest, "InvalidParameter", format, args...))
}

// validate returns the answer that rejects u, or nil.
func (b *Balancer) validate(s *set, u update) *answer {
	for _, f := range b.faults {
		if f.workFailure == nil && f.address != "" && u.triggers(f) {
			return invalid("%s", refusal(f.address))
		}
	}
	return cmp.Or(b.validateSettings(u.checked), b.validateBackends(u), b.validateLimits(s, u))
}

func (b *Balancer) validateSettings(c checkedFields) *answer {
	switch {
	case b.product == nlb:
		return nil
	case c.Policy == "" || c.Backends == nil || c.HealthChecker.Protocol == "":
		return new(failure(http.StatusBadRequest, "MissingParameter",
			"policy, backends and healthChecker.protocol are required."))
	case c.HealthChecker.DefaultWeight != nil && !c.HealthChecker.DynamicWeight:
		return invalid("defaultWeight requires isDynamicBackendWeightEnabled.")
	case c.AppCookie != nil && c.LBCookie != nil:
		return invalid("The two kinds of session persistence exclude each other.")
	case c.TLS.CipherSuite == "oci-customized-ssl-cipher-suite":
		return invalid("Cipher suite %s cannot be set.", c.TLS.CipherSuite)
	}
	return nil
}

func (b *Balancer) validateBackends(u update) *answer {
	type destination struct {
		host string
		port int
	}
	seen := map[destination]bool{}
	for _, backend := range u.backends {
		if rejection := b.validateBackend(backend, u.checked); rejection != nil {
			return rejection
		}
		hosts := []string{backend.TargetID}
		if address, err := netip.ParseAddr(backend.Address); err == nil {
			hosts = append(hosts, address.String())
		}
		for _, host := range hosts {
			switch d := (destination{host, backend.Port}); {
			case host == "" || !seen[d]:
				seen[d] = true
			case b.product == lb:
				return invalid("Duplicate backend %s.", backend.Name)
			default:
				return new(failure(http.StatusConflict, "NotAuthorizedOrResourceAlreadyExists",
					"Backend %s already exists.", backend.Name))
			}
		}
	}
	return nil
}

func (b *Balancer) validateBackend(backend Backend, c checkedFields) *answer {
	address, err := netip.ParseAddr(backend.Address)
	target := backend.TargetID
	validTarget := strings.HasPrefix(target, "ocid1.instance.") || strings.HasPrefix(target, "ocid1.privateip.")
	switch {
	case err != nil && (backend.Address != "" || target == ""):
		return invalid("Backend %s has an invalid ipAddress.", backend.Name)
	case err == nil && address.Is6() != (b.product == nlb && c.IPVersion == "IPV6"):
		return invalid("Backend %s is of the wrong IP version.", backend.Name)
	case target != "" && !validTarget:
		return invalid("Backend %s has an invalid targetId.", backend.Name)
	case backend.Port < 0 || backend.Port > 65535 || backend.Port == 0 && b.product == lb:
		return invalid("Backend %s has an invalid port.", backend.Name)
	case backend.Weight < 1 || backend.Weight > 100:
		return invalid("The weight of backend %s must be from 1 to 100.", backend.Name)
	case backend.MaxConnections != 0 && backend.MaxConnections < 256:
		return invalid("maxConnections of backend %s must be 0, or at least 256.", backend.Name)
	case backend.Backup && c.Policy == "IP_HASH":
		return invalid("Backend %s cannot be a backup under policy IP_HASH.", backend.Name)
	}
	return nil
}

func (b *Balancer) validateLimits(s *set, u update) *answer {
	setLimit, total := b.setLimit, len(u.backends)
	if u.checked.NonPreemptive {
		setLimit = 2
	}
	for _, other := range b.sets {
		if other != s {
			total += len(other.backends)
		}
	}
	if len(u.backends) > setLimit || total > b.totalLimit {
		return new(failure(http.StatusBadRequest, "LimitExceeded",
			"The limit is %d backends in the set and %d in the balancer.", setLimit, b.totalLimit))
	}
	return nil
}
