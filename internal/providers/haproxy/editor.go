package haproxy

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/provider"
)

// editor collects changes to one backend, and sends them in batches.
type editor struct {
	*backend
	session *session
	options options

	slots []*server
	// present, removed and byName are as the backend was read.
	present, removed map[netip.AddrPort]group
	byName           map[string]*server
	usedIDs          map[int]bool
	// serving means that some server will take traffic, so a new one can wait for its checks.
	serving bool

	// creations go first. Each is followed by its line only if it succeeded.
	creations []creation
	lines     []line
	// refusal is the first change that failed.
	refusal error
}

func newEditor(s *session, b *backend, o options) *editor {
	e := &editor{
		backend: b, session: s, options: o, slots: b.slots(),
		present: indexByAddress(b.servers, (*server).present), removed: indexByAddress(b.servers, (*server).removed),
		byName: map[string]*server{}, usedIDs: map[int]bool{},
		serving: slices.ContainsFunc(b.servers, (*server).serving),
	}
	for _, s := range b.servers {
		e.byName[s.name], e.usedIDs[s.id] = s, true
	}
	return e
}

func indexByAddress(servers []*server, include func(*server) bool) map[netip.AddrPort]group {
	index := map[netip.AddrPort]group{}
	for _, s := range filter(servers, include) {
		index[s.address] = append(index[s.address], s)
	}
	return index
}

func addressOf(b provider.Backend) netip.AddrPort { return netip.AddrPortFrom(b.Address, b.Port) }

// sortedByAddress makes every instance settle a collision of slots or ids the same way.
func sortedByAddress(backends []provider.Backend) []provider.Backend {
	byAddress := func(a, b provider.Backend) int { return addressOf(a).Compare(addressOf(b)) }
	return slices.SortedFunc(slices.Values(backends), byAddress)
}

// groupsNamed returns the named servers that are present, and the others at their addresses.
func (e *editor) groupsNamed(backends []provider.Backend) (servers group) {
	for _, b := range backends {
		switch s := e.byName[b.Name]; {
		case s == nil || !s.present():
		case s.kind == slot && b.Address.IsValid() && addressOf(b) != s.address:
			// The slot has gone to another node since the caller read it.
		case s.hasAddress():
			servers = append(servers, e.present[s.address]...)
		default:
			servers = append(servers, s)
		}
	}
	return servers
}

// expect notes whether any of the additions is known to be able to serve.
func (e *editor) expect(additions []provider.Backend) {
	serves := func(b provider.Backend) bool { return b.Health == provider.Healthy && !b.Drain }
	e.serving = e.serving || slices.ContainsFunc(additions, serves)
}

func (e *editor) lacksSlot(want provider.Backend) bool {
	known := e.present[addressOf(want)] != nil || e.removed[addressOf(want)] != nil
	return !known && len(e.slots) > 0 && !slices.ContainsFunc(e.slots, (*server).fillable)
}

func (e *editor) add(want provider.Backend) {
	switch address := addressOf(want); {
	case e.present[address] != nil:
		for _, s := range filter(e.present[address], (*server).incomplete) {
			e.send(e.enable(s, want))
		}
	case e.removed[address] != nil:
		for i, s := range e.removed[address] {
			if i > 0 {
				want.Weight = s.initialWeight // the caller knows only of the first
			}
			e.send(e.enable(s, want))
		}
	case len(e.slots) > 0:
		e.fill(chooseSlot(e.slots, address), want)
	default:
		e.create(dynamicNameFor(want), want)
	}
}

func (e *editor) fill(s *server, want provider.Backend) {
	switch why := e.whyNoSlot(); {
	case why != "":
		e.refuse(provider.Refused, "%s", why)
	case want.Port == freePort:
		e.refuse(provider.Refused, "port %d marks a free slot of backend %s; use another port", freePort, e.name)
	case s == nil:
		e.refuse(provider.Refused, "no slot is free for %s; %s", addressOf(want), e.adviceOnSlots())
	default:
		s.free, s.address = false, addressOf(want)
		e.send(slices.Concat(line{e.set(s, "state maint"), e.setAddress(s, s.address)}, e.enable(s, want)))
	}
}

