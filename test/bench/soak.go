package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// series is one gauge over the soak.
type series struct {
	name   string
	unit   unit
	read   func() float64
	values []float64
}

// soak replaces one of 100 nodes every second, and samples lbreg meanwhile. The
// log is capped low, so that it fills early and its steady state shows.
func soak(b *bench, duration time.Duration, plotFile string) {
	const nodes, sampleEvery = 100, 10
	b.addNodes(nodes, "edge")
	balancers := b.newBalancers(2)
	b.register(balancers, "edge")
	p := b.startLbreg("LBREG_HISTORY_MAX_MIB=16")
	b.awaitBackends(balancers, nodes)

	gauges := []*series{
		{name: "Resident memory", unit: megabytes, read: func() float64 { return residentMemory(p) }},
		{name: "Goroutines", unit: count, read: b.goroutines},
		{name: "Disk", unit: megabytes, read: b.diskUsed},
	}
	began, replaced := time.Now(), max(int(duration.Seconds()), 4*sampleEvery)
	for i := range replaced {
		b.pace(began.Add(time.Duration(i+1) * time.Second))
		if i%sampleEvery == 0 {
			for _, gauge := range gauges {
				gauge.values = append(gauge.values, gauge.read())
			}
		}
		b.create(b.newNode("edge"))
		b.delete(nodeName(i + 1))
	}
	b.awaitIdle(p)
	b.awaitBackends(balancers, nodes)

	for _, gauge := range gauges {
		quarter := len(gauge.values) / 4
		median := func(values []float64) string {
			return gauge.unit(slices.Sorted(slices.Values(values))[len(values)/2])
		}
		note(fmt.Sprintf("%s, %d nodes replaced in %s: median of the second and last quarters",
			gauge.name, replaced, duration),
			"%s, %s", median(gauge.values[quarter:2*quarter]), median(gauge.values[3*quarter:]))
	}
	must(os.WriteFile(plotFile, plot(gauges, duration), 0o600))
}
