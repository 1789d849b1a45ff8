package main

import (
	"fmt"
	"net"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// haproxy measures backends without slots, which every reload empties.
func haproxy(b *bench) {
	nodePort := get(port.Reserve(port.Loopback))
	defer nodePort.Release()
	p := b.startLbreg()
	defer b.addLocalNodes(10, "small", nodePort.Port())()
	defer b.addLocalNodes(1000, "large", nodePort.Port())()
	small, large := b.newHAProxy(1, "small", nodePort.Port()), b.newHAProxy(1, "large", nodePort.Port())
	defer small.Stop()
	defer large.Stop()
	b.awaitServers(small, 10, 250*time.Millisecond)
	b.awaitServers(large, 1000, 250*time.Millisecond)
	b.awaitQuiet(p)

	for _, apiServer := range []string{"running", "stopped"} {
		if apiServer == "stopped" {
			b.StopAPIServer()
		}
		b.refill(p, small, 10, .2, apiServer)
		b.refill(p, large, 1000, 1, apiServer)
	}
}

// addLocalNodes creates nodes that pass HAProxy's health checks until stop is called.
func (b *bench) addLocalNodes(n int, pool string, port uint16) (stop func()) {
	var listeners []net.Listener
	for range n {
		b.nodes++
		address := fmt.Sprintf("127.1.%d.%d", b.nodes/250, b.nodes%250+1)
		listener := get(net.Listen("tcp", net.JoinHostPort(address, fmt.Sprint(port))))
		listeners = append(listeners, listener)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_ = conn.Close()
			}
		}()
		b.create(sandbox.Node(nodeName(b.nodes), address, sandbox.WithLabel("pool", pool)))
	}
	return func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
}

// newHAProxy starts an instance with n backends, and applies a registrar for each.
func (b *bench) newHAProxy(n int, pool string, port uint16) *haproxytest.HAProxy {
	var options haproxytest.Options
	for i := range n {
		options.Backends = append(options.Backends, haproxytest.Backend{Name: fmt.Sprint(setName, i)})
	}
	proxy := get(haproxytest.Start(b.ctx, options))
	for _, backend := range options.Backends {
		get(b.Kube.Registrars.Create(b.ctx, &v1alpha1.LBRegistrar{
			ObjectMeta: metav1.ObjectMeta{Name: pool + "-" + backend.Name},
			Spec: v1alpha1.LBRegistrarSpec{
				BackendSetName: v1alpha1.SetName(backend.Name), Port: int32(port),
				NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}},
				HAProxy: &v1alpha1.HAProxy{
					Instances: []v1alpha1.HAProxyInstance{{Name: "edge", Address: proxy.Address}},
				},
			},
		}, metav1.CreateOptions{}))
	}
	return proxy
}

// awaitServers waits until HAProxy counts n servers of its first backend as active.
func (b *bench) awaitServers(proxy *haproxytest.HAProxy, n int, interval time.Duration) {
	const activeColumn = 19
	b.await(fmt.Sprint(n, " servers"), interval, func() bool {
		_, row, _ := strings.Cut(get(proxy.Command(b.ctx, "show stat "+setName+"0 2 -1")), "\n")
		return strings.Split(row, ",")[activeColumn] == fmt.Sprint(n)
	})
}

// refill counts from before the new HAProxy is started, so the time includes its start.
func (b *bench) refill(p *process.Process, proxy *haproxytest.HAProxy, servers int, target float64, apiServer string) {
	var times []time.Duration
	for range 5 {
		started := time.Now()
		must(proxy.Reload(b.ctx))
		b.awaitServers(proxy, servers, 5*time.Millisecond)
		times = append(times, time.Since(started))
		b.awaitQuiet(p)
	}
	work := fmt.Sprintf("HAProxy reloads, until %d servers are back, API server %s: slowest of 5", servers, apiServer)
	row{work: work, unit: millis, lbreg: quantile(times, 1), target: target}.print()
}

// awaitQuiet lets the sync that follows a reload finish.
func (b *bench) awaitQuiet(p *process.Process) {
	last := -time.Second
	b.await("it to be quiet", time.Second, func() bool {
		before := last
		last = cpuTime(p)
		return last-before <= 50*time.Millisecond
	})
}
