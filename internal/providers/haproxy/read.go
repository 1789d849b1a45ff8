package haproxy

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// Read implements [provider.Balancer].
func (b *balancer) Read(ctx context.Context, sets []string) (provider.State, error) {
	state := provider.State{Capabilities: provider.Capabilities{TrustEmptyRead: true, RevertsOnReload: true, PollInterval: 2 * time.Second}}
	for _, name := range sets {
		servers, found, err := b.servers(ctx, name)
		if err != nil {
			return provider.State{}, err
		}
		if !found {
			continue
		}
		set := provider.Set{Name: name}
		for _, s := range servers {
			set.Backends = append(set.Backends, s.backend())
		}
		state.Sets = append(state.Sets, set)
	}
	return state, nil
}

// servers takes two commands, because neither tells the whole story.
func (b *balancer) servers(ctx context.Context, set string) (servers []server, found bool, err error) {
	if !validName.MatchString(set) {
		return nil, false, nil
	}
	command := "show servers state " + set
	reply, err := b.socket.ask(ctx, command)
	if err != nil {
		return nil, false, err
	}
	body, ok := strings.CutPrefix(reply, "1\n") // the version of the format
	if !ok {
		if strings.Contains(reply, replyNoSetToShow) {
			return nil, false, nil
		}
		return nil, false, refusal(command, reply)
	}
	servers, id, err := parseState(body)
	if err != nil {
		return nil, false, unreadable(command, err)
	}
	if len(servers) == 0 {
		return nil, true, nil
	}

	// By id, since a name would find a frontend of the same name first.
	command = fmt.Sprintf("show stat %d 4 -1", id)
	if reply, err = b.socket.ask(ctx, command); err != nil {
		return nil, false, err
	}
	stats, err := parseStats(reply, set)
	if err != nil {
		return nil, false, unreadable(command, err)
	}
	for i, s := range servers {
		if servers[i].statistics, ok = stats[s.name]; !ok {
			return nil, false, failure(provider.Conflict, "server %s/%s went while it was being read", set, s.name)
		}
	}
	return servers, true, nil
}

func unreadable(command string, err error) error {
	return failure(provider.Unavailable, "cannot read HAProxy's answer to %q: %v", command, err)
}

func parseState(reply string) (servers []server, backendID int, err error) {
	t, err := parseTable(reply, ' ')
	if err != nil {
		return nil, 0, err
	}
	for _, row := range t.rows {
		backendID = t.number(row, "be_id")
		s := server{
			name:        t.text(row, "srv_name"),
			weight:      t.number(row, "srv_uweight"),
			op:          t.number(row, "srv_op_state"),
			admin:       t.number(row, "srv_admin_state"),
			checkState:  t.number(row, "srv_check_state"),
			checkStatus: t.number(row, "srv_check_status"),
		}
		// A server from the configuration file may lack either: it can be a
		// unix socket, an unresolved name, or follow the client's port.
		if address, err := netip.ParseAddr(t.text(row, "srv_addr")); err == nil && !address.IsUnspecified() {
			s.address = address
		}
		if port, err := strconv.ParseUint(t.text(row, "srv_port"), 10, 16); err == nil {
			s.port = uint16(port)
		}
		servers = append(servers, s)
	}
	return servers, backendID, t.err
}

func parseStats(reply, set string) (map[string]statistics, error) {
	t, err := parseTable(reply, ',')
	if err != nil {
		return nil, err
	}
	stats := make(map[string]statistics, len(t.rows))
	for _, row := range t.rows {
		// A reload can give the id to another backend.
		if t.text(row, "pxname") != set {
			continue
		}
		stats[t.text(row, "svname")] = statistics{
			backup:      t.number(row, "bck") != 0,
			connections: t.number(row, "scur") + t.number(row, "qcur"),
			lastCheck:   t.text(row, "check_status"),
		}
	}
	return stats, t.err
}
