package haproxy

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/provider"
)

const (
	// HAProxy's own limit is a little under 25 days.
	maxCheckInterval = 24 * time.Hour
	// HAProxy silently drops words after the 64th, and lbreg sends up to 37 of its own.
	maxOptionWords = 24
	maxOptionBytes = 1024
)

// An option has no character with which the Runtime API separates, escapes or opens a payload.
var validOption = regexp.MustCompile(`^[A-Za-z0-9_.,:/@()\[\]+=!*-]+$`)

// reservedOptions would take a server's identity or state out of lbreg's hands.
var reservedOptions = []string{"id", "guid", "weight", "disabled", "enabled", "track", "cookie", "no-check"}

// options are what the spec says about dynamic servers, which ignore default-server.
type options struct {
	words []string
	// stated means that the spec says how to talk to a server, so lbreg need not guess.
	stated bool
}

func newOptions(c Config) (options, error) {
	o := options{stated: c.SendProxy != "" || strings.TrimSpace(c.ServerOptions) != ""}
	if c.CheckInterval != 0 {
		if c.CheckInterval < time.Millisecond || c.CheckInterval > maxCheckInterval {
			return o, failure(provider.Misconfigured,
				"spec.haproxy.checkInterval is %s; set it between 1ms and 24h", c.CheckInterval)
		}
		o.words = append(o.words, "inter", fmt.Sprintf("%dms", c.CheckInterval.Milliseconds()))
	}
	switch c.SendProxy {
	case "":
	case "v1":
		o.words = append(o.words, "send-proxy")
	case "v2":
		o.words = append(o.words, "send-proxy-v2")
	default:
		return o, failure(provider.Misconfigured,
			"spec.haproxy.sendProxy is %q; set it to v1 or v2, or leave it out", c.SendProxy)
	}

	words := strings.Fields(c.ServerOptions)
	if len(words) > maxOptionWords || len(c.ServerOptions) > maxOptionBytes {
		return o, failure(provider.Misconfigured, "spec.haproxy.serverOptions has more than %d words or %d bytes; "+
			"shorten it, or put the options on a server-template line", maxOptionWords, maxOptionBytes)
	}
	for _, word := range words {
		if !validOption.MatchString(word) {
			return o, failure(provider.Misconfigured,
				"spec.haproxy.serverOptions has %q; use only letters, digits and _.,:/@()[]+=!*-", word)
		}
		if slices.Contains(reservedOptions, word) {
			return o, failure(provider.Misconfigured,
				"spec.haproxy.serverOptions has %q, which lbreg decides itself; remove it", word)
		}
	}
	o.words = append(o.words, words...)
	return o, nil
}

func (o options) has(word string) bool { return slices.Contains(o.words, word) }

// settings are the options that HAProxy shows of a server. They are 0 where it has or shows none.
type settings struct {
	tls                        bool
	cookie                     string
	checkAddress, agentAddress netip.Addr
	checkPort, agentPort       int
	rise, fall                 int
	maxConnections, maxQueue   int
	maxIdle, purgeDelayMillis  string
}

// peers returns the file servers that a new one at the port should resemble.
func (b *backend) peers(port uint16) []*server {
	var all, samePort []*server
	for _, s := range b.servers {
		if s.kind == fileServer && s.hasAddress() && !s.backup {
			all = append(all, s)
			if s.address.Port() == port {
				samePort = append(samePort, s)
			}
		}
	}
	if len(samePort) > 0 {
		return samePort
	}
	return all
}

