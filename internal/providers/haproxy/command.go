package haproxy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// Nothing else may reach the socket in a name: a space, a semicolon, a newline
// or a "#" would change the command, and an overlong line hangs.
var validName = regexp.MustCompile(`^[A-Za-z0-9._:-]{1,500}$`)

// Replies have no status code. They are matched in part, since versions and
// settings differ in what surrounds them.
const replyNoBackend = "Can't find backend"

var repliesOfStaticAlgorithm = []string{"must use a dynamic load balancing", "does not support dynamic servers"}

const adviceOnAlgorithm = "use balance roundrobin, leastconn, first or random, or add hash-type consistent"

var refusals = []struct {
	reply  string
	code   provider.Code
	advice string
}{
	{"Permission denied", provider.Misconfigured, "give the stats socket level admin"},
	{"experimental mode", provider.Misconfigured, "upgrade to HAProxy 2.6 or later"},
	{"Unknown command", provider.Misconfigured, "use a stats socket of HAProxy 2.6 or later"},
	{"static LB algorithm", provider.Refused, "remove the weight from the spec, or " + adviceOnAlgorithm},
	{"still has connections", provider.Conflict, "they are being closed"},
	{"Already exists a server", provider.Conflict, "it was added meanwhile"},
	{"Only servers in maintenance", provider.Conflict, "it was enabled meanwhile"},
	{"No such server", provider.Conflict, "it was deleted meanwhile"},
	{"No such backend", provider.Conflict, "it was deleted meanwhile"},
}

func containsAny(reply string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(reply, part) })
}

// succeeded reports whether a command that changes something did so.
func succeeded(command, reply string) bool {
	switch {
	case strings.HasPrefix(command, "add server "):
		return containsAny(reply, "New server registered")
	case strings.HasPrefix(command, "del server "):
		return containsAny(reply, "Server deleted", "No such server")
	case strings.HasPrefix(command, "wait "):
		return true // the command after it shows whether the wait was enough
	}
	// Only a change of address says anything when it succeeds.
	return strings.TrimSpace(reply) == "" || containsAny(reply, "changed from", "no need to change", "nothing changed")
}

// refusal is the error for a reply that was not the expected one.
func refusal(command, reply string) error {
	const limit = 300
	answer, _, _ := strings.Cut(strings.TrimSpace(reply), "\n")
	command, answer = text.Truncate(command, limit), text.Truncate(answer, limit)
	for _, r := range refusals {
		if strings.Contains(reply, r.reply) {
			return failure(r.code, "HAProxy answered %q with %q; %s", command, answer, r.advice)
		}
	}
	if strings.HasPrefix(command, "add server ") {
		return failure(provider.Refused, "HAProxy answered %q with %q; check spec.haproxy.serverOptions",
			command, answer)
	}
	return failure(provider.Refused, "HAProxy answered %q with %q", command, answer)
}
