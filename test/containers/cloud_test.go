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

// trap catches a worker after the simulator has accepted its write, and before it hears so.
type trap struct {
	// caught gets the worker's address.
	caught chan string
	answer chan struct{}
}

func (c *cloud) setTrap() *trap {
	t := &trap{caught: make(chan string, 1), answer: make(chan struct{})}
	c.trap.Store(t)
	return t
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := c.trap.Load()
	if t == nil || r.Method != http.MethodPut {
		c.sim.Load().ServeHTTP(w, r)
		return
	}
	answer := httptest.NewRecorder()
	c.sim.Load().ServeHTTP(answer, r)
	if answer.Code == http.StatusNoContent && c.trap.CompareAndSwap(t, nil) {
		worker, _, _ := net.SplitHostPort(r.RemoteAddr)
		t.caught <- worker
		select {
		case <-t.answer:
		case <-r.Context().Done():
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}
