package haproxytest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/test/sandbox/port"
)

const (
	configFile = "haproxy.cfg"
	socketFile = "admin.sock"
	stateFile  = "servers.state"
)

// Slots returns the line that gives a backend n slots, with any further options.
func Slots(n int, options string) string {
	return fmt.Sprintf("server-template lbreg %d unused.invalid:1 check disabled init-addr last,127.0.0.9 %s",
		n, options)
}

// With no retries and no redispatch, a request sent to a dead server fails
// where a test can see it. Without idle-close-on-response, a reload closes
// keep-alive connections on which a request may be on its way.
const preamble = `global
  stats socket %s mode 600 level admin expose-fd listeners
  maxconn 400
  server-state-file servers.state

defaults
  mode http
  balance roundrobin
  retries 0
  no option redispatch
  option idle-close-on-response
  timeout connect 5s
  timeout client 1m
  timeout server 1m
  load-server-state-from-file global
`

const backendSections = `
frontend %[1]s-in
  bind %[2]s
  default_backend %[1]s

backend %[1]s
  %[3]s
`

const tlsSection = `
listen runtime-api
  mode tcp
  bind %s ssl crt server.pem ca-file ca.crt verify required
  server admin unix@%s
`

// Configure writes the configuration file, which takes effect at the next reload.
func (h *HAProxy) Configure(opts Options) (err error) {
	config := fmt.Appendf(nil, preamble, h.path(socketFile))
	for _, b := range opts.Backends {
		if h.frontends[b.Name] == "" {
			if h.frontends[b.Name], err = h.reserve(); err != nil {
				return err
			}
		}
		config = fmt.Appendf(config, backendSections, b.Name, h.frontends[b.Name], strings.Join(b.Lines, "\n  "))
	}
	if certs := opts.TLS; certs != nil {
		if h.TLSAddress == "" {
			h.TLSAddress, err = h.reserve()
		}
		err = errors.Join(err, h.write("ca.crt", certs.CA),
			h.write("server.pem", slices.Concat(certs.Server.Cert, certs.Server.Key)))
		if err != nil {
			return err
		}
		config = fmt.Appendf(config, tlsSection, h.TLSAddress, h.path(socketFile))
	}
	return h.write(configFile, fmt.Appendln(config, opts.Sections))
}

func (h *HAProxy) reserve() (string, error) {
	r, err := port.Reserve(port.Loopback)
	if err != nil {
		return "", err
	}
	h.ports = append(h.ports, r)
	return r.String(), nil
}

func (h *HAProxy) write(name string, content []byte) error {
	return os.WriteFile(h.path(name), content, 0o600)
}
