// Package port hands out TCP ports for child processes to listen on.
package port

import (
	"fmt"
	"net"
	"net/netip"
)

// The range lies below NodePorts and the kernel's ephemeral ports, so nothing
// takes a port by chance while its server is starting or stopped.
const first, last = 20000, 29999

// Loopback is where servers listen unless told otherwise.
var Loopback = netip.MustParseAddr("127.0.0.1")

// Reservation is an address whose port no other call of [Reserve], in any process,
// returns until it is released.
type Reservation struct {
	netip.AddrPort
	claim *net.UDPConn
}

// Reserve finds a free TCP port on ip. It claims the port by binding the UDP
// port of the same number: a lock that the kernel frees if the process dies.
// The claim covers every address, since some servers listen on all of them.
func Reserve(ip netip.Addr) (*Reservation, error) {
	var err error
	for port := uint16(first); port <= last; port++ {
		r := &Reservation{AddrPort: netip.AddrPortFrom(ip, port)}
		if r.claim, err = net.ListenUDP("udp", &net.UDPAddr{Port: int(port)}); err != nil {
			continue
		}
		if err = probe(r.AddrPort); err == nil {
			return r, nil
		}
		r.Release()
	}
	return nil, fmt.Errorf("no free port on %s: %w", ip, err)
}

// Release lets others have the port.
func (r *Reservation) Release() {
	_ = r.claim.Close()
}

func probe(addr netip.AddrPort) error {
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return err
	}
	return l.Close()
}
