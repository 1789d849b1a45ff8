package metrics

import "github.com/prometheus/client_golang/prometheus"

// History is a gauge that only the leading bridge registers.
type History struct{ prometheus.Gauge }

// NewHistory returns a gauge that says that the history is writable.
func NewHistory() History {
	h := History{prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "lbreg_history_writable", Help: "Whether the event log can be written. Balancers are synced either way.",
	})}
	h.SetWritable(true)
	return h
}

// SetWritable sets the gauge.
func (h History) SetWritable(writable bool) {
	if writable {
		h.Set(1)
	} else {
		h.Set(0)
	}
}
