package oci

import (
	"net"
	"slices"
	"strconv"

	"github.com/lbreg/lbreg/provider"
)

// healthReport is OCI's word on a set. It names only the backends that are not OK.
type healthReport struct {
	ok      bool // the set as a whole
	total   int
	failing []string
	unknown []string
}

// verdicts returns the health of each backend. Since "healthy" is inferred from
// silence, a report that does not fit the backends says nothing about any.
func (r healthReport) verdicts(backends []backend, served bool) []provider.Health {
	listed := len(r.failing) + len(r.unknown)
	if r.total != len(backends) || !r.ok && listed == 0 {
		return all(provider.HealthUnknown, backends)
	}

	byName := make(map[string]provider.Health, listed)
	for _, name := range r.failing {
		byName[name] = provider.Unhealthy
	}
	for _, name := range r.unknown {
		byName[name] = provider.HealthUnknown
	}
	verdicts, matched := all(provider.Healthy, backends), 0
	for i, b := range backends {
		for _, name := range b.aliases() {
			if health, ok := byName[name]; ok {
				verdicts[i] = health
				matched++
				break
			}
		}
	}

	switch {
	case matched != len(byName):
		return all(provider.HealthUnknown, backends)
	case !served && len(r.unknown) == len(backends):
		// OCI does not check a set that no listener uses.
		return all(provider.Unchecked, backends)
	}
	return verdicts
}

// aliases are the names that a report may know the backend by.
func (b backend) aliases() []string {
	port := strconv.Itoa(b.port)
	return []string{b.name, b.address + ":" + port, net.JoinHostPort(b.address, port), b.targetID + ":" + port}
}

func all(health provider.Health, backends []backend) []provider.Health {
	return slices.Repeat([]provider.Health{health}, len(backends))
}
