package haproxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lbreg/lbreg/provider"
)

// node is an HTTP server that answers with its address, and the backend that leads to it.
type node struct {
	provider.Backend
	sick atomic.Bool
}

func (n *node) String() string { return netip.AddrPortFrom(n.Address, n.Port).String() }

// line declares the node in HAProxy's file.
func (n *node) line(name, options string) string {
	n.Name = name
	return fmt.Sprintf("server %s %s %s", name, n, options)
}

func newNode(t *testing.T) *node { return startNode(t, (*httptest.Server).Start) }

func newNodes(t *testing.T, count int) []*node {
	nodes := make([]*node, count)
	for i := range nodes {
		nodes[i] = newNode(t)
	}
	return nodes
}

func newTLSNode(t *testing.T) *node { return startNode(t, (*httptest.Server).StartTLS) }

// newProxiedNode takes only connections that begin with version 2 of the PROXY protocol.
func newProxiedNode(t *testing.T) *node {
	return startNode(t, func(s *httptest.Server) {
		s.Listener = proxiedListener{s.Listener}
		s.Start()
	})
}

func startNode(t *testing.T, start func(*httptest.Server)) *node {
	n := &node{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/hang":
			<-r.Context().Done()
		case n.sick.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, r.Context().Value(http.LocalAddrContextKey))
		}
	}))
	n.Backend = backendAt(netip.MustParseAddrPort(server.Listener.Addr().String()))
	start(server)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return n
}

func backendAt(address netip.AddrPort) provider.Backend {
	return provider.Backend{Address: address.Addr(), Port: address.Port(), Weight: 1}
}

func backendsOf(nodes []*node) []provider.Backend {
	backends := make([]provider.Backend, len(nodes))
	for i, n := range nodes {
		backends[i] = n.Backend
	}
	return backends
}

type proxiedListener struct{ net.Listener }

func (l proxiedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	return &proxiedConn{Conn: conn, reader: reader, header: sync.OnceValue(func() error {
		const signature, fixedSize = "\r\n\r\n\x00\r\nQUIT\n", 16
		header, err := reader.Peek(fixedSize)
		if err != nil || string(header[:len(signature)]) != signature {
			return io.EOF
		}
		_, err = reader.Discard(fixedSize + int(header[14])<<8 + int(header[15]))
		return err
	})}, nil
}

type proxiedConn struct {
	net.Conn
	reader *bufio.Reader
	header func() error
}

func (c *proxiedConn) Read(p []byte) (int, error) {
	if err := c.header(); err != nil {
		return 0, err
	}
	return c.reader.Read(p)
}
