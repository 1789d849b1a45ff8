package haproxy_test

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// withAndWithoutSlots runs a test on both ways of adding a server.
func withAndWithoutSlots(t *testing.T, test func(*fixture), lines ...string) {
	t.Parallel()
	for name, slots := range map[string]string{"dynamic": "", "slots": haproxytest.Slots(4, "inter 200ms")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, haproxy.Config{CheckInterval: oftenChecked}, append([]string{slots}, lines...)...))
		})
	}
}

// underLoad fails the test if any request fails while work runs.
func (f *fixture) underLoad(work func()) {
	var clients sync.WaitGroup
	var stop atomic.Bool
	defer clients.Wait()
	defer stop.Store(true)
	for range 2 {
		clients.Go(func() {
			for done := false; !done; done = stop.Load() {
				if _, err := f.get("/"); err != nil {
					f.Error(err)
					return
				}
			}
		})
	}
	work()
}

func (f *fixture) awaitConnections(n *node, want int) {
	f.Helper()
	check.Eventually(f, fmt.Sprint(want, " connections"), func() error {
		if got := *f.at(n).Connections; got != want {
			return fmt.Errorf("got %d", got)
		}
		return nil
	})
}

func TestNewServerGetsNoTrafficUntilItsChecksPass(t *testing.T) {
	withAndWithoutSlots(t, func(f *fixture) {
		old, fresh := newNode(f.T), newNode(f.T)
		f.join(old)

		fresh.sick.Store(true)
		f.join(fresh)
		f.expectTraffic(old)
		f.awaitHealth(provider.Unhealthy, fresh)

		fresh.sick.Store(false)
		f.awaitHealth(provider.Healthy, fresh)
		f.expectTraffic(old, fresh)
	})
}

func TestServersStartWithTheirLastKnownHealth(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 4)
	n[0].Health, n[1].Health = provider.Healthy, provider.Unhealthy
	f := newFixture(t, haproxy.Config{CheckInterval: neverChecked})
	f.join(n[0], n[1], n[2])
	f.expectTraffic(n[0])

	n[3].Health = provider.Healthy
	f.join(n[3])
	f.expectTraffic(n[0], n[3])
}

func TestFirstServersServeAtOnceThoughABackupDoes(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 3)
	f := newFixture(t, haproxy.Config{CheckInterval: neverChecked}, n[0].line("sorry", "backup"))
	f.join(n[1], n[2])
	f.expectTraffic(n[1], n[2])
}

func TestDrainSparesConnectionsAndRemoveCutsThem(t *testing.T) {
	withAndWithoutSlots(t, func(f *fixture) {
		leaving, staying := newNode(f.T), newNode(f.T)
		f.join(leaving)
		hung := make(chan error, 1)
		go func() {
			_, err := f.get("/hang")
			hung <- err
		}()
		f.awaitConnections(leaving, 1)
		f.join(staying)
		f.awaitHealth(provider.Healthy, staying)

		leaving.Drain = true
		f.update(leaving.Backend)
		f.expectTraffic(staying)
		f.awaitConnections(leaving, 1)

		f.remove(leaving.Backend)
		check.Eventually(f, "the request to be cut", func() error {
			if len(hung) == 0 {
				return errors.New("still open")
			}
			return nil
		})
	})
}

// Each server that leaves has idle connections, which must neither block its
// removal nor carry the requests of the next node in its slot.
func TestReplacingServersUnderLoadFailsNoRequest(t *testing.T) {
	withAndWithoutSlots(t, func(f *fixture) {
		current := newNode(f.T)
		f.join(current)
		f.underLoad(func() {
			for _, next := range newNodes(f.T, 2) {
				f.join(next)
				f.awaitHealth(provider.Healthy, next)
				current.Drain = true
				f.update(current.Backend)
				f.awaitConnections(current, 0)
				f.remove(current.Backend)
				current = next
			}
		})
		f.expectTraffic(current)
	}, "http-reuse always")
}

func TestOfflineStopsStickyClients(t *testing.T) {
	withAndWithoutSlots(t, func(f *fixture) {
		parked, other := newNode(f.T), newNode(f.T)
		f.join(parked)
		f.expectTraffic(parked)
		f.join(other)
		f.awaitHealth(provider.Healthy, other)

		parked.Drain = true
		f.update(parked.Backend)
		f.expectTraffic(parked)
		parked.SetOffline = new(true)
		f.update(parked.Backend)
		f.expectTraffic(other)
		if b := f.at(parked); !b.Offline {
			f.Errorf("got %+v, want it offline", b)
		}

		// It may have been switched off meanwhile, so it waits for its checks.
		parked.sick.Store(true)
		parked.SetOffline = new(false)
		for _, parked.Drain = range []bool{true, false} {
			f.update(parked.Backend)
			if b := f.at(parked); b.Offline || b.Drain != parked.Drain || b.Health == provider.Healthy {
				f.Errorf("got %+v, want it online and not healthy, with drain %t", b, parked.Drain)
			}
		}
	}, "stick-table type ip size 10", "stick on src")
}

