package oci

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/provider"
)

const maxSetBackends = 512

// set is the part of a backend set, in either API, that a plan depends on.
type set struct {
	name            string
	family          provider.Family
	limit           int
	healthCheckPort int
	wantsInstanceID bool
	backends        []backend
}

// backend has every field of a backend in either API.
type backend struct {
	name           string
	address        string // as OCI spells it; empty if there is only a target
	port           int
	targetID       string
	weight         int
	maxConnections int
	drain          bool
	backup         bool
	offline        bool
}

// view returns the set without health, its backends in the same order.
func (s set) view() provider.Set {
	view := provider.Set{
		Name:            s.name,
		Version:         s.version(),
		Family:          s.family,
		Limit:           s.limit,
		HealthCheckPort: uint16(s.healthCheckPort),
		WantsInstanceID: s.wantsInstanceID,
	}
	for _, b := range s.backends {
		view.Backends = append(view.Backends, b.view())
	}
	return view
}

// version replaces the ETag, which may be the whole balancer's. A write
// to one set must not invalidate the plan for another.
func (s set) version() string {
	byName := func(a, b backend) int { return cmp.Compare(a.name, b.name) }
	s.backends = slices.SortedFunc(slices.Values(s.backends), byName)
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", s))
	return fmt.Sprintf("%x", sum[:12])
}

func (b backend) view() provider.Backend {
	view := provider.Backend{
		Name:    b.name,
		Address: b.addr(),
		Port:    uint16(b.port),
		Weight:  b.weight,
		Drain:   b.drain,
		Standby: b.backup || b.offline,
		Offline: b.offline,
	}
	if ocidType(b.targetID) == "instance" {
		view.InstanceID = b.targetID
	}
	return view
}

// addr is the zero value if the backend has no address.
func (b backend) addr() netip.Addr {
	addr, _ := netip.ParseAddr(b.address)
	return addr
}

// apply returns the set's backends as w leaves them.
func (s set) apply(w provider.Write) (backends []backend, changed bool, err error) {
	backends = slices.Clone(s.backends)
	for _, update := range w.Update {
		i := slices.IndexFunc(backends, named(update.Name))
		if i < 0 {
			return nil, false, errorf(provider.Conflict,
				"backend set %s has no backend %q to update", s.name, update.Name)
		}
		b := &backends[i]
		b.weight, b.drain, b.targetID = update.Weight, update.Drain, cmp.Or(update.InstanceID, b.targetID)
		if update.SetOffline != nil {
			b.offline = *update.SetOffline
		}
	}
	for _, remove := range w.Remove {
		backends = slices.DeleteFunc(backends, named(remove.Name))
	}
	for _, add := range w.Add {
		if !add.Address.IsValid() {
			return nil, false, errorf(provider.Refused, "a new backend of set %s has no address", s.name)
		}
		b := backend{
			address: add.Address.String(), port: int(add.Port), targetID: add.InstanceID,
			weight: add.Weight, drain: add.Drain,
		}
		same := func(other backend) bool { return other.port == b.port && other.addr() == add.Address }
		if !slices.ContainsFunc(backends, same) {
			backends = append(backends, b)
		}
	}
	return backends, !slices.Equal(backends, s.backends), nil
}

func named(name string) func(backend) bool {
	return func(b backend) bool { return b.name == name }
}

// optional returns nil for the zero value, so that the SDK leaves the field out.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
