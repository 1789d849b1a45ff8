// Package haproxy drives one instance of HAProxy 2.6 or later through its
// Runtime API.
//
// HAProxy calls a set a backend, and a backend a server. So does this package,
// wherever it means HAProxy's own object.
package haproxy

import (
	"context"
	"fmt"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// Config says how to reach an instance, and how to set up the servers added to it.
type Config struct {
	// Address is a stats socket of level admin: "unix:///path", or "host:port"
	// for a mutual-TLS listener in front of one.
	Address string
	// CA, Cert and Key are PEM. A TCP address needs all three, because the
	// Runtime API has no authentication of its own.
	CA, Cert, Key []byte
	// ServerName is the name in the listener's certificate, by default the
	// host in Address.
	ServerName string

	// CheckInterval is the time between health checks; 0 is HAProxy's default.
	CheckInterval time.Duration
	// SendProxy is the PROXY protocol version to speak, "v1" or "v2", if any.
	SendProxy string
}

// HAProxy's own limit is a little under 25 days.
const maxCheckInterval = 24 * time.Hour

type balancer struct {
	socket *socket
	// serverOptions go on every new server, since those ignore default-server.
	serverOptions string
}

// New checks the configuration and returns the instance. It does not connect.
func New(c Config) (provider.Balancer, error) {
	socket, err := newSocket(c)
	if err != nil {
		return nil, err
	}
	options, err := serverOptions(c)
	if err != nil {
		return nil, err
	}
	return &balancer{socket: socket, serverOptions: options}, nil
}

func serverOptions(c Config) (string, error) {
	options := "check"
	if c.CheckInterval != 0 {
		if c.CheckInterval < time.Millisecond || c.CheckInterval > maxCheckInterval {
			return "", failure(provider.Misconfigured, "checkInterval is %s; set it between 1ms and 24h", c.CheckInterval)
		}
		options += fmt.Sprintf(" inter %dms", c.CheckInterval.Milliseconds())
	}
	// Unlike a server in the file, one added at run time must be told to speak
	// the protocol in its checks too.
	switch c.SendProxy {
	case "":
		return options, nil
	case "v1":
		return options + " send-proxy check-send-proxy", nil
	case "v2":
		return options + " send-proxy-v2 check-send-proxy", nil
	default:
		return "", failure(provider.Misconfigured, "sendProxy is %q; set it to v1 or v2, or leave it out", c.SendProxy)
	}
}

// Progress knows of no work, because a write is done when it returns.
func (*balancer) Progress(_ context.Context, workID string) (provider.Progress, error) {
	return provider.Progress{}, failure(provider.NotFound, "HAProxy has no work %q: its writes are synchronous", workID)
}

func failure(code provider.Code, format string, args ...any) error {
	return &provider.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