func TestOperatorsMaintenanceIsNeverLifted(t *testing.T) {
	withAndWithoutSlots(t, func(f *fixture) {
		n := newNode(f.T)
		f.join(n)
		f.operate("set server web/%s state maint", n.Name)

		for _, drain := range []bool{true, false} {
			n.Weight, n.Drain = n.Weight+1, drain
			f.update(n.Backend)
			f.add(n.Backend)
			if b := f.at(n); !b.Standby || !b.Offline || b.Incomplete || b.Weight != n.Weight {
				f.Errorf("got %+v, want it offline with weight %d", b, n.Weight)
			}
		}
		f.remove(n.Backend)
		if left := f.set().Backends; len(left) > 0 {
			f.Errorf("got %+v after the removal", left)
		}
	})
}

func TestChecksDisabledByAnOperatorStayOff(t *testing.T) {
	withAndWithoutSlots(t, func(f *fixture) {
		n := newNode(f.T)
		f.join(n)
		f.awaitHealth(provider.Healthy, n)
		f.operate("disable health web/%s", n.Name)

		f.update(n.Backend)
		if b := f.at(n); b.Incomplete || b.Health != provider.Unchecked {
			f.Errorf("got %+v, want it complete and unchecked", b)
		}
	})
}

func TestFileServerLeavesAndReturnsWithItsOptions(t *testing.T) {
	t.Parallel()
	leaving, staying := newProxiedNode(t), newProxiedNode(t)
	f := newFixture(t, haproxy.Config{}, "balance static-rr", "default-server send-proxy-v2 weight 30",
		leaving.line("a", "check inter 200ms"), staying.line("b", ""))

	f.remove(leaving.Backend)
	f.saveState()
	f.reload()
	f.expectTraffic(staying)
	want := provider.Backend{Name: "a", Address: leaving.Address, Port: leaving.Port, Weight: 30}
	if set := f.set(); len(set.Backends) != 1 || len(set.Declared) != 1 || set.Declared[0] != want {
		t.Errorf("got backends %+v and declared %+v", set.Backends, set.Declared)
	}

	f.add(want)
	f.awaitHealth(provider.Healthy, leaving)
	f.expectTraffic(leaving, staying)
	f.expectStatuses("UP", "no check")
}

func TestServersAtOneAddressLeaveTogether(t *testing.T) {
	t.Parallel()
	twice, other := newNode(t), newNode(t)
	f := newFixture(t, haproxy.Config{}, twice.line("a", ""), twice.line("b", ""), other.line("c", ""))
	if got := f.set().Backends; len(got) != 2 {
		t.Errorf("got %+v, want one backend for each address", got)
	}
	twice.Drain = true
	f.update(twice.Backend)
	f.expectTraffic(other)
	f.remove(twice.Backend)
	f.expectStatuses("MAINT", "MAINT", "no check")
}

func TestRefusedChangeBlocksNoOtherAndRemovesNothing(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 4)
	f := newFixture(t, haproxy.Config{}, "balance static-rr", n[0].line("a", ""), n[1].line("b", ""),
		n[2].line("c", ""))
	n[0].Weight, n[1].Drain = 5, true
	err := f.write(provider.Write{Add: backendsOf(n[3:]), Update: backendsOf(n[:2]), Remove: backendsOf(n[2:3])})
	expectFailure(t, err, provider.Refused, "balance roundrobin")
	f.expectTraffic(n[0], n[2])
}

func TestBadValueStopsTheWholeWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, haproxy.Config{}, fmt.Sprint("server static ", unused(t)))
	good := backendAt(unused(t))
	add := func(address netip.Addr, port uint16, weight int) provider.Write {
		return provider.Write{Add: []provider.Backend{{Address: address, Port: port, Weight: weight}}}
	}
	for name, w := range map[string]provider.Write{
		"no address":          add(netip.Addr{}, good.Port, 1),
		"unspecified address": add(netip.IPv4Unspecified(), good.Port, 1),
		"mapped address":      add(netip.MustParseAddr("::ffff:127.0.0.1"), good.Port, 1),
		"command in a zone":   add(netip.IPv6Loopback().WithZone("x\ndisable server web/static"), good.Port, 1),
		"no port":             add(good.Address, 0, 1),
		"negative weight":     add(good.Address, good.Port, -1),
		"excessive weight":    {Update: []provider.Backend{{Name: "static", Weight: 257}}},
		"command in a name":   {Update: []provider.Backend{{Name: "x;disable server web/static"}}},
		"id as a name":        {Remove: []provider.Backend{{Name: "#1"}}},
		"no name":             {Remove: []provider.Backend{{}}},
	} {
		t.Run(name, func(t *testing.T) {
			w.Add = append([]provider.Backend{good}, w.Add...)
			expectFailure(t, f.write(w), provider.Refused, "")
		})
	}
	f.expectStatuses("no check")
}
