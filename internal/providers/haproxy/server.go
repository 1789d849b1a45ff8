package haproxy

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/lbreg/lbreg/provider"
)

// namePrefix marks our servers. HAProxy does not say which were added at run time.
const namePrefix = "lbreg-"

// Values of srv_op_state.
const (
	opStarting = 1
	opRunning  = 2
)

// Bits of srv_admin_state. Only the forced ones can be set and cleared.
const (
	adminForcedMaint    = 0x01
	adminInheritedMaint = 0x02
	adminForcedDrain    = 0x08
	adminInheritedDrain = 0x10
	adminUnresolved     = 0x20

	adminOutOfService = adminForcedMaint | adminInheritedMaint | adminInheritedDrain | adminUnresolved
)

// Bits of srv_check_state.
const (
	checkConfigured = 0x02
	checkEnabled    = 0x04
	checkPaused     = 0x08
)

// statusInitializing is the highest srv_check_status before the first check.
const statusInitializing = 1

// server is a row of "show servers state", with its statistics.
type server struct {
	name                    string
	address                 netip.Addr
	port                    uint16
	weight                  int
	op, admin               int
	checkState, checkStatus int
	statistics
}

// statistics is a row of "show stat".
type statistics struct {
	backup      bool
	connections int
	lastCheck   string // such as L4OK, L7OK or L4CON
}

func serverName(b provider.Backend) string {
	return fmt.Sprintf("%s%s:%d", namePrefix, b.Address, b.Port)
}

func (s server) ours() bool {
	return strings.HasPrefix(s.name, namePrefix) && s.checkState&checkConfigured != 0
}

func (s server) up() bool            { return s.op == opStarting || s.op == opRunning }
func (s server) checked() bool       { return s.checkState&checkEnabled != 0 }
func (s server) draining() bool      { return s.admin&adminForcedDrain != 0 }
func (s server) inMaintenance() bool { return s.admin&adminForcedMaint != 0 }

// incomplete tells a write that was cut short from a person's doing, when both
// leave a server in maintenance. Adding ends by enabling checks, so a half-added
// server has never been checked. Removing starts by zeroing the weight and
// disabling checks, which taking a server out of service does not call for.
func (s server) incomplete() bool {
	return s.ours() && !s.checked() && (s.checkStatus <= statusInitializing || s.weight == 0)
}

func (s server) serving() bool {
	return s.up() && s.weight > 0 && !s.draining() && s.admin&adminOutOfService == 0 && !s.incomplete()
}

// health needs the last check to agree with the state, because HAProxy calls a
// server up before it has checked it.
func (s server) health() provider.Health {
	switch {
	case s.incomplete(), s.checked() && s.checkState&checkPaused != 0:
		return provider.HealthUnknown
	case !s.checked() && !s.up() && s.admin&adminOutOfService == 0:
		// It tracks a server that is down, or its agent says so.
		return provider.Unhealthy
	case !s.checked():
		return provider.Unchecked
	}
	passed := strings.HasSuffix(s.lastCheck, "OK")
	switch {
	case s.up() && passed:
		return provider.Healthy
	case !s.up() && !passed && s.checkStatus > statusInitializing:
		return provider.Unhealthy
	default:
		return provider.HealthUnknown
	}
}

func (s server) backend() provider.Backend {
	b := provider.Backend{
		Name:        s.name,
		Address:     s.address,
		Port:        s.port,
		Weight:      s.weight,
		Incomplete:  s.incomplete(),
		Health:      s.health(),
		Connections: new(s.connections),
	}
	// The state of an incomplete server is a step of ours, not anyone's wish.
	if !b.Incomplete {
		b.Drain = s.draining()
		b.Offline = s.admin&adminOutOfService != 0
		b.Standby = s.backup || b.Offline
	}
	return b
}
