package port_test

import (
	"net"
	"net/netip"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/port"
)

func TestReserveSkipsReservedAndBusyPorts(t *testing.T) {
	reserve := func() *port.Reservation {
		r, err := port.Reserve(port.Loopback)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(r.Release)
		return r
	}
	reserved, busy := reserve(), reserve()
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(busy.AddrPort))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	busy.Release()

	if next := reserve(); next.AddrPort == reserved.AddrPort || next.AddrPort == busy.AddrPort {
		t.Errorf("got %s, while %s is reserved and %s is busy", next, reserved, busy)
	}
}

func TestAPortIsReservedOnEveryAddress(t *testing.T) {
	var ports []uint16
	for _, ip := range []netip.Addr{port.Loopback, netip.MustParseAddr("127.0.0.2")} {
		r, err := port.Reserve(ip)
		if err != nil {
			t.Fatal(err)
		}
		defer r.Release()
		ports = append(ports, r.Port())
	}
	if ports[0] == ports[1] {
		t.Errorf("the port %d was handed out twice", ports[0])
	}
}
