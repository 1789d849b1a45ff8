package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lbreg/lbreg/internal/bus"
)

var (
	natsUpDesc  = describe("lbreg_nats_up", "Whether JetStream answered for every queue during this scrape.")
	waitingDesc = describe("lbreg_queue_waiting", "Wake-ups that no worker has taken.", "function", "lane")
	takenDesc   = describe("lbreg_queue_taken", "Wake-ups that are being handled, or will be delivered again.",
		"function", "lane")
	deadDesc = describe("lbreg_dead_letters", "Messages that are parked because no function can handle them.")
)

// Queues is a collector that asks NATS at each scrape.
type Queues struct{ Bus *bus.Bus }

// Describe implements [prometheus.Collector].
func (Queues) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{natsUpDesc, waitingDesc, takenDesc, deadDesc} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector]. What it cannot learn is left out, and not shown as zero.
func (q Queues) Collect(out chan<- prometheus.Metric) {
	gauges(out).flag(natsUpDesc, q.collect(out) == nil)
}

func (q Queues) collect(g gauges) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, queue := range bus.Queues() {
		waiting, taken, err := q.Bus.Backlog(ctx, queue)
		if err != nil {
			return err
		}
		g.set(waitingDesc, float64(waiting), string(queue.Function), string(queue.Lane))
		g.set(takenDesc, float64(taken), string(queue.Function), string(queue.Lane))
	}
	// The dead letters are on disk, and lbreg_history_writable reports a failure of that.
	if dead, err := q.Bus.CountDead(ctx); err == nil {
		g.set(deadDesc, float64(dead))
	}
	return nil
}
