package bus

import (
	"context"
	"net"
	"os"
	"syscall"
)

// socketPrefix names an abstract socket. It needs no file, and the containers of a pod share it.
func socketPrefix() string { return "@lbreg-nats-" }

func listenLocal(ctx context.Context, name string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "unix", name)
}

// isOwnUser asks the kernel who the peer is, because anyone may connect to an abstract socket.
// Root is admitted, since it can read the data folder anyway.
func isOwnUser(conn net.Conn) (own bool) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		own = err == nil && (int(peer.Uid) == os.Geteuid() || peer.Uid == 0)
	})
	return own
}
