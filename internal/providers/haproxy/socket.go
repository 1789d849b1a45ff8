package haproxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/lbreg/lbreg/provider"
)

// socket is the way to an instance's Runtime API.
type socket struct {
	network, address string
	// credentials is equal in two sockets that may share a session.
	credentials [3]string
	dial        func(ctx context.Context, network, address string) (net.Conn, error)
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
			return &socket{
				network: "tcp", address: c.Address, dial: (&tls.Dialer{Config: config}).DialContext,
				credentials: [3]string{string(c.CA), string(c.Cert), c.ServerName},
			}, nil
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
		return nil, failure(provider.Misconfigured,
			"%s is a TCP address and needs mutual TLS; name a Secret with ca.crt, tls.crt and tls.key", c.Address)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(c.CA) {
		return nil, failure(provider.Unauthenticated, "ca.crt holds no PEM certificate")
	}
	// The error is left out, since it can quote the key's PEM.
	pair, err := tls.X509KeyPair(c.Cert, c.Key)
	if err != nil {
		return nil, failure(provider.Unauthenticated,
			"tls.crt and tls.key are not a PEM certificate and its unencrypted key")
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, ServerName: c.ServerName}, nil
}

// explain turns a failure to connect or talk into advice.
func (s *socket) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return failure(provider.Unavailable, "no answer from HAProxy at %s: %v", s.address, cmp.Or(ctx.Err(), err))
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure(provider.Unauthenticated,
			"the certificate of %s is not trusted (%v); check ca.crt and serverName", s.address, e.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return failure(provider.Misconfigured,
			"%s answers in plain text, so anyone who reaches it may control HAProxy; "+
				"a stats socket ignores ssl, so put a listen section with TLS in front of a unix socket", s.address)
	}
	// This is the only form in which crypto/tls reports the peer's alerts.
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return failure(provider.Unauthenticated, "%s turned down the connection (%v); "+
			"check that tls.crt is current and signed by the listener's ca-file", s.address, e.Err)
	}
	switch {
	case s.network == "unix" && errors.Is(err, fs.ErrPermission):
		return failure(provider.Misconfigured,
			"no permission to use %s; give lbreg's user access with the socket's mode, user or group", s.address)
	case errors.Is(err, errMasterSocket):
		return failure(provider.Misconfigured, "%s is HAProxy's master socket; use a stats socket", s.address)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, bufio.ErrTooLong):
		return failure(provider.Unavailable,
			"%s hung up without a whole reply; check that it leads to HAProxy's stats socket", s.address)
	}
	return failure(provider.Unavailable, "cannot reach HAProxy: %v", err)
}
