// Package traffic sends real requests through a real HAProxy to servers that
// stand for nodes, while lbreg moves those nodes in and out.
package traffic

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// longRequest is how long a server takes over /long.
const longRequest = 1500 * time.Millisecond

// serve starts what a node would run. It answers with its name.
func serve(name string, address netip.AddrPort) (*http.Server, error) {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/long" {
				select {
				case <-time.After(longRequest):
				case <-r.Context().Done():
					return
				}
			}
			_, _ = io.WriteString(w, name)
		})}
	go func() { _ = server.Serve(listener) }() // it ends when the server is closed
	return server, nil
}
