package metrics

import "github.com/prometheus/client_golang/prometheus"

// NewPeers returns a gauge for a replica with an embedded NATS server.
func NewPeers(count func() int) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "lbreg_peers_on_other_nodes", Help: "Replicas on other nodes whose history this one is copying.",
	}, func() float64 { return float64(count()) })
}

// Activators is a gauge that has a value only where the functions are Knative Services.
type Activators struct {
	// Ready returns the count, and whether it is known.
	Ready func() (int, bool)
}

var activatorsDesc = describe("lbreg_knative_activators_ready",
	"Knative's activators that are ready. With none, a function that has scaled to zero cannot start.")

// Describe implements [prometheus.Collector].
func (Activators) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- activatorsDesc }

// Collect implements [prometheus.Collector].
func (a Activators) Collect(metrics chan<- prometheus.Metric) {
	if ready, known := a.Ready(); known {
		gauges(metrics).set(activatorsDesc, float64(ready))
	}
}
