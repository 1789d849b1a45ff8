package haproxy

import (
	"context"
	"regexp"
	"strings"

	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// Nothing else may reach the socket in a name: a space, a semicolon, a newline
// or a "#" would change the command, and an overlong line hangs.
var validName = regexp.MustCompile(`^[A-Za-z0-9._:-]{1,1000}$`)

// The replies that mean something other than failure.
const (
	replyAdded       = "New server registered"
	replyDeleted     = "Server deleted"
	replyNoServer    = "No such server"
	replyInService   = "Only servers in maintenance mode can be deleted"
	replyNoSetToShow = "Can't find backend"
)

const adviceOnAlgorithm = "use balance roundrobin, leastconn, first or random, or add hash-type consistent"

// refusals gives meaning to replies, which have no status code. They are matched
// in part, since versions and settings differ in what surrounds them.
var refusals = []struct {
	reply  string
	code   provider.Code
	advice string
}{
	{"Permission denied", provider.Misconfigured, "give the stats socket level admin"},
	{"must use a dynamic load balancing", provider.Misconfigured, adviceOnAlgorithm},
	{"does not support dynamic servers", provider.Misconfigured, adviceOnAlgorithm},
	{"static LB algorithm", provider.Misconfigured, adviceOnAlgorithm},
	{"experimental mode", provider.Misconfigured, "upgrade to HAProxy 2.6 or later"},
	{"Unknown command", provider.Misconfigured, "use the stats socket, not the master socket, of HAProxy 2.6 or later"},
	{"other configuration elements pointing to it", provider.Refused, "remove the server from HAProxy's configuration file"},
	{"still has connections", provider.Conflict, "they are being closed"},
	{"Already exists a server", provider.Conflict, "it was added meanwhile"},
	{replyInService, provider.Conflict, "it was enabled meanwhile"},
	{replyNoServer, provider.Conflict, "it went meanwhile, perhaps in a reload"},
	{"No such backend", provider.Conflict, "it went meanwhile, perhaps in a reload"},
}

// refusal is the error for a reply that was not the expected one.
func refusal(command, reply string) error {
	for _, r := range refusals {
		if strings.Contains(reply, r.reply) {
			return failure(r.code, "HAProxy answered %q with %q; %s", command, firstLine(reply), r.advice)
		}
	}
	return failure(provider.Failed, "HAProxy answered %q with %q", command, firstLine(reply))
}

func firstLine(reply string) string {
	const limit = 200
	line, _, _ := strings.Cut(strings.TrimSpace(reply), "\n")
	return text.Truncate(line, limit)
}

// run sends commands that succeed in silence, and stops at the first that does not.
func (s *socket) run(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		reply, err := s.ask(ctx, command)
		if err != nil {
			return err
		}
		if strings.TrimSpace(reply) != "" {
			return refusal(command, reply)
		}
	}
	return nil
}

// expect sends a command, and returns which of the accepted replies it got.
func (s *socket) expect(ctx context.Context, command string, accepted ...string) (string, error) {
	reply, err := s.ask(ctx, command)
	if err != nil {
		return "", err
	}
	for _, want := range accepted {
		if strings.Contains(reply, want) {
			return want, nil
		}
	}
	return "", refusal(command, reply)
}
