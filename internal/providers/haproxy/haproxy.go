// Package haproxy drives one instance of HAProxy 2.6 or later through its
// Runtime API.
//
// HAProxy calls a set a backend, and a backend a server. So does this package,
// wherever it means HAProxy's own object. A server is one of three kinds:
//
//   - A slot comes from a server-template. It is filled and freed.
//   - A file server has its own line in the configuration. It is never deleted,
//     because its options cannot be read. It leaves by maintenance.
//   - A dynamic server is added at run time, where a backend has no slots. A
//     reload drops it.
package haproxy

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// Config says how to reach an instance, and how to set up its dynamic servers.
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
	// ServerOptions are further options, as on a server line.
	ServerOptions string
}

// Balancer is one instance, reached with one registrar's settings.
type Balancer struct {
	socket   *socket
	options  options
	watchers *Watchers
	// lastStart keeps [provider.State.Started] the same for as long as the worker is.
	lastStart atomic.Pointer[start]
}

// New checks the configuration and returns the instance. It does not connect.
func (ws *Watchers) New(c Config) (*Balancer, error) {
	socket, err := newSocket(c)
	if err != nil {
		return nil, err
	}
	options, err := newOptions(c)
	if err != nil {
		return nil, err
	}
	return &Balancer{socket: socket, options: options, watchers: ws}, nil
}

// use calls work with a session: the watcher's if there is one, so that all registrars share it.
func (b *Balancer) use(ctx context.Context, sets []string, work func(*session) error) error {
	if w := b.watchers.find(b.socket.address); w != nil {
		return w.use(ctx, b.socket, sets, work)
	}
	s, err := b.socket.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	return work(s)
}

// Progress knows of no work, because a write is done when it returns.
func (*Balancer) Progress(_ context.Context, workID string) (provider.Progress, error) {
	return provider.Progress{}, failure(provider.NotFound, "HAProxy has no work %q: its writes are synchronous", workID)
}

func failure(code provider.Code, format string, args ...any) error {
	return &provider.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
