package haproxy_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestNewServerGetsNoTrafficUntilItsChecksPass(t *testing.T) {
	f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked})
	old, fresh := newNode(t), newNode(t)
	f.add(old.Backend)

	fresh.sick.Store(true)
	f.add(fresh.Backend)
	f.expectTraffic(old)
	f.awaitHealth(fresh.Name, provider.Unhealthy)

	fresh.sick.Store(false)
	f.awaitHealth(fresh.Name, provider.Healthy)
	f.expectTraffic(old, fresh)
}

func TestServersLostInAReloadServeAsSoonAsTheyAreBack(t *testing.T) {
	f := newFixture(t, haproxy.Config{CheckInterval: neverChecked})
	a, b := newNode(t), newNode(t)
	f.add(a.Backend, b.Backend)
	check.NoError(t, f.proxy.Reload(t.Context()))
	if left := f.backends(); len(left) != 0 {
		t.Fatalf("after a reload: %+v", left)
	}

	f.add(a.Backend, b.Backend)
	f.expectTraffic(a, b)
}

func TestDrainSparesConnectionsAndRemoveCutsThem(t *testing.T) {
	f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked})
	leaving, staying := newNode(t), newNode(t)
	f.add(leaving.Backend)
	hung := make(chan error, 1)
	go func() {
		_, err := f.get("/hang")
		hung <- err
	}()
	hasOneConnection := func() error {
		if n := *f.backend(leaving.Name).Connections; n != 1 {
			return fmt.Errorf("%d connections", n)
		}
		return nil
	}
	check.Eventually(t, "the request to arrive", hasOneConnection)
	f.add(staying.Backend)
	f.awaitHealth(staying.Name, provider.Healthy)

	leaving.Drain = true
	f.update(leaving.Backend)
	f.expectTraffic(staying)
	check.NoError(t, hasOneConnection())

	f.remove(leaving.Backend)
	f.expectStatuses("UP")
	check.Eventually(t, "the request to be cut", func() error {
		if len(hung) == 0 {
			return errors.New("still open")
		}
		return nil
	})
}

func TestReplacingServersUnderLoadFailsNoRequest(t *testing.T) {
	f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked})
	current := newNode(t)
	f.add(current.Backend)

	var clients sync.WaitGroup
	var stop atomic.Bool
	defer clients.Wait()
	defer stop.Store(true)
	for range 2 {
		clients.Go(func() {
			for !stop.Load() {
				if _, err := f.get("/"); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 3 {
		next := newNode(t)
		f.add(next.Backend)
		f.awaitHealth(next.Name, provider.Healthy)
		current.Drain = true
		f.update(current.Backend)
		check.Eventually(t, "the drain", func() error {
			if n := *f.backend(current.Name).Connections; n > 0 {
				return fmt.Errorf("%d connections", n)
			}
			return nil
		})
		f.remove(current.Backend)
		current = next
	}
	f.expectTraffic(current)
}

func TestMaintenanceSetByAPersonIsNeverLifted(t *testing.T) {
	// Never checked, the server differs least from one that is half added.
	f := newFixture(t, haproxy.Config{CheckInterval: neverChecked})
	n := newNode(t)
	f.add(n.Backend)
	f.operate("set server web/%s state maint", n.Name)

	for _, drain := range []bool{true, false} {
		n.Weight, n.Drain = n.Weight+1, drain
		f.update(n.Backend)
		f.add(n.Backend)
		f.expectStatuses("MAINT")
		if b := f.backend(n.Name); !b.Standby || b.Incomplete || b.Weight != n.Weight {
			t.Errorf("got %+v, want a standby of weight %d", b, n.Weight)
		}
	}
	f.remove(n.Backend)
	f.expectStatuses()
}

func TestChecksDisabledByAPersonStayOff(t *testing.T) {
	f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked})
	n := newNode(t)
	f.add(n.Backend)
	f.awaitHealth(n.Name, provider.Healthy)
	f.operate("disable health web/%s", n.Name)

	f.update(n.Backend)
	if b := f.backend(n.Name); b.Incomplete || b.Health != provider.Unchecked {
		t.Errorf("got %+v, want it complete and unchecked", b)
	}
}

func TestTrackedServerIsRefusedUntouchedAndBlocksNoOther(t *testing.T) {
	static, ours := newNode(t), newNode(t)
	f := newFixture(t, haproxy.Config{},
		fmt.Sprintf("server leader 127.0.0.1:%d check", static.Port),
		fmt.Sprintf("server follower 127.0.0.1:%d track leader", static.Port))
	f.add(ours.Backend)

	err := f.write(provider.Write{Remove: []provider.Backend{{Name: "leader"}, ours.Backend}})
	expectFailure(t, err, provider.Refused, "configuration file")
	f.expectStatuses("UP", "UP")
}

func TestReaddressedServerIsNotTakenForOurs(t *testing.T) {
	f := newFixture(t, haproxy.Config{CheckInterval: neverChecked})
	n := newNode(t)
	f.add(n.Backend)
	f.operate("set server web/%s addr 127.0.0.2", n.Name)
	expectFailure(t, f.write(provider.Write{Add: []provider.Backend{n.Backend}}), provider.Refused, "restore its address")
}

func TestFailedAddRemovesNothing(t *testing.T) {
	f := newFixture(t, haproxy.Config{}, "balance static-rr", fmt.Sprint("server static ", unused(t)))
	err := f.write(provider.Write{Add: []provider.Backend{backendAt(unused(t))}, Remove: f.backends()})
	expectFailure(t, err, provider.Misconfigured, "balance roundrobin")

	err = f.write(provider.Write{Update: []provider.Backend{{Name: "static", Weight: 5}}})
	expectFailure(t, err, provider.Misconfigured, "balance roundrobin")
	f.expectStatuses("no check")
}

func TestSocketBelowAdminLevelOnlyReads(t *testing.T) {
	socket := filepath.Join(shortTempDir(t), "operator.sock")
	proxy := haproxytest.New(t, haproxytest.Options{
		Backends: []haproxytest.Backend{{Name: web, Lines: []string{fmt.Sprint("server static ", unused(t))}}},
		Sections: "global\n  stats socket " + socket,
	})
	f := &fixture{T: t, proxy: proxy, balancer: connect(t, haproxy.Config{Address: "unix://" + socket})}
	for _, w := range []provider.Write{
		{Add: []provider.Backend{backendAt(unused(t))}},
		{Update: []provider.Backend{{Name: "static", Weight: 1, Drain: true}}},
		{Remove: f.backends()},
	} {
		expectFailure(t, f.write(w), provider.Misconfigured, "level admin")
	}
}

func TestBadValueStopsTheWholeWrite(t *testing.T) {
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

func TestChecksSpeakTheProxyProtocol(t *testing.T) {
	for version, signature := range map[string]string{"v1": "PROXY ", "v2": "\r\n\r\n\x00\r\nQUIT\n"} {
		t.Run(version, func(t *testing.T) {
			f, address := newFixture(t, haproxy.Config{CheckInterval: oftenChecked, SendProxy: version}), unused(t)
			listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
			check.NoError(t, err)
			defer listener.Close()
			check.NoError(t, listener.SetDeadline(time.Now().Add(time.Minute)))
			f.add(backendAt(address))

			conn, err := listener.Accept()
			check.NoError(t, err)
			defer conn.Close()
			got, err := io.ReadAll(io.LimitReader(conn, int64(len(signature))))
			if err != nil || string(got) != signature {
				t.Errorf("the check began with %q (%v), want %q", got, err, signature)
			}
		})
	}
}
