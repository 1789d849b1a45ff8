package haproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lbreg/lbreg/provider"
)

const (
	commandTimeout = 5 * time.Second
	// Statistics take about 400 bytes per server.
	maxReply = 32 << 20
)

// socket carries commands to the Runtime API.
type socket struct {
	network, address string
	dial             func(ctx context.Context, network, address string) (net.Conn, error)
}

func newSocket(c Config) (*socket, error) {
	if !strings.ContainsFunc(c.Address, unicode.IsControl) {
		if file, ok := strings.CutPrefix(c.Address, "unix://"); ok && path.IsAbs(file) {
			return &socket{network: "unix", address: file, dial: new(net.Dialer).DialContext}, nil
		}
		if isHostPort(c.Address) {
			config, err := tlsConfig(c)
			if err != nil {
				return nil, err
			}
			return &socket{network: "tcp", address: c.Address, dial: (&tls.Dialer{Config: config}).DialContext}, nil
		}
	}
	return nil, failure(provider.Misconfigured, "address %q is neither unix:///path nor host:port", c.Address)
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

func tlsConfig(c Config) (*tls.Config, error) {
	if len(c.CA) == 0 || len(c.Cert) == 0 || len(c.Key) == 0 {
		return nil, failure(provider.Misconfigured, "%s is a TCP address and needs mutual TLS; name a Secret with ca.crt, tls.crt and tls.key", c.Address)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(c.CA) {
		return nil, failure(provider.Unauthenticated, "ca.crt holds no PEM certificate")
	}
	// The error is left out, since it can quote the key's PEM.
	pair, err := tls.X509KeyPair(c.Cert, c.Key)
	if err != nil {
		return nil, failure(provider.Unauthenticated, "tls.crt and tls.key are not a PEM certificate and its unencrypted key")
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, ServerName: c.ServerName}, nil
}

// ask sends one command and returns the whole reply. Each command has its own
// connection, because replies have no framing by which to split them.
func (s *socket) ask(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	reply, err := s.exchange(ctx, command)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", failure(provider.Unavailable, "no answer from HAProxy at %s: %v", s.address, ctx.Err())
	case err != nil:
		return "", s.explain(err)
	// Even a silent success is a newline.
	case len(reply) == maxReply || !strings.HasSuffix(reply, "\n"):
		return "", failure(provider.Unavailable, "%s hung up without a whole reply; check that it leads to HAProxy's stats socket", s.address)
	}
	return reply, nil
}

func (s *socket) exchange(ctx context.Context, command string) (string, error) {
	conn, err := s.dial(ctx, s.network, s.address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	// Read even if the write fails: TLS 1.3 turns a client down after the
	// handshake, and only the read says why.
	_, writeErr := io.WriteString(conn, command+"\n")
	reply, readErr := io.ReadAll(io.LimitReader(conn, maxReply))
	return string(reply), cmp.Or(readErr, writeErr)
}

// explain turns a failure to connect or talk into advice.
func (s *socket) explain(err error) error {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure(provider.Unauthenticated, "the certificate of %s is not trusted (%v); check ca.crt and serverName", s.address, e.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return failure(provider.Misconfigured, "%s answers in plain text, so anyone who reaches it may control HAProxy; "+
			"a stats socket ignores ssl, so put a listen section with TLS in front of a unix socket", s.address)
	}
	// This is the only form in which crypto/tls reports the peer's alerts.
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return failure(provider.Unauthenticated, "%s turned down the connection (%v); check that tls.crt is current and signed by the listener's ca-file", s.address, e.Err)
	}
	if s.network == "unix" && errors.Is(err, fs.ErrPermission) {
		return failure(provider.Misconfigured, "no permission to use %s; give lbreg's user access with the socket's mode, user or group", s.address)
	}
	return failure(provider.Unavailable, "cannot reach HAProxy: %v", err)
}
