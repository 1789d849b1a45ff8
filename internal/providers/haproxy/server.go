package haproxy

import (
	"cmp"
	"net/netip"
	"regexp"
	"strings"

	"github.com/lbreg/lbreg/provider"
)

// kind is told by the name, since HAProxy does not say where a server came from.
type kind int

const (
	fileServer kind = iota
	slot
	dynamicServer
)

var (
	// Earlier releases wrote lbreg-ADDRESS:PORT, without the node.
	dynamicName = regexp.MustCompile(`^lbreg-(.*_)?[0-9a-f.:]+:[0-9]+$`)
	slotName    = regexp.MustCompile(`^lbreg.*[0-9]$`)
)

// Values of srv_op_state.
const (
	opStarting = 1
	opRunning  = 2
)

// Bits of srv_admin_state. Only the forced ones can be set and cleared.
const (
	adminForcedMaint    = 0x01
	adminInheritedMaint = 0x02
	adminDisabledInFile = 0x04
	adminForcedDrain    = 0x08
	adminInheritedDrain = 0x10
	adminUnresolved     = 0x20

	adminOutOfService = adminForcedMaint | adminInheritedMaint | adminInheritedDrain | adminUnresolved
)

// Bits of srv_check_state and srv_agent_state.
const (
	checkConfigured = 0x02
	checkEnabled    = 0x04
	checkPaused     = 0x08
)

// statusInitializing is the highest srv_check_status before the first check.
const statusInitializing = 1

// server is what HAProxy shows of one.
type server struct {
	serverState
	id   int
	kind kind
	// free means that it is a slot which holds no node.
	free bool
	// checkHealth rises with each check that passes, and falls with each that fails.
	checkHealth int
	// hostname is the name that the configuration gives in place of an address.
	hostname string
	settings
	statistics
}

// serverState is the part of "show servers state" that stays the same while nothing happens.
type serverState struct {
	name                  string
	address               netip.AddrPort
	weight, initialWeight int
	op, admin             int
	check, agent          int
	checkStatus           int
}

// statistics is from "show stat".
type statistics struct {
	backup      bool
	connections int
	// lastCheck is a code such as L4OK or L7STS, and checkDetail explains it.
	lastCheck, checkDetail string
}

func kindOf(s *server) kind {
	switch {
	case s.hasCheck() && dynamicName.MatchString(s.name):
		return dynamicServer
	case slotName.MatchString(s.name):
		return slot
	}
	return fileServer
}

func (s *server) up() bool            { return s.op == opStarting || s.op == opRunning }
func (s *server) hasCheck() bool      { return s.check&checkConfigured != 0 }
func (s *server) hasAgent() bool      { return s.agent&checkConfigured != 0 }
func (s *server) checked() bool       { return s.check&checkEnabled != 0 }
func (s *server) draining() bool      { return s.admin&adminForcedDrain != 0 }
func (s *server) inMaintenance() bool { return s.admin&adminForcedMaint != 0 }
func (s *server) offline() bool       { return s.admin&adminOutOfService != 0 }

// hasAddress is false for a unix socket, an unresolved name, and 0.0.0.0, which
// stands for the address that the client connected to.
func (s *server) hasAddress() bool {
	return s.address.Addr().IsValid() && !s.address.Addr().IsUnspecified()
}

// removed reports whether lbreg took a file server out. It also zeroes the weight
// and disables checks, which an operator's maintenance does not call for.
func (s *server) removed() bool {
	return s.kind == fileServer && s.inMaintenance() && s.weight == 0 && !s.checked()
}

func (s *server) servesFromFile() bool { return s.kind == fileServer && s.present() && !s.backup }

// present reports whether the server counts as one of the set's backends.
func (s *server) present() bool { return !s.free && !s.removed() }

// incomplete reports whether adding or deleting a dynamic server was cut short.
// A half-added one has never been checked, and a half-deleted one has no weight.
func (s *server) incomplete() bool {
	return s.kind == dynamicServer && !s.checked() && (s.checkStatus <= statusInitializing || s.weight == 0)
}

func (s *server) serving() bool {
	accepts := s.up() && s.weight > 0 && !s.draining() && !s.offline()
	return accepts && s.present() && !s.backup && !s.incomplete()
}

// health needs the checks to agree with the state. HAProxy calls a server up
// before it has checked it, and a slot keeps the last result of its former node.
func (s *server) health() provider.Health {
	switch {
	case s.incomplete(), s.checked() && s.check&checkPaused != 0:
		return provider.HealthUnknown
	case !s.checked() && !s.up() && !s.offline():
		// It tracks a server that is down, or its agent says so.
		return provider.Unhealthy
	case !s.checked():
		return provider.Unchecked
	}
	passed := strings.HasSuffix(s.lastCheck, "OK")
	// A server leaves maintenance with a health of exactly rise. With "fall 1" it can get no higher.
	passedSinceEnabled := s.checkHealth > s.rise || s.fall == 1
	switch {
	case s.up() && passed && passedSinceEnabled:
		return provider.Healthy
	case !s.up() && !passed && s.checkStatus > statusInitializing:
		return provider.Unhealthy
	default:
		return provider.HealthUnknown
	}
}

func (s *server) backend() provider.Backend {
	b := provider.Backend{
		Name: s.name, Port: s.address.Port(), Weight: s.weight, Incomplete: s.incomplete(), Health: s.health(),
	}
	b.CheckPort = uint16(s.checkPort)
	if s.hasAddress() {
		b.Address = s.address.Addr()
	}
	if b.Health == provider.Unhealthy {
		b.HealthDetail = cmp.Or(s.checkDetail, "its agent, or the server that it tracks, is down")
	}
	// The state of an incomplete server is a step of ours, not an operator's wish.
	if !b.Incomplete {
		b.Drain, b.Offline, b.Standby = s.draining(), s.offline(), s.backup || s.offline()
	}
	return b
}

// group is the servers at one address. They are one backend to lbreg: a node is
// not drained while any of them gets traffic.
type group []*server

// primary returns the server that is open to the most traffic.
func (g group) primary() *server {
	closedness := func(s *server) int {
		switch {
		case s.offline():
			return 3
		case s.draining():
			return 2
		case s.backup:
			return 1
		}
		return 0
	}
	primary := g[0]
	for _, s := range g[1:] {
		if closedness(s) < closedness(primary) {
			primary = s
		}
	}
	return primary
}

func (g group) connections() (total int) {
	for _, s := range g {
		total += s.connections
	}
	return total
}

// groupByAddress keeps the servers' order. One without an address is a group of its own.
func groupByAddress(servers []*server, include func(*server) bool) []group {
	var groups []group
	index := map[netip.AddrPort]int{}
	for _, s := range servers {
		switch i, known := index[s.address]; {
		case !include(s):
		case known && s.hasAddress():
			groups[i] = append(groups[i], s)
		default:
			index[s.address] = len(groups)
			groups = append(groups, group{s})
		}
	}
	return groups
}
