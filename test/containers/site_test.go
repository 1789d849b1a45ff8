package containers

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// site is one install on a network of its own, and a [scenario.Deployment].
//
// Containers are slow to start, so NATS and the functions run on from one
// scenario to the next, as they do when a bridge is replaced.
type site struct {
	// replicas is how many bridges run, and how many reconciles when they pull.
	replicas int
	// idle is how long a function behind HTTP runs on after its last request.
	idle time.Duration
	// refusalsExpected allows "forbidden" errors: a restarted API server gives them until it has read its roles.
	refusalsExpected bool

	docker    *docker
	shipped   *manifests
	transport transport
	network   *testcontainers.DockerNetwork
	gateway   netip.Addr
	dir       string
	cloud     *cloud

	// The rest belongs to one cluster.
	cluster  *sandbox.Cluster
	nats     []*pod
	pullers  []*pod
	services map[bus.Function]*service
	// bridges has the replicas for each list of extra settings.
	bridges map[string][]*pod

	mu   sync.Mutex
	pods []*pod
}

func newSite(t *testing.T, d *docker, shipped *manifests, transport transport) *site {
	s := &site{replicas: 1, idle: 10 * time.Second, docker: d, shipped: shipped, transport: transport, dir: t.TempDir()}
	var err error
	s.network, err = network.New(t.Context(), network.WithInternal(), network.WithLabels(d.labels))
	check.NoError(t, err)
	found, err := d.NetworkInspect(t.Context(), s.network.ID, client.NetworkInspectOptions{})
	check.NoError(t, err)
	s.gateway = found.Network.IPAM.Config[0].Gateway
	s.cloud = &cloud{}
	s.cloud.Server, err = s.serve(s.cloud)
	check.NoError(t, err)
	t.Cleanup(func() {
		check.NoError(t, s.uninstall())
		s.cloud.Close()
	})
	return s
}

func (s *site) clusterOptions() sandbox.Options { return sandbox.Options{Address: s.gateway} }

// serve listens where the pods can reach.
func (s *site) serve(handler http.Handler) (*httptest.Server, error) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(s.gateway, 0).String())
	if err != nil {
		return nil, err
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	return server, nil
}

// Start implements [scenario.Deployment]. The settings are for the bridge.
func (s *site) Start(t testing.TB, r *rig.Rig, env ...string) scenario.Controller {
	t.Helper()
	c := &controller{t: t, site: s, rig: r}
	defer func() {
		if t.Failed() {
			t.Log(c.collectLogs())
		}
	}()
	s.cloud.sim.Store(r.Sim)
	if r.Cluster != s.cluster { // a suite replaces its cluster after a failure
		check.NoError(t, s.uninstall())
		s.install(t, r.Cluster)
	}
	key := strings.Join(env, " ")
	for i := len(s.bridges[key]); i < s.replicas; i++ {
		bridge, err := s.newBridge(env)
		check.NoError(t, err)
		s.bridges[key] = append(s.bridges[key], bridge)
	}
	c.bridges = s.bridges[key]
	stopped := slices.DeleteFunc(slices.Concat(c.bridges, s.pullers), func(p *pod) bool { return p.address() != "" })
	check.NoError(t, together((*pod).start, stopped...))
	return c
}

func (s *site) install(t testing.TB, cluster *sandbox.Cluster) {
	s.cluster, s.bridges, s.services = cluster, map[string][]*pod{}, map[bus.Function]*service{}
	for _, source := range []string{"--filename=" + s.shipped.knativeCRD, "--kustomize=" + s.shipped.folder} {
		_, err := cluster.Kubectl(t.Context(), "apply", "--server-side", "--force-conflicts", source)
		check.NoError(t, err)
		check.NoError(t, cluster.AwaitCRDs(t.Context()))
	}
	check.NoError(t, s.startNATS())
	for _, function := range bus.Functions {
		var err error
		if s.transport == overHTTP {
			s.services[function], err = s.newService(function)
		} else {
			err = s.addPullers(function)
		}
		check.NoError(t, err)
	}
}

func (s *site) uninstall() error {
	if s.cluster == nil {
		return nil
	}
	for _, service := range s.services {
		service.close()
	}
	err := s.remove(s.allPods()...)
	s.cluster.Stop()
	s.cluster, s.pullers = nil, nil
	return err
}

func (s *site) allPods() []*pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pods)
}

// remove deletes pods, with their storage.
func (s *site) remove(pods ...*pod) error {
	s.mu.Lock()
	s.pods = slices.DeleteFunc(s.pods, func(p *pod) bool { return slices.Contains(pods, p) })
	s.mu.Unlock()
	return together(func(p *pod) error { return p.Terminate(background, testcontainers.StopTimeout(0)) }, pods...)
}

