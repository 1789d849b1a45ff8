package haproxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestNewRefusesWhatCannotWork(t *testing.T) {
	certs := newCerts(t, "127.0.0.1")
	options := func(o string) func(*haproxy.Config) { return func(c *haproxy.Config) { c.ServerOptions = o } }
	for _, c := range []struct {
		name   string
		change func(*haproxy.Config)
		code   provider.Code
		advice string
	}{
		{"no address", func(c *haproxy.Config) { c.Address = "" }, provider.Misconfigured, "unix:///path"},
		{"bare path", func(c *haproxy.Config) { c.Address = "/run/admin.sock" }, provider.Misconfigured,
			"unix:///path"},
		{"relative path", func(c *haproxy.Config) { c.Address = "unix://admin.sock" },
			provider.Misconfigured, "unix:///path"},
		{"URL", func(c *haproxy.Config) { c.Address = "tcp://lb:9999" }, provider.Misconfigured, "host:port"},
		{"no host", func(c *haproxy.Config) { c.Address = ":9999" }, provider.Misconfigured, "host:port"},
		{"two lines", func(c *haproxy.Config) { c.Address = "a\nb:9999" }, provider.Misconfigured, "host:port"},
		{"TCP without TLS", func(c *haproxy.Config) { c.Cert, c.Key = nil, nil }, provider.Misconfigured, "mutual TLS"},
		{"damaged CA", func(c *haproxy.Config) { c.CA = []byte("x") }, provider.Unauthenticated, "ca.crt"},
		{"another's key", func(c *haproxy.Config) { c.Key = certs.Server.Key }, provider.Unauthenticated, "tls.key"},
		{"negative interval", func(c *haproxy.Config) { c.CheckInterval = -time.Second },
			provider.Misconfigured, "checkInterval"},
		{"unknown PROXY version", func(c *haproxy.Config) { c.SendProxy = "v3" }, provider.Misconfigured, "v1 or v2"},
		{"second command", options("check; disable server web/a"), provider.Misconfigured, `"check;"`},
		{"escape", options(`check\`), provider.Misconfigured, "serverOptions"},
		{"payload", options("check <<"), provider.Misconfigured, "serverOptions"},
		{"own id", options("id 7"), provider.Misconfigured, "lbreg decides"},
		{"too many words", options(strings.Repeat("check ", 25)), provider.Misconfigured, "24 words"},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := tlsConfig("lb.invalid:9999", certs)
			c.change(&config)
			_, err := haproxy.NewWatchers().New(config)
			expectFailure(t, err, c.code, c.advice)
		})
	}
}

func TestConnectionFailuresGiveTheFix(t *testing.T) {
	certs, foreign, plain := newCerts(t, "haproxy.invalid"), newCerts(t, "haproxy.invalid"), unused(t)
	proxy := haproxytest.New(t, haproxytest.Options{
		TLS:      &certs,
		Backends: []haproxytest.Backend{{Name: web}},
		Sections: fmt.Sprint("global\n  stats socket ipv4@", plain),
	})
	read := func(change func(*haproxy.Config)) error {
		config := tlsConfig(proxy.TLSAddress, certs)
		config.ServerName = "haproxy.invalid"
		change(&config)
		_, err := connect(t, config).Read(t.Context(), []string{web})
		return err
	}
	check.NoError(t, read(func(*haproxy.Config) {}))

	for _, c := range []struct {
		name   string
		change func(*haproxy.Config)
		code   provider.Code
		advice string
	}{
		{"wrong name", func(c *haproxy.Config) { c.ServerName = "" }, provider.Unauthenticated, "serverName"},
		{"wrong CA", func(c *haproxy.Config) { c.CA = foreign.CA }, provider.Unauthenticated, "ca.crt"},
		{"wrong client", func(c *haproxy.Config) { c.Cert, c.Key = foreign.Client.Cert, foreign.Client.Key },
			provider.Unauthenticated, "ca-file"},
		{"plain text", func(c *haproxy.Config) { c.Address = plain.String() }, provider.Misconfigured, "plain text"},
		{"closed port", func(c *haproxy.Config) { c.Address = unused(t).String() }, provider.Unavailable,
			"connection refused"},
		{"missing socket", func(c *haproxy.Config) { c.Address = proxy.Address + ".x" },
			provider.Unavailable, "no such file"},
	} {
		t.Run(c.name, func(t *testing.T) { expectFailure(t, read(c.change), c.code, c.advice) })
	}
}

func TestCancellingEndsACommandInFlight(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := fakeSocket(t, func(string) (string, bool) {
		cancel()
		<-t.Context().Done()
		return "", false
	})
	_, err := connect(t, haproxy.Config{Address: address}).Read(ctx, []string{web})
	expectFailure(t, err, provider.Unavailable, "canceled")
}

func TestMasterSocketIsNamedAsSuch(t *testing.T) {
	address := fakeSocket(t, func(string) (string, bool) { return "\nmaster> ", true })
	_, err := connect(t, haproxy.Config{Address: address}).Read(t.Context(), []string{web})
	expectFailure(t, err, provider.Misconfigured, "master socket")
}

func newCerts(t *testing.T, host string) pki.Bundle {
	t.Helper()
	certs, err := pki.New(host)
	check.NoError(t, err)
	return certs
}

func tlsConfig(address string, certs pki.Bundle) haproxy.Config {
	return haproxy.Config{Address: address, CA: certs.CA, Cert: certs.Client.Cert, Key: certs.Client.Key}
}

// fakeSocket serves the interactive mode, and returns its address. answer gets
// a line, and returns its replies with their prompts. If it returns false, the socket hangs up after those.
func fakeSocket(t *testing.T, answer func(line string) (replies string, more bool)) string {
	t.Helper()
	path := filepath.Join(shortTempDir(t), "fake.sock")
	listener, err := net.Listen("unix", path)
	check.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			for lines, more := bufio.NewScanner(conn), true; more && lines.Scan(); {
				var replies string
				replies, more = answer(lines.Text())
				_, _ = io.WriteString(conn, replies)
			}
			_ = conn.Close()
		}
	}()
	return "unix://" + path
}

// shortTempDir leaves room for a socket, whose path may have about 100 bytes.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "lbreg-") //nolint:usetesting // t.TempDir includes the test's name.
	check.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
