package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/ocisim"
)

// growth runs the same work in ever larger clusters. Each registrar has a
// balancer of its own, and one of five pools of 100 nodes.
func growth(b *bench) {
	const pools, poolSize = 5, 100
	for pool := range pools {
		b.addNodes(poolSize, fmt.Sprint("pool-", pool))
	}
	// Each drain is of another node, since one that keeps returning is delayed.
	const samples = 9
	b.addNodes(samples, "urgent")
	lastUrgent := b.nodes

	for _, nodes := range []int{500, 5000, 15000} {
		b.addNodes(max(0, nodes-b.nodes), "other")
		for _, registrars := range []int{10, 100} {
			balancers, urgent := b.newBalancers(registrars-1), b.newBalancers(1)
			for i := range balancers {
				b.register(balancers[i:i+1], fmt.Sprint("pool-", i%pools))
			}
			b.register(urgent, "urgent")
			// A resync every second keeps one under way, on top of the NodeCleans to be made.
			p := b.startLbreg("LBREG_RESYNC=1s")
			started := time.Now()
			b.awaitBackends(urgent, samples)
			firstSync := b.awaitBackends(balancers, poolSize).Sub(started)

			var drains []time.Duration
			for i := range samples {
				b.pace(time.Now().Add(400 * time.Millisecond))
				drains = append(drains, b.timeToDrain(urgent[0], nodeName(lastUrgent-i)))
			}
			note(fmt.Sprintf("%d nodes, %d registrars", nodes, registrars),
				"all synced in %s; peak %s; a drain takes %s (median of 9), with %d wake-ups waiting",
				secs(firstSync.Seconds()), megabytes(peakMemory(p)), millis(quantile(drains, .5)),
				b.streamState(bus.WorkStream).Msgs)
			if nodes == 15000 && registrars == 100 {
				row{work: "The same: peak memory", unit: megabytes, lbreg: peakMemory(p), target: 250e6}.print()
				row{work: "The same: a drain", unit: secs, lbreg: quantile(drains, .5), target: .3}.print()
			}
			b.reset()
		}
	}
}

// timeToDrain taints a node, times the write, and lifts the taint again.
func (b *bench) timeToDrain(balancer *ocisim.Balancer, node string) time.Duration {
	taint := func(taints ...corev1.Taint) func() {
		return func() {
			get(kube.Edit(b.ctx, b.Client.CoreV1().Nodes(), node, func(n *corev1.Node) { n.Spec.Taints = taints }))
		}
	}
	took := b.timeToWrite(balancer,
		taint(corev1.Taint{Key: snapshot.ScaleDownTaints[0], Effect: corev1.TaintEffectNoSchedule}))
	b.timeToWrite(balancer, taint())
	return took
}
