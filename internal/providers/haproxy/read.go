package haproxy

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/provider"
)

var capabilities = provider.Capabilities{
	TrustEmptyRead: true, RevertsOnReload: true, SetsOffline: true, SetsCheckPort: true,
	PollInterval: 2 * time.Second,
}

// Read implements [provider.Balancer].
func (b *Balancer) Read(ctx context.Context, sets []string) (provider.State, error) {
	// A worker does not show whether it replaced another, so there may always be old ones.
	state := provider.State{Capabilities: capabilities, OldWorkers: true}
	err := b.use(ctx, sets, func(s *session) error {
		state.Started = b.started(s.worker)
		access, err := s.readAccess(ctx)
		if err != nil {
			return err
		}
		backends, err := s.readBackends(ctx, sets)
		for _, backend := range backends {
			state.Sets = append(state.Sets, backend.describe(access, b.options))
		}
		if err == nil && len(backends) < len(sets) {
			state.Existing, err = s.backendNames(ctx)
		}
		return err
	})
	if err != nil {
		return provider.State{}, err
	}
	return state, nil
}

func (s *session) backendNames(ctx context.Context) ([]string, error) {
	replies, err := s.ask(ctx, "show backend")
	if err != nil {
		return nil, err
	}
	// The reply has a header, and in master-worker mode the master's own proxy.
	return slices.DeleteFunc(strings.Split(replies[0], "\n"), func(name string) bool {
		return !validName.MatchString(name) || name == "MASTER"
	}), nil
}

const adminLevel = "admin"

// access is what holds for every backend of a session.
type access struct {
	level string
	// stickRules means that a stick table stores servers. Any backend may use any table.
	stickRules bool
}

var tableHeader = regexp.MustCompile(`(?m)^# table: ([A-Za-z0-9._:/-]+),`)

func (s *session) readAccess(ctx context.Context) (access, error) {
	replies, err := s.ask(ctx, "show cli level", "show table")
	if err != nil {
		return access{}, err
	}
	// The filter is left unfinished, so that HAProxy checks the data type and dumps nothing.
	var probes []string
	for _, header := range tableHeader.FindAllStringSubmatch(replies[1], -1) {
		probes = append(probes, "show table "+header[1]+" data.server_id")
	}
	answers, err := s.ask(ctx, probes...)
	storesServers := func(answer string) bool { return !strings.Contains(answer, "not stored") }
	return access{level: strings.TrimSpace(replies[0]), stickRules: slices.ContainsFunc(answers, storesServers)}, err
}

// readBackends leaves out the backends that HAProxy does not have.
func (s *session) readBackends(ctx context.Context, names []string) ([]*backend, error) {
	backends, err := s.readStates(ctx, names)
	if err != nil {
		return nil, err
	}
	var commands []string
	for _, b := range backends {
		// By id, since a name would find a frontend of the same name first.
		statistics := fmt.Sprintf("show stat %d 6 -1", b.id)
		if b.id == 0 {
			statistics = "show stat -1 2 -1"
		}
		commands = append(commands, statistics, "show servers conn "+b.name)
	}
	replies, err := s.ask(ctx, commands...)
	if err != nil {
		return nil, err
	}
	for i, b := range backends {
		b.takesCookies, b.lastReload = s.worker.majorVersion >= 3, s.lastReload[b.name]
		statistics := parseTable(commands[2*i], replies[2*i], ',')
		pools := parseTable(commands[2*i+1], replies[2*i+1], ' ')
		if err := cmp.Or(b.addStatistics(statistics), b.addPools(pools)); err != nil {
			return nil, err
		}
	}
	return backends, s.findStatic(ctx, backends)
}

// readStates returns backends with only what "show servers state" has.
func (s *session) readStates(ctx context.Context, names []string) ([]*backend, error) {
	return s.readChangedStates(ctx, names, map[string]uint64{})
}

// readChangedStates leaves out the backends whose [stateDigest] is in seen, and puts the others' there.
func (s *session) readChangedStates(ctx context.Context, names []string, seen map[string]uint64) ([]*backend, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !validName.MatchString(name) })
	commands := make([]string, len(names))
	for i, name := range names {
		commands[i] = "show servers state " + name
	}
	replies, err := s.ask(ctx, commands...)
	if err != nil {
		return nil, err
	}
	var backends []*backend
	for i, reply := range replies {
		const formatVersion = "1\n"
		reply = strings.TrimPrefix(reply, formatVersion)
		digest := stateDigest(reply)
		if strings.HasPrefix(reply, replyNoBackend) || seen[names[i]] == digest {
			continue
		}
		b, err := parseState(names[i], parseTable(commands[i], reply, ' '))
		if err != nil {
			clear(seen) // The caller gets none of the backends.
			return nil, err
		}
		backends, seen[names[i]] = append(backends, b), digest
	}
	return backends, nil
}

