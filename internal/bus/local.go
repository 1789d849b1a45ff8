package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// AdminUser is the user of the embedded server that may do everything.
const AdminUser = "admin"

// Passwords are those of the embedded server's users.
//
// The server gives them to processes of its own user through a Unix socket that is named after its
// address. Clients therefore need not know the data folder, and the folder may be full or deleted.
type Passwords struct {
	Admin  string `json:"admin"`
	Reader string `json:"reader"`
}

// Share answers [LocalPasswords] for the server at address, until the result is closed.
func (p Passwords) Share(ctx context.Context, address netip.AddrPort) (io.Closer, error) {
	listener, err := listenLocal(ctx, socketName(address))
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if isOwnUser(conn) {
				_ = json.NewEncoder(conn).Encode(p) // it fits in the socket's buffer, so it cannot block
			}
			_ = conn.Close()
		}
	}()
	return listener, nil
}

// LocalPasswords asks the embedded server that listens on address. It must be an address of this machine.
func LocalPasswords(ctx context.Context, address netip.AddrPort) (p Passwords, err error) {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "unix", socketName(address))
	if err != nil {
		wildcard := netip.AddrPortFrom(netip.IPv4Unspecified(), address.Port())
		conn, err = dialer.DialContext(ctx, "unix", socketName(wildcard))
	}
	if err != nil {
		return p, fmt.Errorf("no lbreg has an embedded NATS server on %s here: %w", address, err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	if err := json.NewDecoder(io.LimitReader(conn, 1024)).Decode(&p); err != nil {
		return p, fmt.Errorf("the lbreg on %s runs as another user: run this command as that user (%w)", address, err)
	}
	return p, nil
}

func socketName(address netip.AddrPort) string {
	host := address.Addr().Unmap()
	if !host.IsValid() || host.IsUnspecified() {
		host = netip.IPv4Unspecified()
	}
	return socketPrefix() + netip.AddrPortFrom(host, address.Port()).String()
}

// LocalCredentials is the last option of a client. If the client has no credentials, it logs in
// to an embedded server on this machine as [AdminUser]. It asks at each connection, so the server
// may start later or change its passwords.
func LocalCredentials(o *nats.Options) error {
	if o.User != "" || o.UserJWT != nil || o.CustomDialer != nil {
		return nil
	}
	dialer := &localDialer{Dialer: net.Dialer{Timeout: o.Timeout}}
	o.CustomDialer, o.UserInfo = dialer, dialer.credentials
	return nil
}

// localDialer remembers the address that answered. A name such as localhost has several,
// and a password must go only to the one that it is for.
type localDialer struct {
	net.Dialer
	// local is nil if the last connection went to another machine.
	local atomic.Pointer[netip.AddrPort]
}

func (d *localDialer) Dial(network, address string) (net.Conn, error) {
	d.local.Store(nil)
	conn, err := d.DialContext(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	from, to := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	if to.Addr().IsLoopback() || to.Addr() == from.Addr() {
		d.local.Store(&to)
	}
	return conn, nil
}

func (d *localDialer) credentials() (user, password string) {
	if address := d.local.Load(); address != nil {
		if passwords, err := LocalPasswords(context.Background(), *address); err == nil {
			return AdminUser, passwords.Admin
		}
	}
	return "", ""
}
