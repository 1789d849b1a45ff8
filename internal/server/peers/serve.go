package peers

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/lbreg/lbreg/internal/backoff"
)

// handshakeTime bounds what an unauthenticated connection costs.
const handshakeTime = 10 * time.Second

// serve joins each connection that has the replicas' certificate to the NATS server, until ctx ends.
func (r *Replica) serve(ctx context.Context, listener net.Listener, running *sync.WaitGroup) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			backoff.Pause(ctx, copyInterval)
			continue
		}
		running.Go(func() { r.join(ctx, conn) })
	}
}

func (r *Replica) join(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c, err := r.awaitCredentials(ctx)
	if err != nil {
		return
	}
	peer := tls.Server(conn, c.server)
	greeting, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	if peer.HandshakeContext(greeting) != nil {
		return
	}
	server, err := r.Server.InProcessConn()
	if err != nil {
		return
	}
	r.readers.Add(1)
	defer r.readers.Add(-1)
	var both sync.WaitGroup
	both.Go(func() { _, _ = io.Copy(server, peer); _ = server.Close() })
	both.Go(func() { _, _ = io.Copy(peer, server); _ = conn.Close(); _ = server.Close() })
	both.Wait()
}
