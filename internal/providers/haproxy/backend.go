package haproxy

import (
	"fmt"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

// backend is what HAProxy shows of one.
type backend struct {
	name string
	// id is 0 if the backend has no servers.
	id      int
	servers []*server

	algorithm string
	// static means that the algorithm takes no new servers and no new weights.
	static bool
	// cookie is the name of the persistence cookie.
	cookie string
	// takesCookies means that this version of HAProxy can give a dynamic server a cookie.
	takesCookies bool
	lastReload   slotsAfterReload
}

// slotsAfterReload is what a reload did to the filled slots. Nothing else shows whether a state file is loaded.
type slotsAfterReload int

const (
	slotsUnseen slotsAfterReload = iota
	slotsKept
	slotsLost
)

// describe returns the backend as the planner sees it.
func (b *backend) describe(access access, o options) provider.Set {
	set := provider.Set{Name: b.name, Warnings: b.warnings(o)}
	for _, g := range groupByAddress(b.servers, (*server).present) {
		backend := g.primary().backend()
		// A draining server still gets sticky clients, so having no connections proves nothing.
		if b.cookie == "" && !access.stickRules {
			backend.Connections = new(g.connections())
		}
		set.Backends = append(set.Backends, backend)
	}
	for _, g := range groupByAddress(b.servers, (*server).removed) {
		declared := g[0].backend()
		set.Declared = append(set.Declared, provider.Backend{
			Name: declared.Name, Address: declared.Address, Port: declared.Port, Weight: g[0].initialWeight,
		})
	}

	if slots := b.slots(); len(slots) > 0 {
		set.Limit, set.LimitHint = len(set.Backends)+len(filter(slots, (*server).fillable)), b.adviceOnSlots()
		set.CannotAdd = b.whyNoSlot()
	} else {
		set.CannotAdd = b.whyNoDynamicServerAtAnyPort(o)
	}
	set.SurvivesReload = b.lastReload == slotsKept || slices.ContainsFunc(b.servers, (*server).servesFromFile)
	set.DefaultWeight = b.defaultWeight()
	if access.level != adminLevel {
		set.CannotWrite = fmt.Sprintf("the stats socket has level %s, so lbreg cannot change backend %s; "+
			"add \"level admin\" to its \"stats socket\" line, and reload HAProxy", access.level, b.name)
	}
	return set
}

func (b *backend) defaultWeight() int {
	models := b.slots()
	if len(models) == 0 {
		models = b.peers(0)
	}
	return mostCommon(models, func(s *server) int { return s.initialWeight })
}

// whyNoSlot says why the backend's slots cannot be used, if they cannot.
func (b *backend) whyNoSlot() string {
	slots := b.slots()
	usesCookies := b.cookie != "" && slices.ContainsFunc(b.peers(0), func(s *server) bool { return s.cookie != "" })
	switch {
	case !slices.ContainsFunc(slots, func(s *server) bool { return s.address.Addr().IsValid() }):
		return fmt.Sprintf("the slots of backend %s started without an address, so HAProxy cannot give them one; "+
			"end their server-template line with \"init-addr last,127.0.0.9\", and reload HAProxy", b.name)
	case usesCookies && !slices.ContainsFunc(slots, func(s *server) bool { return s.cookie != "" }):
		return fmt.Sprintf("the slots of backend %s have no cookie, so their clients would not be sticky; "+
			"add \"dynamic\" to its cookie line, set dynamic-cookie-key, and reload HAProxy", b.name)
	}
	return ""
}

// whyNoDynamicServerAtAnyPort leaves what holds for only some ports to the write.
func (b *backend) whyNoDynamicServerAtAnyPort(o options) string {
	why := b.whyNoDynamicServer(b.peers(0), o)
	if why == "" {
		return ""
	}
	for _, s := range b.peers(0) {
		if b.whyNoDynamicServer(b.peers(s.address.Port()), o) == "" {
			return ""
		}
	}
	return why
}

func (b *backend) warnings(o options) (warnings []provider.Warning) {
	warn := func(reason v1alpha1.Reason, format string, args ...any) {
		warnings = append(warnings, provider.Warning{Reason: string(reason), Message: fmt.Sprintf(format, args...)})
	}
	const empties = "a reload of HAProxy empties backend %s while lbreg is not running"
	slots := b.slots()
	survives := func(s *server) bool {
		// The state file restores the address only of a slot that is declared with a host name.
		restored := s.kind == slot && s.hostname != "" && b.lastReload != slotsLost
		return restored || s.servesFromFile()
	}
	switch {
	case slices.ContainsFunc(b.servers, survives):
	case len(slots) == 0:
		warn(v1alpha1.ReasonReloadEmptiesBackend,
			empties+"; give it slots and a state file, as lbreg haproxy init does",
			b.name)
	case slots[0].hostname == "":
		warn(v1alpha1.ReasonReloadEmptiesBackend,
			empties+", because its slots are declared with an IP address; declare them as in %q", b.name, slotLine)
	default:
		warn(v1alpha1.ReasonReloadEmptiesBackend, empties+": the last one freed all its slots; "+
			"save and load a state file, as lbreg haproxy init does", b.name)
	}
	if len(slots) == 0 && len(b.peers(0)) > 0 && !o.stated && !b.static {
		warn(v1alpha1.ReasonServerSettingsUnknown, "HAProxy does not show whether the servers of backend %s use "+
			"send-proxy or proto, so a new node gets neither; set spec.haproxy.serverOptions to such options "+
			"(or to \"check\" if there are none), or add the line %q", b.name, slotLine)
	}
	return warnings
}
