package ocisim

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"time"
)

// Backend is a backend of either kind of balancer.
type Backend struct {
	// Name defaults to "address:port", or else to "target:port".
	Name    string
	Address string
	Port    int
	// TargetID is the OCID of an instance or private IP; Network Load Balancer only.
	TargetID string
	// Weight defaults to 1.
	Weight int
	// MaxConnections is for Load Balancer only.
	MaxConnections int
	Drain          bool
	Backup         bool
	Offline        bool
}

// Endpoint returns "address:port", or "target:port" if there is no address.
func (b Backend) Endpoint() string {
	return net.JoinHostPort(cmp.Or(b.Address, b.TargetID), strconv.Itoa(b.Port))
}

// SetOptions describes a new set. The zero value is an IPv4 set behind a
// listener, with a TCP check on each backend's own port.
type SetOptions struct {
	// PreserveSource and IPv6 are for Network Load Balancer only.
	PreserveSource bool
	IPv6           bool
	HealthPort     int
	// NoListener leaves the set unused, so every backend's health is UNKNOWN.
	NoListener bool
	// Protocols has the protocol of each of the set's listeners. The default is one for TCP.
	Protocols []string
	// Settings is a JSON object in the API's own terms, laid over the rest.
	Settings string
}

// set is a backend set. Its settings and backends are replaced, never changed
// in place, so answers and the log share them freely.
type set struct {
	name      string
	listeners []string // their protocols
	revision  int
	settings  settings
	backends  []Backend
}

// AddSet creates a set, or replaces it with an empty one.
func (b *Balancer) AddSet(name string, opts SetOptions) {
	s := &set{name: name, listeners: opts.Protocols, settings: newSettings(b.product, opts)}
	if len(s.listeners) == 0 && !opts.NoListener {
		s.listeners = []string{"TCP"}
	}
	defer b.sim.lock()()
	b.revision++
	s.revision = b.revision
	b.sets[name] = s
}

// Backends returns a set's backends; none if there is no such set.
func (b *Balancer) Backends(set string) []Backend {
	defer b.sim.lock()()
	if s := b.sets[set]; s != nil {
		return slices.Clone(s.backends)
	}
	return nil
}

// Endpoints returns the [Backend.Endpoint] of each of a set's backends, sorted.
func (b *Balancer) Endpoints(set string) []string {
	var endpoints []string
	for _, backend := range b.Backends(set) {
		endpoints = append(endpoints, backend.Endpoint())
	}
	slices.Sort(endpoints)
	return endpoints
}

// Settings returns all of a set but its name and backends, as JSON with sorted keys.
func (b *Balancer) Settings(set string) string {
	defer b.sim.lock()()
	return string(must(json.Marshal(b.mustSet(set).settings)))
}

// Add adds backends by hand. Like every edit by hand it is immediate and
// unchecked, and changes the ETag.
func (b *Balancer) Add(set string, backends ...Backend) {
	b.byHand(set, func(list []Backend) []Backend {
		for _, backend := range backends {
			backend.Name = cmp.Or(backend.Name, backend.Endpoint())
			backend.Weight = cmp.Or(backend.Weight, 1)
			list = append(list, backend)
		}
		return list
	})
}

// Remove removes the backend at an endpoint, such as "10.0.0.1:30080", by hand.
func (b *Balancer) Remove(set, endpoint string) {
	b.byHand(set, func(list []Backend) []Backend {
		i := mustIndex(list, endpoint)
		return slices.Delete(list, i, i+1)
	})
}

// Edit changes the backend at an endpoint by hand. edit must not call the simulator.
func (b *Balancer) Edit(set, endpoint string, edit func(*Backend)) {
	b.byHand(set, func(list []Backend) []Backend {
		edit(&list[mustIndex(list, endpoint)])
		return list
	})
}

func (b *Balancer) byHand(name string, edit func([]Backend) []Backend) {
	defer b.sim.lock()()
	s := b.mustSet(name)
	b.commit(s, edit(slices.Clone(s.backends)), "")
}

// commit makes backends the set's own, and tells the watchers.
func (b *Balancer) commit(s *set, backends []Backend, workID string) {
	b.sim.publish(Change{
		Time: time.Now(), Balancer: b.ID, Set: s.name, WorkID: workID, Before: s.backends, After: backends,
	})
	b.revision++
	s.revision, s.backends = b.revision, backends
}

func (b *Balancer) mustSet(name string) *set {
	s := b.sets[name]
	if s == nil {
		panic("ocisim: no such set: " + name)
	}
	return s
}

func mustIndex(list []Backend, endpoint string) int {
	i := slices.IndexFunc(list, func(b Backend) bool { return b.Endpoint() == endpoint })
	if i < 0 {
		panic("ocisim: no such backend: " + endpoint)
	}
	return i
}
