package main

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// instances measures one registrar with 8 HAProxy instances of 500 servers each.
func instances(b *bench) {
	const instanceCount, nodes, deletions = 8, 500, 5
	nodePort := get(port.Reserve(port.Loopback))
	defer nodePort.Release()
	for i := range nodes {
		address := netip.AddrFrom4([4]byte{127, 1, byte(i / 250), byte(i%250 + 1)})
		// Health checks only connect, so the kernel's backlog answers them.
		listener := get(net.Listen("tcp", netip.AddrPortFrom(address, nodePort.Port()).String()))
		defer listener.Close()
		node := b.newNode("edge")
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.String()}}
		b.create(node)
	}
	spec := &v1alpha1.HAProxy{CheckInterval: &metav1.Duration{Duration: 10 * time.Second}}
	var proxies []*haproxytest.HAProxy
	for i := range instanceCount {
		h := get(haproxytest.Start(b.ctx, haproxytest.Options{Backends: []haproxytest.Backend{{Name: setName}}}))
		defer h.Stop()
		proxies = append(proxies, h)
		spec.Instances = append(spec.Instances,
			v1alpha1.HAProxyInstance{Name: fmt.Sprint("edge-", i), Address: h.Address})
	}
	get(b.Kube.Registrars.Create(b.ctx, &v1alpha1.LBRegistrar{
		ObjectMeta: metav1.ObjectMeta{Name: "edge"},
		Spec:       v1alpha1.LBRegistrarSpec{HAProxy: spec, BackendSetName: setName, Port: int32(nodePort.Port())},
	}, metav1.CreateOptions{}))
	b.startLbreg()

	awaitServers := func(n int) {
		for _, h := range proxies {
			b.await(fmt.Sprint(n, " servers"), 50*time.Millisecond, func() bool {
				// One line for each server, after a version and a header.
				state := get(h.Command(b.ctx, "show servers state "+setName))
				return strings.Count(strings.TrimSpace(state), "\n")-1 == n
			})
		}
	}
	awaitRest := func(n int) {
		b.await("every server to be healthy, and the status to be written", time.Second, func() bool {
			counts := get(b.Kube.Registrars.Get(b.ctx, "edge", metav1.GetOptions{})).Status.Backends
			settled := counts != nil && int(counts.Healthy) == n*instanceCount && counts.Registered == counts.Healthy
			return settled && b.streamState(bus.WorkStream).Msgs <= instanceCount
		})
	}
	awaitServers(nodes)
	var times []time.Duration
	var conflicts float64
	for i := range deletions {
		awaitRest(nodes - i)
		before, start := b.conflicts(), time.Now()
		b.delete(nodeName(i + 1))
		awaitServers(nodes - i - 1)
		times = append(times, time.Since(start))
		awaitRest(nodes - i - 1)
		conflicts += b.conflicts() - before
	}
	row{
		work: "One deleted node leaves 8 HAProxy instances that each hold all of 500 servers: slowest of 5",
		unit: secs, lbreg: slices.Max(times).Seconds(), target: 3,
	}.print()
	row{
		work: "The same: conflicts on registrars and ledgers", unit: count, lbreg: conflicts, zeroIsTarget: true,
	}.print()
}

// conflicts counts the writes to registrars and ledgers that the API server refused as out of date.
func (b *bench) conflicts() float64 { return b.countRequests(`code="409",.*resource="lb\w+",.*`) }
