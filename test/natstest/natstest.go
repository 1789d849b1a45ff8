// Package natstest runs NATS servers and clients for tests. NATS gives a
// handshake two seconds, which a busy machine can overrun; these get a minute.
package natstest

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

const patience = time.Minute

// Start runs a server with JetStream on loopback, until the test ends. Its port and store are new unless given.
func Start(t testing.TB, options *server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port = port.Loopback.String(), cmp.Or(options.Port, server.RANDOM_PORT)
	options.JetStream, options.StoreDir, options.NoSigs = true, cmp.Or(options.StoreDir, t.TempDir()), true
	options.AuthTimeout, options.TLSTimeout = patience.Seconds(), patience.Seconds()
	s, err := server.NewServer(options)
	check.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return s
}

// New is [Start] with the text of a configuration file, which may be empty.
func New(t testing.TB, config string) *server.Server {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	check.NoError(t, os.WriteFile(path, []byte("jetstream: true\n"+config), 0o600))
	options, err := server.ProcessConfigFile(path)
	check.NoError(t, err)
	return Start(t, options)
}

// Dial is for a connection that may be refused. What the server denies later shows only in LastError.
// With no credentials, it logs in to an embedded server as lbreg's commands do.
func Dial(url string, options ...nats.Option) (*nats.Conn, error) {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	return nats.Connect(url, append(options, nats.Timeout(patience), quiet, bus.LocalCredentials)...)
}

// Connect returns a connection that lasts until the test ends.
func Connect(t testing.TB, url string, options ...nats.Option) (*nats.Conn, jetstream.JetStream) {
	t.Helper()
	conn, err := Dial(url, options...)
	check.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	check.NoError(t, err)
	return conn, js
}

// Bus is [Connect] for lbreg's own client.
func Bus(t testing.TB, url string, options ...nats.Option) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(url, slog.New(slog.DiscardHandler), append(options, nats.Timeout(patience))...)
	check.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

// Ensure creates every stream, as a bridge and its journal do between them.
func Ensure(t testing.TB, keeper *bus.Keeper) (bus.Loss, error) {
	control, controlErr := keeper.EnsureControl(t.Context())
	history, historyErr := keeper.EnsureHistory(t.Context())
	return bus.Loss{Work: control.Work || history.Work, History: history.History}, errors.Join(controlErr, historyErr)
}
