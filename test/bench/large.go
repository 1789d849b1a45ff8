package main

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// large measures a cluster of 5,000 nodes, 100 of them backends.
func large(b *bench) {
	const nodes, backends = 5000, 100
	webhooks := get(port.Reserve(port.Loopback))
	defer webhooks.Release()
	baseline, released := b.baseline(), b.released()
	current := func(balancers []*ocisim.Balancer, pool string) *process.Process {
		b.register(balancers, pool)
		return b.startLbreg("LBREG_ADMISSION_URL=https://" + webhooks.String())
	}
	b.addNodes(backends, "edge")
	b.addNodes(nodes-backends, "other")

	listed := time.Now()
	get(b.Client.CoreV1().Nodes().List(b.ctx, metav1.ListOptions{}))
	oneList := time.Since(listed).Seconds()

	// The contenders take turns, and every start counts. Each has an empty NATS. The last is left running.
	var p *process.Process
	var started time.Time
	firstSync := func(start contender) time.Duration {
		b.reset()
		balancers := b.newBalancers(1)
		p = start(balancers, "edge")
		started = time.Now()
		return b.awaitBackends(balancers, backends).Sub(started)
	}
	var baselineTimes, releasedTimes, times []time.Duration
	var baselineMemory float64
	for range 5 {
		baselineTimes = append(baselineTimes, firstSync(baseline))
		baselineMemory = peakMemory(p)
		releasedTimes = append(releasedTimes, firstSync(released))
		times = append(times, firstSync(current))
	}
	row{
		work: "5,000 nodes, 100 of them backends: start to first sync: median of 5", unit: secs,
		lbreg: quantile(times, .5), baseline: quantile(baselineTimes, .5), floor: oneList,
		target: .75 * quantile(releasedTimes, .5),
	}.print()
	note("The same, for the last release", "%s", secs(quantile(releasedTimes, .5)))
	b.await("the NodeCleans", time.Second, func() bool { return b.streamState(bus.WorkStream).Msgs == 0 })
	note("The same: until all 5,000 NodeCleans are made", "%s", secs(time.Since(started).Seconds()))
	b.pace(started.Add(time.Minute))
	row{
		work: "The same: peak memory over the first minute, with NATS and admission", unit: megabytes, lbreg: peakMemory(p),
		baseline: baselineMemory, target: 100e6,
	}.print()
	note("The same: clean pages of the binary among that", "%s",
		megabytes(1024*number(`RssFile:\s+(\d+)`, procFile(p, "status"))))

	b.awaitIdle(p)
	b.heartbeats(p)
	b.coldFunction()
}

// heartbeats has every kubelet report once.
func (b *bench) heartbeats(p *process.Process) {
	published, writes, api := b.published(), b.Sim.Count(ocisim.PutSet), b.apiCalls()
	var beats errgroup.Group
	beats.SetLimit(8)
	for i := range b.nodes {
		beats.Go(func() error {
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`,
				time.Now().Format(time.RFC3339))
			_, err := b.Client.CoreV1().Nodes().Patch(b.ctx, nodeName(i+1), types.StrategicMergePatchType,
				patch, metav1.PatchOptions{}, "status")
			return err
		})
	}
	must(beats.Wait())
	b.awaitIdle(p)
	caused := float64(b.published()-published) + float64(b.Sim.Count(ocisim.PutSet)-writes) +
		b.apiCalls()["writes"] - api["writes"]
	row{
		work: "5,000 heartbeats: events, balancer writes and Kubernetes writes", unit: count, lbreg: caused,
		zeroIsTarget: true,
	}.print()
}
