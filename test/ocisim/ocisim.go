// Package ocisim simulates OCI's Load Balancer and Network Load Balancer APIs,
// as far as reading balancers and replacing backend sets goes.
//
// Where Oracle documents no behaviour, it picks the one that is hardest for a client:
// a PUT resets what it omits, and neither body nor ETag changes until the work
// is done. It does not use the SDK, so it does not share the SDK's mistakes.
//
//	sim := ocisim.New()
//	web := sim.AddBalancer(ocisim.LoadBalancerID("web"))
//	web.AddSet("http", ocisim.SetOptions{})
//	server := httptest.NewServer(sim)
//	defer server.Close()
//	defer sim.Close()
//
// Everything is safe for concurrent use. A mistake in a test's set-up, such
// as editing a set that does not exist, panics.
package ocisim

import (
	"crypto/rsa"
	"net/http"
	"sync"
	"time"
)

// Region is the region in the simulator's ids.
const Region = "eu-frankfurt-1"

const compartmentID = "ocid1.compartment.oc1..sim"

// LoadBalancerID makes the OCID of a Load Balancer from a name.
func LoadBalancerID(name string) string { return ocid(string(lb), name) }

// NetworkLoadBalancerID makes the OCID of a Network Load Balancer from a name.
func NetworkLoadBalancerID(name string) string { return ocid(string(nlb), name) }

// InstanceID makes the OCID of a compute instance from a name.
func InstanceID(name string) string { return ocid("instance", name) }

func ocid(kind, name string) string { return "ocid1." + kind + ".oc1." + Region + "." + name }

// Sim is one region of one tenancy, and the [http.Handler] of both APIs.
type Sim struct {
	mux    *http.ServeMux
	closed chan struct{}
	close  func()

	// mu guards the rest, and every Balancer. Signatures and JSON, which are
	// most of a call's cost, are handled outside it.
	mu          sync.Mutex
	keys        map[string]*rsa.PublicKey // by key id
	balancers   map[string]*Balancer
	works       map[string]*work
	calls       []*Call
	writes      []*Write
	changes     []Change
	changed     chan struct{} // closed and replaced when changes grows
	clockOffset time.Duration
}

// New returns a simulator that has no balancers and accepts [DefaultKey].
func New() *Sim {
	s := &Sim{
		closed:    make(chan struct{}),
		keys:      map[string]*rsa.PublicKey{},
		balancers: map[string]*Balancer{},
		works:     map[string]*work{},
		changed:   make(chan struct{}),
	}
	s.close = sync.OnceFunc(func() { close(s.closed) })
	s.mux = s.routes()
	s.AddKey(DefaultKey())
	return s
}

// ServeHTTP answers a call to either API.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Close aborts the calls that are being held, so that their server can stop.
func (s *Sim) Close() { s.close() }

// AdvanceClock moves the clock that the simulator's responses show. Its logs keep the real time.
func (s *Sim) AdvanceClock(d time.Duration) {
	defer s.lock()()
	s.clockOffset += d
}

func (s *Sim) now() time.Time { return time.Now().Add(s.clockOffset) }

// lock is for use as "defer s.lock()()".
func (s *Sim) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}
