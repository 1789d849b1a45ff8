package ocisim

import (
	"strconv"
	"strings"
	"time"
)

// product is the type part of a balancer's OCID.
type product string

const (
	lb  product = "loadbalancer"
	nlb product = "networkloadbalancer"
)

// Balancer is a Load Balancer or a Network Load Balancer.
type Balancer struct {
	ID string

	sim     *Sim
	product product

	sets             map[string]*set
	revision         int
	etagPerSet       bool
	oldestWorkFirst  bool
	setLimit         int
	totalLimit       int
	health           []healthRule
	staleHealth      *healthData // nil unless health is frozen
	faults           []*fault
	failed           bool
	created, updated time.Time

	writeDuration time.Duration
	holds         int
	queue         []*work          // unfinished; the first is running
	history       []*work          // oldest first
	tokens        map[string]*work // by retry token
}

// AddBalancer creates a balancer with no sets. The type part of id tells its kind.
func (s *Sim) AddBalancer(id string) *Balancer {
	b := &Balancer{
		ID:            id,
		sim:           s,
		sets:          map[string]*set{},
		setLimit:      512,
		writeDuration: 10 * time.Millisecond,
		tokens:        map[string]*work{},
	}
	switch {
	case strings.HasPrefix(id, "ocid1.loadbalancer."):
		b.product, b.totalLimit = lb, 512
	case strings.HasPrefix(id, "ocid1.networkloadbalancer."):
		b.product, b.totalLimit = nlb, 1024
	default:
		panic("ocisim: not the OCID of a balancer: " + id)
	}
	defer s.lock()()
	if s.balancers[id] != nil {
		panic("ocisim: balancer exists already: " + id)
	}
	b.created = s.now().Add(-24 * time.Hour)
	b.updated = b.created
	s.balancers[id] = b
	return b
}

// Delete makes the balancer and its work requests answer 404.
func (b *Balancer) Delete() {
	defer b.sim.lock()()
	delete(b.sim.balancers, b.ID)
	for _, w := range b.history {
		delete(b.sim.works, w.WorkID)
	}
}

// SetFailed puts the balancer in the lifecycle state FAILED, or takes it out. It accepts writes either way.
func (b *Balancer) SetFailed(failed bool) {
	defer b.sim.lock()()
	b.failed = failed
}

// SetLimits replaces OCI's limits on backends, in one set and over all of them.
func (b *Balancer) SetLimits(perSet, total int) {
	defer b.sim.lock()()
	b.setLimit, b.totalLimit = perSet, total
}

// SetWriteDuration sets how long work requests run from now on. The default is 10 ms.
func (b *Balancer) SetWriteDuration(d time.Duration) {
	defer b.sim.lock()()
	b.writeDuration = d
}

// UseETagPerSet gives each set an ETag of its own in place of the balancer's.
// Oracle does not say which of the two a Network Load Balancer does.
func (b *Balancer) UseETagPerSet() {
	defer b.sim.lock()()
	b.etagPerSet = true
}

// ListOldestWorkFirst reverses the list of work requests, whose order Oracle
// does not promise.
func (b *Balancer) ListOldestWorkFirst() {
	defer b.sim.lock()()
	b.oldestWorkFirst = true
}

func (b *Balancer) etag(s *set) string {
	if b.etagPerSet {
		return strconv.Itoa(s.revision)
	}
	return strconv.Itoa(b.revision)
}
