package haproxy

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// freePort marks a free slot. Maintenance alone would not do, since an operator
// may put a node's slot into it. The state file keeps both.
const freePort = 1

const slotLine = "server-template lbreg 64 unused.invalid:1 check disabled init-addr last,127.0.0.9"

// markFreeSlots also recognises a template's own placeholder, whatever its port:
// lbreg never gives two slots one address.
func markFreeSlots(servers []*server) {
	holders := map[netip.AddrPort]int{}
	for _, s := range servers {
		if s.kind == slot {
			holders[s.address]++
		}
	}
	for _, s := range servers {
		s.free = s.kind == slot && (!s.hasAddress() || s.address.Port() <= freePort || holders[s.address] > 1)
	}
}

// fillable is false for a slot that started without an address. HAProxy 2.6 gives it none later.
func (s *server) fillable() bool { return s.free && s.address.Addr().IsValid() }

// hashOf is the same in every process, so that instances agree on slots and ids.
func hashOf(address netip.AddrPort) int {
	sum := sha256.Sum256([]byte(address.String()))
	return int(binary.BigEndian.Uint32(sum[:]) >> 1)
}

// chooseSlot returns the free slot that the address last had, or else the first
// from where its hash points. It returns nil if none is free.
func chooseSlot(slots []*server, address netip.AddrPort) *server {
	wasItsOwn := func(s *server) bool { return s.fillable() && s.address.Addr() == address.Addr() }
	first := hashOf(address) % len(slots)
	for _, suits := range []func(*server) bool{wasItsOwn, (*server).fillable} {
		for i := range slots {
			if s := slots[(first+i)%len(slots)]; suits(s) {
				return s
			}
		}
	}
	return nil
}

func (b *backend) slots() []*server {
	return filter(b.servers, func(s *server) bool { return s.kind == slot })
}

// adviceOnSlots names the line that limits the backend.
func (b *backend) adviceOnSlots() string {
	slots := b.slots()
	prefix := strings.TrimRight(slots[0].name, "0123456789")
	return fmt.Sprintf("raise the number in the line \"server-template %s %d\" of backend %s, and reload HAProxy",
		prefix, len(slots), b.name)
}
