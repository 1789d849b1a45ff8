package metrics

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

var (
	leaderDesc      = describe("lbreg_leader", "Whether this process runs the bridge right now.")
	resyncDesc      = describe("lbreg_resync_interval_seconds", "The setting LBREG_RESYNC.")
	snapshotAgeDesc = describe("lbreg_snapshot_age_seconds",
		"Time since the stored snapshot was last known to be current.")
	nodesDesc   = describe("lbreg_nodes", "Nodes in the snapshot.")
	syncAgeDesc = describe("lbreg_registrar_sync_age_seconds",
		"Time since a sync was confirmed at the registrar's slowest balancer, or since this bridge first saw it.",
		"registrar")
	readyDesc     = describe("lbreg_registrar_ready", "Whether the registrar is Ready.", "registrar")
	stalledDesc   = describe("lbreg_registrar_stalled", "Whether the registrar needs a person.", "registrar")
	suspendedDesc = describe("lbreg_registrar_suspended", "Whether the registrar is suspended.", "registrar")
	degradedDesc  = describe("lbreg_registrar_degraded", "Present while the registrar has a warning with the reason.",
		"registrar", "reason")
	backendsDesc = describe("lbreg_backends", "Backends by state. The states overlap.", "registrar", "state")
)

// Cluster is what the bridge sees and reconcile reports.
type Cluster struct {
	resync        time.Duration
	now           func() time.Time
	calls, writes *prometheus.CounterVec
	latency       prometheus.Histogram

	mu      sync.Mutex
	leading bool
	// currentAt is zero while another process speaks for the cluster.
	currentAt  time.Time
	nodes      int
	registrars []*v1alpha1.LBRegistrar
	synced     map[place]time.Time
	// balancers and writers are what the counters may have series for.
	balancers, writers sets.Set[string]
}

type place struct{ registrar, balancer string }

func newCluster(resync time.Duration, now func() time.Time) *Cluster {
	return &Cluster{
		resync: resync, now: now, synced: map[place]time.Time{},
		balancers: sets.New[string](), writers: sets.New[string](),
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "lbreg_provider_calls_total",
			Help: "Calls of a balancer's provider. One may take several requests.",
		}, []string{"balancer", "operation", "result"}),
		writes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "lbreg_writes_total", Help: "Writes to a balancer, by how they ended.",
		}, []string{"registrar", "result"}),
		latency: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "lbreg_write_latency_seconds",
			Help:    "Time from a change in the cluster to the confirmed write that answers it.",
			Buckets: []float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600},
		}),
	}
}

// Lead notes the start or end of a term. What was seen stays after the end,
// and ages: with no successor, that is how an outage of the API server shows.
func (c *Cluster) Lead(leading bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leading = leading; leading && c.currentAt.IsZero() {
		c.currentAt = c.now()
	}
}

// StandBy forgets the cluster, which another process now speaks for.
func (c *Cluster) StandBy() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.leading {
		c.currentAt, c.nodes = time.Time{}, 0
		c.follow(nil)
	}
}

// Published takes in a snapshot that has been stored.
func (c *Cluster) Published(s *snapshot.Snapshot, registrars []*v1alpha1.LBRegistrar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.currentAt, c.nodes = s.CurrentAt, len(s.Nodes)
	c.follow(registrars)
}

// follow starts the series of what is new, and drops those of what has gone.
func (c *Cluster) follow(registrars []*v1alpha1.LBRegistrar) {
	names, balancers, places := sets.New[string](), sets.New[string](), sets.New[place]()
	for _, r := range registrars {
		names.Insert(r.Name)
		for _, id := range r.BalancerIDs() {
			at := place{r.Name, id}
			balancers.Insert(id)
			places.Insert(at)
			if _, known := c.synced[at]; !known {
				c.synced[at] = c.now()
			}
		}
	}
	maps.DeleteFunc(c.synced, func(at place, _ time.Time) bool { return !places.Has(at) })
	for name := range c.writers.Difference(names) {
		c.writes.DeletePartialMatch(prometheus.Labels{"registrar": name})
	}
	for id := range c.balancers.Difference(balancers) {
		c.calls.DeletePartialMatch(prometheus.Labels{"balancer": id})
	}
	c.registrars, c.balancers, c.writers = registrars, balancers, names
}

