package scenario

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/lbreg/lbreg/test/ocisim"
)

// AddBalancer creates a simulated balancer with empty sets.
func (w *World) AddBalancer(id string, sets ...string) *ocisim.Balancer {
	balancer := w.Rig.Sim.AddBalancer(id)
	for _, set := range sets {
		balancer.AddSet(set, ocisim.SetOptions{})
	}
	return balancer
}

// At returns the backends of numbered nodes at a port.
func At(port int, nodes ...int) []string {
	backends := make([]string, len(nodes))
	for i, n := range nodes {
		backends[i] = IP(n) + ":" + strconv.Itoa(port)
	}
	return backends
}

// Draining marks backends as having the drain flag.
func Draining(backends []string) []string {
	marked := make([]string, len(backends))
	for i, backend := range backends {
		marked[i] = backend + " draining"
	}
	return marked
}

func describe(backends []ocisim.Backend) []string {
	list := make([]string, len(backends))
	for i, backend := range backends {
		if list[i] = backend.Endpoint(); backend.Drain {
			list[i] += " draining"
		}
	}
	slices.Sort(list)
	return list
}

func holds(balancer *ocisim.Balancer, set string, groups ...[]string) error {
	got, want := describe(balancer.Backends(set)), slices.Concat(groups...)
	if slices.Sort(want); !slices.Equal(got, want) {
		return fmt.Errorf("set %q holds %q, want %q", set, got, want)
	}
	return nil
}

// AwaitSet waits until a set holds exactly these backends, drain flags included.
func (w *World) AwaitSet(balancer *ocisim.Balancer, set string, groups ...[]string) {
	w.Helper()
	w.Eventually("the backends", func() error { return holds(balancer, set, groups...) })
}

// AwaitNodes waits until the set [Web] holds exactly these nodes at [Port], none draining.
func (w *World) AwaitNodes(nodes ...int) {
	w.Helper()
	w.AwaitSet(w.LB, Web, At(Port, nodes...))
}

// Barrier returns once lbreg has made a whole sync of the balancer since it was
// called, so that a write which is going to happen has arrived. The registrar
// must be one that reads the balancer.
func (w *World) Barrier(registrar string, balancer *ocisim.Balancer) {
	w.Helper()
	// The first read may be that of a sync already under way, and the third
	// shows that the sync of the second is over: they take turns under a lease.
	for range 3 {
		reads := balancer.Count(ocisim.GetBalancer)
		w.RequestSync(registrar)
		w.Eventually("a read of the balancer", func() error {
			if balancer.Count(ocisim.GetBalancer) == reads {
				return fmt.Errorf("there have been %d, all before the request", reads)
			}
			return nil
		})
	}
}

// NoWrite fails if what happens in during has anyone write to a balancer. It
// ends with a [World.Barrier] for the registrar at [World.LB].
func (w *World) NoWrite(registrar string, during func()) {
	w.Helper()
	before := w.Rig.Sim.Count(ocisim.PutSet)
	during()
	w.Barrier(registrar, w.LB)
	if n := w.Rig.Sim.Count(ocisim.PutSet) - before; n > 0 {
		w.Fatalf("%d writes, want none", n)
	}
}

// AwaitWrites waits until the balancer has looked at n writes, and returns them all.
func (w *World) AwaitWrites(balancer *ocisim.Balancer, n int) (writes []ocisim.Write) {
	w.Helper()
	w.Eventually(fmt.Sprintf("write %d", n), func() error {
		if writes = balancer.Writes(); len(writes) < n {
			return fmt.Errorf("there have been %d", len(writes))
		}
		return nil
	})
	return writes
}

// NeverDisturbed fails if any write accepted so far has asked to drain or remove one of the backends.
func (w *World) NeverDisturbed(balancer *ocisim.Balancer, set string, backends []string) {
	w.Helper()
	for i, write := range balancer.Writes() {
		before, wanted := describe(write.Before), describe(write.Wanted)
		for _, backend := range backends {
			if write.Set == set && write.Outcome != ocisim.Rejected && slices.Contains(before, backend) &&
				!slices.Contains(wanted, backend) {
				w.Fatalf("write %d took %s out: from %q to %q", i+1, backend, before, wanted)
			}
		}
	}
}