// enable brings a server out of maintenance.
func (e *editor) enable(s *server, want provider.Backend) (l line) {
	if s.hasCheck() {
		l = append(l, "enable health "+e.id(s))
		// HAProxy refuses a check port while checks are disabled. None runs before maintenance ends.
		if want.CheckPort != 0 {
			l = append(l, e.setCheckPort(s, want.CheckPort))
		}
	}
	if s.hasAgent() {
		l = append(l, "enable agent "+e.id(s), e.set(s, "agent up"))
	}
	// Leaving maintenance marks a server up until a check fails. Passing through
	// drain gives the time to mark it down before it gets traffic. If nothing else
	// serves, waiting for its checks would only prolong the outage.
	l = append(l, e.set(s, "state drain"))
	startsDown := want.Health == provider.Unhealthy || want.Health != provider.Healthy && e.serving
	if s.hasCheck() && startsDown {
		l = append(l, e.set(s, "health down"))
	}
	if e.static && want.Weight != 0 {
		want.Weight = s.initialWeight
	}
	if want.Weight != s.weight {
		l = append(l, e.setWeight(s, want.Weight))
	}
	switch {
	case want.SetOffline != nil && *want.SetOffline:
		l = append(l, e.set(s, "state maint"))
	case !want.Drain:
		l = append(l, e.set(s, "state ready"))
	}
	return l
}

func (e *editor) update(want provider.Backend) {
	servers := e.groupsNamed([]provider.Backend{want})
	if len(servers) == 0 {
		e.refuse(provider.Conflict, "server %s/%s was removed before it could be updated", e.name, want.Name)
	}
	// Its health is from before any maintenance, during which it was not checked.
	want.Health = provider.HealthUnknown
	for _, s := range servers {
		own := want
		if s.name != want.Name {
			own.Weight, own.CheckPort = s.weight, uint16(s.checkPort)
		}
		e.change(s, own)
	}
}

// change gives a server that is present its weight and state.
func (e *editor) change(s *server, want provider.Backend) {
	goesOffline := want.SetOffline != nil && *want.SetOffline
	goesOnline := want.SetOffline != nil && !*want.SetOffline
	if s.incomplete() || s.inMaintenance() && goesOnline {
		e.send(e.enable(s, want))
		return
	}
	var l line
	if want.Weight != s.weight {
		l = append(l, e.setWeight(s, want.Weight))
	}
	if int(want.CheckPort) != s.checkPort {
		l = append(l, e.setCheckPort(s, want.CheckPort))
	}
	switch {
	case s.inMaintenance():
		// A server has one state, so setting it would lift an operator's maintenance.
	case goesOffline:
		l = append(l, e.set(s, "state maint"))
	case want.Drain && !s.draining():
		l = append(l, e.set(s, "state drain"))
	case !want.Drain && s.draining():
		l = append(l, e.set(s, "state ready"))
	}
	e.send(l)
}

// takeOut frees a slot, or leaves a server as [server.removed] and [server.incomplete] expect.
func (e *editor) takeOut(s *server, then ...string) {
	var l line
	if s.kind == slot {
		s.free, s.admin, s.address = true, adminForcedMaint, netip.AddrPortFrom(s.address.Addr(), freePort)
		l = line{e.set(s, "state maint"), e.setAddress(s, s.address)}
	} else {
		if s.hasAgent() {
			l = line{"disable agent " + e.id(s)} // an agent can set the weight and the state
		}
		l = append(l, e.setWeight(s, 0), "disable health "+e.id(s), e.set(s, "state maint"))
	}
	e.send(append(l, then...))
}

// closeFreeSlots takes out the free slots that could get traffic, or could later be taken for a node's.
func (e *editor) closeFreeSlots() {
	for _, s := range filter(e.slots, (*server).fillable) {
		if !s.inMaintenance() || s.hasAddress() && s.address.Port() != freePort {
			e.takeOut(s)
		}
	}
}

func (e *editor) send(l line) {
	if len(l) > 0 {
		e.lines = append(e.lines, l)
	}
}

func (e *editor) refuse(code provider.Code, format string, args ...any) {
	e.refusal = cmp.Or(e.refusal, failure(code, format, args...))
}

// flush sends what has been collected, and returns the first refusal so far.
func (e *editor) flush(ctx context.Context) error {
	if err := e.flushCreations(ctx); err != nil {
		return err
	}
	refusals, err := e.session.run(ctx, e.lines)
	e.lines, e.refusal = nil, cmp.Or(e.refusal, cmp.Or(refusals...))
	return cmp.Or(err, e.refusal)
}

func (e *editor) id(s *server) string { return e.name + "/" + s.name }

func (e *editor) set(s *server, setting string) string {
	return "set server " + e.id(s) + " " + setting
}

func (e *editor) setWeight(s *server, weight int) string {
	return e.set(s, fmt.Sprint("weight ", weight))
}

func (e *editor) setCheckPort(s *server, port uint16) string {
	return e.set(s, fmt.Sprint("check-port ", port))
}

func (e *editor) setAddress(s *server, address netip.AddrPort) string {
	return e.set(s, fmt.Sprintf("addr %s port %d", address.Addr(), address.Port()))
}