var results = sets.New(resultOK, provider.Conflict, provider.Refused, provider.NotFound, provider.Unauthenticated,
	provider.Misconfigured, provider.Throttled, provider.Failed, provider.Unavailable)

// Hear takes in a [Reporter]'s report. One that it does not understand is dropped.
func (c *Cluster) Hear(data []byte) {
	var entry report
	if json.Unmarshal(data, &entry) != nil || !results.Has(provider.Code(entry.Result)) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A report can overtake the snapshot that led to it, so what it names may be
	// unknown. It is followed all the same, until a snapshot is without it.
	switch entry.Operation {
	case opRead, opWrite, opProgress:
		c.calls.WithLabelValues(entry.Balancer, string(entry.Operation), entry.Result).Inc()
		c.balancers.Insert(entry.Balancer)
	case opOutcome:
		c.writes.WithLabelValues(entry.Registrar, entry.Result).Inc()
		c.writers.Insert(entry.Registrar)
		if entry.Latency > 0 {
			c.latency.Observe(entry.Latency.Seconds())
		}
	case opSync:
	}
	if entry.Result == resultOK && (entry.Operation == opSync || entry.Operation == opOutcome) {
		c.synced[place{entry.Registrar, entry.Balancer}] = c.now()
	}
}

// Describe implements [prometheus.Collector].
func (c *Cluster) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leaderDesc, resyncDesc, snapshotAgeDesc, nodesDesc,
		syncAgeDesc, readyDesc, stalledDesc, suspendedDesc, degradedDesc, backendsDesc,
	} {
		out <- desc
	}
	c.calls.Describe(out)
	c.writes.Describe(out)
	c.latency.Describe(out)
}

// Collect implements [prometheus.Collector].
func (c *Cluster) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := gauges(out)
	g.flag(leaderDesc, c.leading)
	g.set(resyncDesc, c.resync.Seconds())
	c.calls.Collect(out)
	c.writes.Collect(out)
	c.latency.Collect(out)
	if c.currentAt.IsZero() {
		return
	}
	g.set(snapshotAgeDesc, c.now().Sub(c.currentAt).Seconds())
	g.set(nodesDesc, float64(c.nodes))
	for _, r := range c.registrars {
		c.collectRegistrar(g, r)
	}
}

func (c *Cluster) collectRegistrar(g gauges, r *v1alpha1.LBRegistrar) {
	var age time.Duration
	for _, id := range r.Spec.BalancerIDs() {
		age = max(age, c.now().Sub(c.synced[place{r.Name, id}]))
	}
	g.set(syncAgeDesc, age.Seconds(), r.Name)
	g.flag(readyDesc, meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ReadyCondition), r.Name)
	g.flag(stalledDesc, meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.StalledCondition), r.Name)
	g.flag(suspendedDesc, r.Suspended(), r.Name)
	if r.Ledger != nil {
		for reason := range warnings(r) {
			g.set(degradedDesc, 1, r.Name, string(reason))
		}
		counts := ledger.Count(r)
		for state, count := range map[string]int32{
			"wanted": counts.Wanted, "registered": counts.Registered, "healthy": counts.Healthy,
			"unknown": counts.Unknown, "draining": counts.Draining, "held": counts.Held, "not_ours": counts.NotOurs,
		} {
			g.set(backendsDesc, float64(count), r.Name, state)
		}
	}
}

// warnings has every reason, where the Degraded condition has only the first.
func warnings(r *v1alpha1.LBRegistrar) sets.Set[v1alpha1.Reason] {
	reasons := sets.New[v1alpha1.Reason]()
	for _, record := range r.Ledger.Balancers {
		if record.Generation != r.Generation || ledger.Outdated(r, &record) != "" {
			continue
		}
		for _, notice := range record.Notices {
			if !ledger.IsFailure(notice) {
				reasons.Insert(notice.Reason)
			}
		}
	}
	return reasons
}
