package traffic

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// Backend is the HAProxy backend that a site fills.
const Backend = "web"

// SiteLabel is on each node of a site, with the site's name.
const SiteLabel = "example.com/site"

// sites gives each site its own addresses, so that they can share a cluster.
var sites atomic.Int32

// Options are the ways in which sites differ.
type Options struct {
	// Name is the registrar's. The default is [Backend].
	Name string
	// Lines returns the lines of HAProxy's backend. The default is [Slots].
	Lines func(*Site) []string
	// Spec, if set, edits the registrar before it is created.
	Spec func(*v1alpha1.LBRegistrarSpec)
}

// Slots is the line that gives a site's backend slots.
var Slots = haproxytest.Slots(32, "inter 250ms")

// Site is an HAProxy in front of nodes, each with a server on an address of its own in 127.0.0.0/8.
type Site struct {
	Name  string
	Proxy *haproxytest.HAProxy
	// Report, if set, is told of each step.
	Report func(string)

	rig       *rig.Rig
	subnet    byte
	port      *port.Reservation
	addresses map[string]netip.Addr
	servers   map[string]*http.Server
}

// NewSite starts HAProxy and applies a registrar for it.
func NewSite(ctx context.Context, r *rig.Rig, opts Options) (_ *Site, err error) {
	s := &Site{
		Name: cmp.Or(opts.Name, Backend), rig: r, subnet: byte(sites.Add(1) - 1),
		addresses: map[string]netip.Addr{}, servers: map[string]*http.Server{},
	}
	if s.port, err = port.Reserve(port.Loopback); err != nil {
		return nil, err
	}
	backend := haproxytest.Backend{Name: Backend, Lines: []string{Slots}}
	if opts.Lines != nil {
		backend.Lines = opts.Lines(s)
	}
	// A check's timeout is its interval, unless it has its own.
	backend.Lines = append(backend.Lines, "timeout check 10s")
	if s.Proxy, err = haproxytest.Start(ctx,
		haproxytest.Options{Backends: []haproxytest.Backend{backend}}); err != nil {
		s.port.Release()
		return nil, err
	}
	registrar := &v1alpha1.LBRegistrar{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name},
		Spec: v1alpha1.LBRegistrarSpec{
			BackendSetName: Backend, Port: int32(s.port.Port()),
			NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{SiteLabel: s.Name}},
			// No drain ends early until HAProxy has run for this long.
			Drain: v1alpha1.Drain{Timeout: &metav1.Duration{Duration: 10 * time.Second}},
			HAProxy: &v1alpha1.HAProxy{
				Instances:     []v1alpha1.HAProxyInstance{{Name: "edge", Address: s.Proxy.Address}},
				CheckInterval: &metav1.Duration{Duration: 250 * time.Millisecond},
			},
		},
	}
	if opts.Spec != nil {
		opts.Spec(&registrar.Spec)
	}
	if _, err = r.Kube.Registrars.Create(ctx, registrar, metav1.CreateOptions{}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Address is where a node's server listens.
func (s *Site) Address(name string) netip.AddrPort {
	if _, known := s.addresses[name]; !known {
		s.addresses[name] = netip.AddrFrom4([4]byte{127, 0, s.subnet, byte(10 + len(s.addresses))})
	}
	return netip.AddrPortFrom(s.addresses[name], s.port.Port())
}

// CreateNode creates a node that the site's registrar selects.
func (s *Site) CreateNode(ctx context.Context, name string) error {
	_, err := s.rig.CreateNode(ctx, name, s.Address(name).Addr().String(), sandbox.WithLabel(SiteLabel, s.Name))
	return err
}

// Close stops HAProxy and the servers.
func (s *Site) Close() {
	for name := range s.servers {
		s.PowerOff(name)
	}
	s.Proxy.Stop()
	s.port.Release()
}

// URL is where clients send requests.
func (s *Site) URL() string { return s.Proxy.URL(Backend) }

// PowerOn starts a node's server.
func (s *Site) PowerOn(name string) (err error) {
	server, err := serve(name, s.Address(name))
	if err != nil {
		return fmt.Errorf("start a server on %s (on macOS, add it as an alias of lo0): %w", s.addresses[name], err)
	}
	s.servers[name] = server
	return nil
}

// PowerOff stops a node's server without warning, cutting its connections.
func (s *Site) PowerOff(name string) {
	_ = s.servers[name].Close()
	delete(s.servers, name)
}

// Join starts servers, creates their Nodes, and waits until all are healthy.
func (s *Site) Join(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := s.PowerOn(name); err != nil {
			return err
		}
		if err := s.CreateNode(ctx, name); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := s.Lbreg(ctx, "wait", "nodeclean/"+name); err != nil {
			return err
		}
		s.report("%s is healthy", name)
	}
	return nil
}

// Retire takes a node away as an autoscaler would: taint, stop, delete. With
// wait it has a termination hook, which waits for the node to be clean.
func (s *Site) Retire(ctx context.Context, name string, wait bool) error {
	if _, err := s.rig.Kubectl(ctx, "taint", "node", name, "ToBeDeletedByClusterAutoscaler=1:NoSchedule"); err != nil {
		return err
	}
	tainted := time.Now()
	if wait {
		if err := s.Lbreg(ctx, "wait", "node/"+name, "--for=clean"); err != nil {
			return err
		}
	}
	s.PowerOff(name)
	s.report("%s was powered off %.1f s after its taint", name, time.Since(tainted).Seconds())
	return s.rig.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

// Replace swaps the old nodes for new ones, one at a time.
func (s *Site) Replace(ctx context.Context, old, fresh []string, wait bool) error {
	for i := range old {
		if err := s.Join(ctx, fresh[i]); err != nil {
			return err
		}
		if err := s.Retire(ctx, old[i], wait); err != nil {
			return err
		}
	}
	return nil
}

// Lbreg runs a command that waits, for two minutes at most.
func (s *Site) Lbreg(ctx context.Context, args ...string) error {
	if output, err := s.rig.Command(ctx, append(args, "--timeout=2m")...).CombinedOutput(); err != nil {
		return fmt.Errorf("lbreg %v: %w\n%s", args, err, output)
	}
	return nil
}

func (s *Site) report(format string, args ...any) {
	if s.Report != nil {
		s.Report(fmt.Sprintf(format, args...))
	}
}

// Names returns prefix-1 to prefix-n.
func Names(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i+1)
	}
	return names
}