func (s *site) newBridge(env []string) (*pod, error) {
	o := podOptions{name: "bridge", ready: ":8081/healthz", env: slices.Clone(env)}
	for _, function := range bus.Functions {
		address := ""
		if service := s.services[function]; service != nil {
			address = service.front.URL
		}
		o.env = append(o.env, fmt.Sprintf("LBREG_%s_URL=%s", strings.ToUpper(string(function)), address))
	}
	if s.transport == pull {
		o.args = []string{"run", "--components=bridge"}
	}
	return s.newComponent(s.shipped.bridge, o)
}

func (s *site) addPullers(function bus.Function) error {
	name, replicas := string(function), 1
	if function == bus.Reconcile {
		replicas = s.replicas
	}
	for range replicas {
		p, err := s.newComponent(s.shipped.functions[function], podOptions{
			name: name, ready: ":8081/healthz", args: []string{"run", "--components=" + name},
			// Behind HTTP, nodeevents has no NATS user.
			env: []string{
				"LBREG_NATS_USER=" + name,
				"LBREG_NATS_PASSWORD=" + s.shipped.nats.env[strings.ToUpper(name)+"_PASSWORD"],
			},
		})
		if err != nil {
			return err
		}
		s.pullers = append(s.pullers, p)
	}
	return nil
}

// newComponent creates a pod of lbreg's, with the identity that a kubelet would give it.
func (s *site) newComponent(w workload, o podOptions) (*pod, error) {
	apiServer, err := url.Parse(s.cluster.Config.Host)
	if err != nil {
		return nil, err
	}
	token := func(audiences ...string) []byte {
		issued, failure := s.cluster.Client.CoreV1().ServiceAccounts(rig.Namespace).CreateToken(background,
			w.ServiceAccountName,
			&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}},
			metav1.CreateOptions{})
		err = errors.Join(err, failure)
		return []byte(issued.Status.Token)
	}
	o.volumes = map[string]map[string][]byte{
		"/var/run/secrets/kubernetes.io/serviceaccount": {
			"token": token(), "ca.crt": s.cluster.Config.CAData, "namespace": []byte(rig.Namespace),
		},
	}
	for _, volume := range w.Volumes {
		if volume.Projected == nil {
			continue
		}
		files := map[string][]byte{}
		for _, source := range volume.Projected.Sources {
			files[source.ServiceAccountToken.Path] = token(source.ServiceAccountToken.Audience)
		}
		o.volumes[install.MountPath(w.PodSpec, volume.Name)] = files
	}
	if err != nil {
		return nil, err
	}
	o.name = fmt.Sprint(o.name, "-", len(s.allPods()))
	o.env = append(o.env, "KUBERNETES_SERVICE_HOST="+apiServer.Hostname(),
		"KUBERNETES_SERVICE_PORT="+apiServer.Port(), "LBREG_OCI_ENDPOINT="+s.cloud.URL)
	return s.newPod(w, o)
}

// controller is a site while it serves one rig.
type controller struct {
	t       testing.TB
	site    *site
	rig     *rig.Rig
	bridges []*pod
}

// Stop implements [scenario.Controller].
func (c *controller) Stop() error {
	err := together((*pod).stop, c.bridges...)
	// A test that is still running means a restart of everything.
	restart := c.t.Context().Err() == nil
	if restart {
		err = errors.Join(err, together((*pod).stop, c.site.pullers...))
	}
	for _, service := range c.site.services {
		if restart {
			service.ScaleToZero()
		}
		err = errors.Join(err, service.TakeErrors())
	}
	log := c.collectLogs()
	for line := range strings.Lines(log) {
		switch {
		case strings.Contains(line, "Permissions Violation"),
			strings.Contains(line, "is forbidden") && !c.site.refusalsExpected:
			err = errors.Join(err, fmt.Errorf("a shipped permission is missing: %s", line))
		case strings.Contains(line, "take the lease") && strings.Contains(line, "wrong last sequence"):
			err = errors.Join(err, fmt.Errorf("a lease that was held was taken for a failure: %s", line))
		}
	}
	earlier, _ := os.ReadFile(c.rig.LogFile())
	return errors.Join(err, os.WriteFile(c.rig.LogFile(), append(earlier, log...), 0o600))
}

func (c *controller) collectLogs() string {
	var log strings.Builder
	for _, p := range c.site.allPods() {
		if err := p.collectLog(&log); err != nil {
			c.t.Errorf("read the log of %s: %v", p.name, err)
		}
	}
	return log.String()
}
