package containers

import (
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/lbreg/lbreg/test/ocisim"
)

// cloud is the one address of whichever simulator the current test has.
type cloud struct {
	*httptest.Server
	sim  atomic.Pointer[ocisim.Sim]
	trap atomic.Pointer[trap]
}

// trap holds back the answer to a write that the simulator has accepted.
type trap struct {
	balancer *ocisim.Balancer
	caught   chan catch
	answer   chan struct{}
}

// catch is a worker's address, and the function that finishes its write.
type catch struct {
	worker string
	finish func()
}

func (c *cloud) setTrap(balancer *ocisim.Balancer) *trap {
	t := &trap{balancer: balancer, caught: make(chan catch, 1), answer: make(chan struct{})}
	c.trap.Store(t)
	return t
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := c.trap.Load()
	if t == nil || r.Method != http.MethodPut {
		c.sim.Load().ServeHTTP(w, r)
		return
	}
	// The hold comes first, or the write could end before the test hears of it.
	finish, answer := t.balancer.HoldWork(), httptest.NewRecorder()
	c.sim.Load().ServeHTTP(answer, r)
	if answer.Code == http.StatusNoContent && c.trap.CompareAndSwap(t, nil) {
		worker, _, _ := net.SplitHostPort(r.RemoteAddr)
		t.caught <- catch{worker, finish}
		select {
		case <-t.answer:
		case <-r.Context().Done():
		}
	} else {
		finish()
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}