// whyNoDynamicServer says why one beside these peers would be refused or wrong, if it would.
func (b *backend) whyNoDynamicServer(peers []*server, o options) string {
	const useSlots = "add the line \"" + slotLine + "\" to it"
	usesTLS := slices.ContainsFunc(peers, func(s *server) bool { return s.tls })
	usesCookies := b.cookie != "" && slices.ContainsFunc(peers, func(s *server) bool { return s.cookie != "" })
	switch {
	case b.static:
		return fmt.Sprintf("HAProxy adds no server to backend %s, whose algorithm is static; %s, or %s",
			b.name, useSlots, adviceOnAlgorithm)
	case usesTLS && !o.has("ssl") && !o.has("no-ssl"):
		// Guessing "verify none" would weaken a backend that verifies its servers.
		return fmt.Sprintf("the servers of backend %s use TLS, and HAProxy does not show how; "+
			"set spec.haproxy.serverOptions to their TLS options, "+
			"such as \"ssl verify none\" (or to \"no-ssl\"), or %s",
			b.name, useSlots)
	case usesCookies && !b.takesCookies:
		return fmt.Sprintf("backend %s uses cookies, which HAProxy before 3.0 cannot give a new server; "+
			"%s, with a dynamic cookie", b.name, useSlots)
	}
	return ""
}

// optionsFor returns the options of a new dynamic server. HAProxy lets a later one win.
func (b *backend) optionsFor(address netip.AddrPort, peers []*server, o options) []string {
	words := slices.Concat([]string{"check"}, copyOptions(peers), o.words)
	words = slices.DeleteFunc(words, func(word string) bool { return word == "no-ssl" })
	if b.cookie != "" && b.takesCookies {
		words = append(words, "cookie", strconv.FormatInt(int64(hashOf(address)), 36))
	}
	// A file server's checks speak as its traffic does, unless they go elsewhere.
	// A dynamic server must be told so.
	if !slices.Contains(words, "port") && !slices.Contains(words, "addr") {
		if o.has("ssl") {
			words = append(words, "check-ssl")
		}
		if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "send-proxy") }) {
			words = append(words, "check-send-proxy")
		}
	}
	return words
}

// copyOptions returns the readable options that most of the peers have.
func copyOptions(peers []*server) (words []string) {
	copyNumber := func(keyword string, from []*server, of func(*server) int) {
		if n := mostCommon(from, of); n != 0 {
			words = append(words, keyword, strconv.Itoa(n))
		}
	}
	// An address that only one server has is that server's own.
	copyAddress := func(keyword string, of func(*server) netip.Addr) {
		address := mostCommon(peers, of)
		if address.Is4() && len(filter(peers, func(s *server) bool { return of(s) == address })) > 1 {
			words = append(words, keyword, address.String())
		}
	}
	// HAProxy shows rise and fall only while checks run.
	checking := filter(peers, func(s *server) bool { return s.rise != 0 })
	copyNumber("port", filter(peers, (*server).hasCheck), func(s *server) int { return s.checkPort })
	copyAddress("addr", func(s *server) netip.Addr { return s.checkAddress })
	copyNumber("rise", checking, func(s *server) int { return s.rise })
	copyNumber("fall", checking, func(s *server) int { return s.fall })
	copyNumber("maxconn", peers, func(s *server) int { return s.maxConnections })
	copyNumber("maxqueue", peers, func(s *server) int { return s.maxQueue })
	if limit := mostCommon(peers, func(s *server) string { return s.maxIdle }); limit != "" {
		words = append(words, "pool-max-conn", limit)
	}
	if delay := mostCommon(peers, func(s *server) string { return s.purgeDelayMillis }); delay != "" {
		words = append(words, "pool-purge-delay", delay+"ms")
	}
	if mostCommon(peers, (*server).hasAgent) {
		words = append(words, "agent-check")
		copyNumber("agent-port", filter(peers, (*server).hasAgent), func(s *server) int { return s.agentPort })
		copyAddress("agent-addr", func(s *server) netip.Addr { return s.agentAddress })
	}
	return words
}

func filter(servers []*server, keep func(*server) bool) (kept []*server) {
	for _, s := range servers {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// mostCommon returns the zero value if there are no servers.
func mostCommon[T comparable](servers []*server, of func(*server) T) (common T) {
	counts, most := map[T]int{}, 0
	for _, s := range servers {
		value := of(s)
		if counts[value]++; counts[value] > most {
			common, most = value, counts[value]
		}
	}
	return common
}
