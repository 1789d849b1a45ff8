package haproxy

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/provider"
)

const maxWeight = 256

// Write implements [provider.Balancer]. HAProxy has no transactions, so a write
// that fails may be partly done; it removes nothing until the rest has succeeded.
func (b *balancer) Write(ctx context.Context, w provider.Write) (provider.Receipt, error) {
	if err := validate(w); err != nil {
		return provider.Receipt{}, err
	}
	servers, found, err := b.servers(ctx, w.Set)
	if err != nil {
		return provider.Receipt{}, err
	}
	if !found {
		return provider.Receipt{}, failure(provider.NotFound, "HAProxy has no backend %.100q; check backendSetName", w.Set)
	}
	e := &editor{balancer: b, set: w.Set, servers: map[string]server{}, serving: slices.ContainsFunc(servers, server.serving)}
	for _, s := range servers {
		e.servers[s.name] = s
	}
	return provider.Receipt{}, e.apply(ctx, w)
}

func validate(w provider.Write) error {
	for _, b := range w.Add {
		// HAProxy takes an unspecified address or port to mean the client's own.
		if !b.Address.IsValid() || b.Address.IsUnspecified() || b.Address.Is4In6() || b.Address.Zone() != "" || b.Port == 0 {
			return failure(provider.Refused, "%q with port %d is no address for a server", b.Address, b.Port)
		}
	}
	for _, b := range slices.Concat(w.Add, w.Update) {
		if b.Weight < 0 || b.Weight > maxWeight {
			return failure(provider.Refused, "weight is %d; HAProxy takes 0 to %d", b.Weight, maxWeight)
		}
	}
	for _, b := range slices.Concat(w.Update, w.Remove) {
		if !validName.MatchString(b.Name) {
			return failure(provider.Refused, "%.100q is no name for a server", b.Name)
		}
	}
	return nil
}

// editor carries out one write.
type editor struct {
	*balancer
	set string
	// servers and serving describe the set before the write.
	servers map[string]server
	serving bool
}

func (e *editor) apply(ctx context.Context, w provider.Write) error {
	for _, b := range w.Add {
		if err := e.add(ctx, b); err != nil {
			return err
		}
	}
	for _, b := range w.Update {
		if err := e.update(ctx, b); err != nil {
			return err
		}
	}
	// One server that will not go must not keep the others.
	var first error
	for _, b := range w.Remove {
		err := e.remove(ctx, b.Name)
		if err != nil && provider.CodeOf(err) == provider.Unavailable {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (e *editor) add(ctx context.Context, want provider.Backend) error {
	name, address := serverName(want), netip.AddrPortFrom(want.Address, want.Port)
	have, exists := e.servers[name]
	switch {
	case !exists:
		command := fmt.Sprintf("add server %s %s weight %d %s", e.id(name), address, want.Weight, e.serverOptions)
		if _, err := e.socket.expect(ctx, command, replyAdded); err != nil {
			return err
		}
		return e.finish(ctx, server{name: name, weight: want.Weight}, want)
	case have.address != want.Address || have.port != want.Port:
		return failure(provider.Refused, "server %s no longer leads to %s; restore its address or delete it", e.id(name), address)
	case have.incomplete():
		return e.finish(ctx, have, want)
	default:
		return nil
	}
}

// finish brings a new or incomplete server into service.
func (e *editor) finish(ctx context.Context, have server, want provider.Backend) error {
	// Leaving maintenance marks a server up, unchecked. Passing through drain
	// gives the time to mark it down, so that it gets no traffic until its checks
	// pass. If nothing else serves, as after a reload, waiting would only prolong
	// the outage.
	health := "health up"
	if e.serving {
		health = "health down"
	}
	commands := []string{e.setServer(have, "state drain"), e.setServer(have, health)}
	if !want.Drain {
		commands = append(commands, e.setServer(have, "state ready"))
	}
	// These come last, because either one ends [server.incomplete].
	commands = append(commands, "enable health "+e.id(have.name))
	if err := e.socket.run(ctx, commands...); err != nil {
		return err
	}
	return e.setWeight(ctx, have, want.Weight)
}

func (e *editor) update(ctx context.Context, want provider.Backend) error {
	have, exists := e.servers[want.Name]
	if !exists {
		return failure(provider.Conflict, "server %s went before it could be updated", e.id(want.Name))
	}
	if have.incomplete() {
		return e.finish(ctx, have, want)
	}
	if err := e.setWeight(ctx, have, want.Weight); err != nil {
		return err
	}
	switch {
	// A server has one state, so setting it would lift a person's maintenance.
	case have.inMaintenance(), have.draining() == want.Drain:
		return nil
	case want.Drain:
		return e.socket.run(ctx, e.setServer(have, "state drain"))
	default:
		return e.socket.run(ctx, e.setServer(have, "state ready"))
	}
}

func (e *editor) remove(ctx context.Context, name string) error {
	have, exists := e.servers[name]
	if !exists {
		return nil
	}
	del := "del server " + e.id(name)
	if !have.inMaintenance() {
		// Find out first whether it can be deleted at all. One that others track
		// cannot, and would take them into maintenance with it.
		if reply, err := e.socket.expect(ctx, del, replyInService, replyDeleted, replyNoServer); reply != replyInService {
			return err
		}
		if err := e.retire(ctx, have); err != nil {
			return err
		}
	}
	if err := e.socket.run(ctx, "shutdown sessions server "+e.id(name)); err != nil {
		return err
	}
	_, err := e.socket.expect(ctx, del, replyDeleted, replyNoServer)
	return err
}

// retire puts a server into maintenance, and ours in a way that
// [server.incomplete] recognises.
func (e *editor) retire(ctx context.Context, s server) error {
	if s.ours() {
		if err := e.socket.run(ctx, e.setServer(s, "weight 0"), "disable health "+e.id(s.name)); err != nil {
			return err
		}
	}
	return e.socket.run(ctx, e.setServer(s, "state maint"))
}

func (e *editor) setWeight(ctx context.Context, s server, weight int) error {
	if s.weight == weight {
		return nil
	}
	return e.socket.run(ctx, e.setServer(s, fmt.Sprint("weight ", weight)))
}

func (e *editor) setServer(s server, setting string) string {
	return "set server " + e.id(s.name) + " " + setting
}

func (e *editor) id(name string) string {
	return e.set + "/" + name
}
