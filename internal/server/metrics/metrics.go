// Package metrics is what lbreg shows to Prometheus. All that an alert needs
// comes from the process of the leading bridge, which is always on.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Registry holds one process's metrics.
type Registry struct {
	*prometheus.Registry
	Cluster  *Cluster
	Handlers *Handlers
}

// New returns the metrics of a process that has yet to do anything.
func New(version string, resync time.Duration) *Registry {
	r := &Registry{Registry: prometheus.NewRegistry(), Cluster: newCluster(resync, time.Now), Handlers: newHandlers()}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "lbreg_build_info", Help: "Always 1, with the version as a label.",
		ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	r.MustRegister(build, r.Cluster, r.Handlers.handled, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Handler serves the metrics.
func (r *Registry) Handler() http.Handler {
	return promhttp.HandlerFor(r, promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError})
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// gauges is the channel that a collector writes to.
type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (g gauges) flag(desc *prometheus.Desc, on bool, labels ...string) {
	if on {
		g.set(desc, 1, labels...)
	} else {
		g.set(desc, 0, labels...)
	}
}
