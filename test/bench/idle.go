package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// idle measures what many HAProxy registrars cost between two resyncs.
func idle(b *bench) {
	const registrars, servers = 50, 100
	nodePort := get(port.Reserve(port.Loopback))
	defer nodePort.Release()
	defer b.addLocalNodes(servers, "idle", nodePort.Port())()
	proxy := b.newHAProxy(registrars, "idle", nodePort.Port())
	defer proxy.Stop()
	p := b.startLbreg()
	b.awaitHealthy(servers)

	calls, cpu := b.apiCalls().total(), cpuTime(p)
	b.pace(time.Now().Add(time.Minute))
	cpu = cpuTime(p) - cpu
	work := fmt.Sprintf("%d idle HAProxy registrars of %d servers, for a minute", registrars, servers)
	row{work: work + ": CPU time", unit: secs, lbreg: cpu.Seconds(), target: 2}.print()
	row{work: "The same: API calls", unit: count, lbreg: b.apiCalls().total() - calls, zeroIsTarget: true}.print()
}

// reload counts the writes that follow from a reload after which every server is as healthy as before.
func reload(b *bench) {
	const servers, checked = 500, 15 * time.Second
	nodePort := get(port.Reserve(port.Loopback))
	defer nodePort.Release()
	defer b.addLocalNodes(servers, "edge", nodePort.Port())()
	proxy := b.newHAProxy(1, "edge", nodePort.Port())
	defer proxy.Stop()
	b.startLbreg()
	b.awaitHealthy(servers)

	const patches = `.*resource="nodecleans",.*verb="PATCH".*`
	before := b.countRequests(patches)
	must(proxy.Reload(b.ctx))
	b.pace(time.Now().Add(checked))
	b.awaitServers(proxy, servers, time.Second)
	b.awaitHealthy(servers)
	row{
		work: "An HAProxy reload of 500 servers: NodeClean patches", unit: count,
		lbreg: b.countRequests(patches) - before, zeroIsTarget: true,
	}.print()
}

// awaitHealthy waits until each registrar of one HAProxy has n healthy backends, and every status is written.
func (b *bench) awaitHealthy(n int32) {
	b.await("healthy servers", time.Second, func() bool {
		registrars, _, err := b.Kube.ListRegistrarsOnly(b.ctx)
		must(err)
		return !slices.ContainsFunc(registrars, func(r *v1alpha1.LBRegistrar) bool {
			return r.Status.Backends == nil || r.Status.Backends.Healthy != n
		})
	})
	// The bridge delays wake-ups for the status by up to 3 s. The one that stays is the HAProxy's own.
	last := uint64(0)
	b.await("the status to be written", 4*time.Second, func() bool {
		state, before := b.streamState(bus.WorkStream), last
		last = state.LastSeq
		return state.Msgs <= 1 && last == before
	})
}