var digestSeed = maphash.MakeSeed()

// stateDigest hashes a table of servers without its one column that counts seconds. That is far cheaper than parsing it.
func stateDigest(table string) uint64 {
	header, rows, _ := strings.Cut(table, "\n")
	age := slices.Index(strings.Fields(header), "srv_time_since_last_change") - 1 // The header begins with "#".
	var digest maphash.Hash
	digest.SetSeed(digestSeed)
	for row := range strings.Lines(rows) {
		rest := row
		for range age {
			_, rest, _ = strings.Cut(rest, " ")
		}
		_, _ = digest.WriteString(row[:len(row)-len(rest)])
		_, rest, _ = strings.Cut(rest, " ")
		_, _ = digest.WriteString(rest)
	}
	return digest.Sum64()
}

func parseState(name string, t *table) (*backend, error) {
	b := &backend{name: name}
	for _, row := range t.rows {
		// A server can be a unix socket or an unresolved name, or follow the client's port.
		address := func(column string) netip.Addr {
			parsed, _ := netip.ParseAddr(t.text(row, column))
			return parsed
		}
		port, _ := strconv.ParseUint(t.text(row, "srv_port"), 10, 16)
		const lastingBits = checkConfigured | checkEnabled | checkPaused
		s := &server{
			serverState: serverState{
				name: t.text(row, "srv_name"), address: netip.AddrPortFrom(address("srv_addr"), uint16(port)),
				weight: t.number(row, "srv_uweight"), initialWeight: t.number(row, "srv_iweight"),
				op: t.number(row, "srv_op_state"), admin: t.number(row, "srv_admin_state"),
				check:       t.number(row, "srv_check_state") & lastingBits,
				agent:       t.number(row, "srv_agent_state") & lastingBits,
				checkStatus: t.number(row, "srv_check_status"),
			},
			id: t.number(row, "srv_id"), hostname: t.text(row, "srv_fqdn"),
			checkHealth: t.number(row, "srv_check_health"),
			settings: settings{
				tls:          t.number(row, "srv_use_ssl") == 1,
				checkAddress: address("srv_check_addr"), checkPort: t.number(row, "srv_check_port"),
				agentAddress: address("srv_agent_addr"), agentPort: t.number(row, "srv_agent_port"),
			},
		}
		s.kind = kindOf(s)
		b.id, b.servers = t.number(row, "be_id"), append(b.servers, s)
	}
	markFreeSlots(b.servers)
	return b, t.err()
}

func (b *backend) addStatistics(t *table) error {
	const backendRow = 1
	rows := map[string][]string{}
	for _, row := range t.rows {
		switch {
		case t.text(row, "pxname") != b.name:
		case t.number(row, "type") == backendRow:
			b.algorithm, b.cookie = t.text(row, "algo"), t.text(row, "cookie")
		default:
			rows[t.text(row, "svname")] = row
		}
	}
	for _, s := range b.servers {
		row, found := rows[s.name]
		if !found {
			return cmp.Or(t.err(), failure(provider.Conflict, "server %s/%s was deleted during a read", b.name, s.name))
		}
		s.statistics = statistics{
			backup:      t.number(row, "bck") != 0,
			connections: t.number(row, "scur") + t.number(row, "qcur"),
			lastCheck:   t.text(row, "check_status"),
			checkDetail: strings.TrimSpace(t.text(row, "check_desc") + " " + t.text(row, "check_code")),
		}
		s.cookie, s.rise, s.fall = t.text(row, "cookie"), t.number(row, "check_rise"), t.number(row, "check_fall")
		s.maxConnections, s.maxQueue = t.number(row, "slim"), t.number(row, "qlimit")
	}
	return t.err()
}

func (b *backend) addPools(t *table) error {
	rows := map[string][]string{}
	for _, row := range t.rows {
		rows[row[0]] = row
	}
	for _, s := range b.servers {
		if row, found := rows[b.name+"/"+s.name]; found && s.kind == fileServer {
			s.maxIdle = strconv.Itoa(t.number(row, "idle_lim"))
			s.purgeDelayMillis = strconv.Itoa(t.number(row, "purge_delay"))
		}
	}
	return t.err()
}

// findStatic has to ask about a hash, since HAProxy does not show its hash-type.
// It checks the algorithm first, so "add server" with no address tells, and adds nothing.
func (s *session) findStatic(ctx context.Context, backends []*backend) error {
	var unknown []*backend
	var probes []string
	for _, b := range backends {
		switch b.algorithm {
		case "roundrobin", "leastconn", "first", "random":
		case "static-rr":
			b.static = true
		default:
			unknown, probes = append(unknown, b), append(probes, "add server "+b.name+"/lbreg-probe")
		}
	}
	replies, err := s.ask(ctx, probes...)
	for i, reply := range replies {
		unknown[i].static = containsAny(reply, repliesOfStaticAlgorithm...)
	}
	return err
}
