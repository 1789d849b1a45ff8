package haproxy

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// A server's place in a consistent hash follows from its id. Without one, HAProxy
// 2.6 to 2.9 puts all dynamic servers in the same place. Places repeat above
// maxID, and the file's servers are numbered from 1.
const (
	minID = 1 << 16
	maxID = 1 << 20
)

// creation is an "add server" command, and the line that enables the server.
type creation struct{ add, enable line }

func dynamicNameFor(b provider.Backend) string {
	const maxOwner = 63
	_, pod, _ := strings.Cut(b.Pod, "/")
	owner := cmp.Or(pod, b.Node)
	if owner = owner[:min(len(owner), maxOwner)]; !validName.MatchString(owner) {
		return fmt.Sprintf("lbreg-%s:%d", b.Address, b.Port)
	}
	return fmt.Sprintf("lbreg-%s_%s:%d", owner, b.Address, b.Port)
}

func (e *editor) takeID(address netip.AddrPort) int {
	for i := hashOf(address) % (maxID - minID); ; i = (i + 1) % (maxID - minID) {
		if id := minID + i; !e.usedIDs[id] {
			e.usedIDs[id] = true
			return id
		}
	}
}

func (e *editor) create(name string, want provider.Backend) {
	address, peers := addressOf(want), e.peers(want.Port)
	if why := e.whyNoDynamicServer(peers, e.options); why != "" {
		e.refuse(provider.Refused, "%s", why)
		return
	}
	if e.byName[name] != nil {
		e.refuse(provider.Refused, "server %s/%s no longer leads to %s; restore its address or delete it",
			e.name, name, address)
		return
	}
	options := e.optionsFor(address, peers, e.options)
	s := &server{serverState: serverState{name: name, weight: want.Weight, check: checkConfigured}}
	if slices.Contains(options, "agent-check") {
		s.agent = checkConfigured
	}
	add := fmt.Sprintf("add server %s %s id %d weight %d %s",
		e.id(s), address, e.takeID(address), want.Weight, strings.Join(options, " "))
	e.creations = append(e.creations, creation{add: line{add}, enable: e.enable(s, want)})
}

func (e *editor) flushCreations(ctx context.Context) error {
	adds := make([]line, len(e.creations))
	for i, c := range e.creations {
		adds[i] = c.add
	}
	refusals, err := e.session.run(ctx, adds)
	var enables []line
	for i, refusal := range refusals {
		if refusal == nil {
			enables = append(enables, e.creations[i].enable)
		}
	}
	// New servers come into service before any other is drained.
	e.creations, e.lines = nil, append(enables, e.lines...)
	e.refusal = cmp.Or(e.refusal, cmp.Or(refusals...))
	return err
}

// delete takes servers that are in maintenance. HAProxy refuses until it has
// closed their connections, idle ones too, which it does in the background.
func (e *editor) delete(ctx context.Context, servers []*server) error {
	const attempts, pause = 25, 20 * time.Millisecond
	var refused error
	for attempt := 1; ; attempt++ {
		refusals, err := e.session.run(ctx, e.deletions(servers))
		if err != nil {
			return err
		}
		var busy []*server
		for i, refusal := range refusals {
			if provider.CodeOf(refusal) == provider.Conflict && attempt < attempts {
				busy = append(busy, servers[i])
			} else {
				refused = cmp.Or(refused, refusal)
			}
		}
		if servers = busy; len(servers) == 0 {
			return refused
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (e *editor) deletions(servers []*server) []line {
	lines := make([]line, len(servers))
	for i, s := range servers {
		// From 3.3, only this closes the idle connections.
		if e.session.worker.majorVersion >= 3 {
			lines[i] = line{"wait 10ms srv-removable " + e.id(s)}
		}
		lines[i] = append(lines[i], "del server "+e.id(s))
	}
	return lines
}
