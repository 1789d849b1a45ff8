package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/lbreg/lbreg/test/ocisim"
)

// writeTime is how long a slow balancer takes over each write.
const writeTime = 3 * time.Second

// timeToWrite makes a change, and returns how long the balancer's next write took to arrive.
func (b *bench) timeToWrite(balancer *ocisim.Balancer, change func()) time.Duration {
	writes := balancer.Count(ocisim.PutSet)
	start := time.Now()
	change()
	b.await("a write", 20*time.Millisecond, func() bool { return balancer.Count(ocisim.PutSet) > writes })
	calls := balancer.Calls()
	return calls[slices.IndexFunc(calls, func(c ocisim.Call) bool {
		return c.Kind == ocisim.PutSet && c.Time.After(start)
	})].Time.Sub(start)
}

// latency times one node's way to an idle balancer, from before the call that creates it.
func latency(b *bench) {
	const samples, gap = 100, 300 * time.Millisecond
	measure := func(pool string, start contender) (times []time.Duration) {
		defer b.reset()
		b.addNodes(3, pool)
		balancers := b.newBalancers(1)
		p := start(balancers, pool)
		b.awaitBackends(balancers, 3)
		b.awaitIdle(p)
		for range samples {
			node := b.newNode(pool)
			times = append(times, b.timeToWrite(balancers[0], func() { b.create(node) }))
			b.pace(time.Now().Add(gap))
			b.delete(node.Name)
			b.awaitBackends(balancers, 3)
			b.pace(time.Now().Add(gap))
		}
		return times
	}
	baseline := measure("a", b.baseline())
	lbreg := measure("b", b.lbreg)
	row{
		work: "Idle, one Node created, until the write arrives: median of 100", unit: millis,
		lbreg: quantile(lbreg, .5), baseline: quantile(baseline, .5), target: 1.7 * quantile(baseline, .5),
	}.print()
	row{
		work: "The same: p99", unit: millis, lbreg: quantile(lbreg, .99), baseline: quantile(baseline, .99), target: .1,
	}.print()
}

// joins counts all the calls that follow from a node's creation, until lbreg is idle again.
func joins(b *bench) {
	const samples = 20 // Further Events would be over their limit, and not be created.
	b.addNodes(3, "edge")
	balancers := b.newBalancers(1)
	p := b.lbreg(balancers, "edge")
	b.awaitBackends(balancers, 3)
	b.awaitIdle(p)
	api, provider := b.apiCalls(), b.providerCalls()
	for range samples {
		b.create(b.newNode("edge"))
		b.pace(time.Now().Add(time.Second))
	}
	b.awaitBackends(balancers, 3+samples)
	api, provider = b.apiCalls().per(api, samples), b.providerCalls().per(provider, samples)
	row{work: "One node joins: reads at the API server", unit: mean, lbreg: api["reads"], target: 5}.print()
	row{work: "The same: writes", unit: mean, lbreg: api["writes"], target: 5}.print()
	row{work: "The same: calls to the provider", unit: mean, lbreg: provider.total(), target: 5}.print()
	note("The same, by kind", "%s", provider)
}

// fanout times one node's way into many slow balancers.
func fanout(b *bench) {
	baseline := b.baseline()
	for _, size := range []struct {
		balancers int
		// ratio is the target, against the baseline.
		ratio float64
	}{{20, 1.15}, {200, 1.25}} {
		once := func(start contender) time.Duration {
			defer b.reset()
			pool := fmt.Sprint("pool-", b.nodes)
			b.addNodes(3, pool)
			balancers := b.newBalancers(size.balancers)
			p := start(balancers, pool)
			b.awaitBackends(balancers, 3)
			b.awaitIdle(p)
			for _, balancer := range balancers {
				balancer.SetWriteDuration(writeTime)
			}
			created := time.Now()
			b.create(b.newNode(pool))
			return b.awaitBackends(balancers, 4).Sub(created)
		}
		measure := func(start contender) float64 {
			return quantile([]time.Duration{once(start), once(start), once(start)}, .5)
		}
		bare := measure(baseline)
		row{
			work: fmt.Sprintf("One node joins %d NLBs whose writes take 3 s: median of 3", size.balancers), unit: secs,
			baseline: bare, lbreg: measure(b.lbreg), floor: writeTime.Seconds(), target: size.ratio * bare,
		}.print()
	}
}

// burst has many nodes join one slow balancer.
func burst(b *bench) {
	const nodes, over = 200, 10 * time.Second
	measure := func(pool string, start contender) (seconds, writes float64) {
		defer b.reset()
		b.addNodes(1, pool)
		balancers := b.newBalancers(1)
		p := start(balancers, pool)
		b.awaitBackends(balancers, 1)
		b.awaitIdle(p)
		balancers[0].SetWriteDuration(writeTime)
		before, began := balancers[0].Count(ocisim.PutSet), time.Now()
		for i := range nodes {
			b.pace(began.Add(over * time.Duration(i) / (nodes - 1)))
			b.create(b.newNode(pool))
		}
		finished := b.awaitBackends(balancers, 1+nodes)
		return finished.Sub(began).Seconds(), float64(balancers[0].Count(ocisim.PutSet) - before)
	}
	baselineTime, baselineWrites := measure("a", b.baseline())
	lbregTime, lbregWrites := measure("b", b.lbreg)
	row{
		work: "200 nodes join over 10 s, and writes take 3 s", unit: secs, lbreg: lbregTime, baseline: baselineTime,
		floor: (over + writeTime).Seconds(), target: 17,
	}.print()
	row{work: "The same: writes", unit: count, lbreg: lbregWrites, baseline: baselineWrites, target: 6}.print()
}
