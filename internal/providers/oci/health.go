package oci

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// healthReport is the health of a set, as OCI reports it. It names only the backends that are not OK.
type healthReport struct {
	ok      bool // the set as a whole
	total   int
	failing []string
	unknown []string
}

// of returns the health of each backend. A backend is healthy if the report does
// not name it, so a report that does not match the backends says nothing about any.
func (r healthReport) of(backends []backend, hasListener bool) []provider.Health {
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
	result, matched := all(provider.Healthy, backends), 0
	for i, b := range backends {
		for _, name := range b.aliases() {
			if health, ok := byName[name]; ok {
				result[i] = health
				matched++
				break
			}
		}
	}

	switch {
	case matched != len(byName):
		return all(provider.HealthUnknown, backends)
	case !hasListener && len(r.unknown) == len(backends):
		// OCI does not check a set that no listener uses.
		return all(provider.Unchecked, backends)
	}
	return result
}

// aliases are the names that a report may use for the backend.
func (b backend) aliases() []string {
	port := strconv.Itoa(b.port)
	return []string{b.name, b.address + ":" + port, net.JoinHostPort(b.address, port), b.targetID + ":" + port}
}

func all(health provider.Health, backends []backend) []provider.Health {
	return slices.Repeat([]provider.Health{health}, len(backends))
}

// checkResults are the latest checks of one backend, one from each of OCI's checkers.
type checkResults []checkResult

type checkResult struct {
	status string
	at     time.Time
}

// oldest is zero if the backend has not been checked.
func (r checkResults) oldest() time.Time {
	if len(r) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(r, func(a, b checkResult) int { return a.at.Compare(b.at) }).at
}

// failures names the ways in which the checks failed, such as CONNECT_FAILED.
func (r checkResults) failures() string {
	var statuses []string
	for _, result := range r {
		if result.status != "OK" {
			statuses = append(statuses, result.status)
		}
	}
	slices.Sort(statuses)
	return sanitize(strings.Join(slices.Compact(statuses), ", "))
}
