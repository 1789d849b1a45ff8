//go:build !linux

package bus

import (
	"context"
	"net"
	"os"
	"path/filepath"
)

// socketPrefix names a socket in a folder of the user's own.
func socketPrefix() string {
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "lbreg", "nats-")
}

func listenLocal(ctx context.Context, name string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return nil, err
	}
	_ = os.Remove(name) // left by a crash: the caller holds the port that it is named after
	return new(net.ListenConfig).Listen(ctx, "unix", name)
}

// isOwnUser relies on the folder, which keeps other users out.
func isOwnUser(net.Conn) bool { return true }
