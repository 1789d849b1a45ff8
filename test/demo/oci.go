package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
)

// ociStory has nodes join and leave a simulated OCI load balancer.
func ociStory(s *stage) error {
	const vm = "192.168.7.7:8080"
	balancer := s.Sim.AddBalancer(ocisim.LoadBalancerID("demo"))
	balancer.AddSet("web", ocisim.SetOptions{})
	balancer.Add("web", ocisim.Backend{Address: "192.168.7.7", Port: 8080})
	balancer.SetWriteDuration(300 * time.Millisecond)
	expect := func(backends ...string) {
		s.await("the balancer's backends", func() error {
			if got := balancer.Endpoints("web"); !slices.Equal(got, backends) {
				return fmt.Errorf("got %v, want %v", got, backends)
			}
			return nil
		})
		s.awaitSynced("web")
	}

	registrar := rig.Registrar("web", balancer.ID, "web", 30080)
	registrar.Spec.Drain.Timeout = &metav1.Duration{Duration: 3 * time.Second}
	file := s.writeManifest(registrar)

	s.title("Two nodes, and a balancer that already holds a VM. What would a registrar do?")
	s.createNode("worker-1", "10.0.0.1")
	s.createNode("worker-2", "10.0.0.2")
	s.lbreg("plan", "-f", file)

	s.title("Start lbreg and create the registrar")
	s.startLbreg()
	s.followEvents()
	s.background.Go(s.followBalancer)
	s.createRegistrar(registrar)
	expect("10.0.0.1:30080", "10.0.0.2:30080", vm)

	s.title("worker-3 joins the cluster")
	s.createNode("worker-3", "10.0.0.3")
	expect("10.0.0.1:30080", "10.0.0.2:30080", "10.0.0.3:30080", vm)

	s.title("worker-1 is deleted, and leaves at once")
	s.deleteNode("worker-1")
	expect("10.0.0.2:30080", "10.0.0.3:30080", vm)

	s.title("The autoscaler taints worker-2 for scale-down: it drains for 3 s, then leaves")
	s.taintNode("worker-2", "ToBeDeletedByClusterAutoscaler")
	s.awaitPhase("worker-2", v1alpha1.PhaseDraining)
	s.lbreg("phases", "worker-2")
	expect("10.0.0.3:30080", vm)

	s.title("The result, with the VM untouched")
	s.lbreg("status")

	s.title("Why did worker-2 leave? The event log knows")
	s.lbreg("why", "worker-2")
	return s.err
}

func (s *stage) followBalancer() {
	for change := range s.Sim.Changes(s.ctx) {
		var backends []string
		for _, backend := range change.After {
			if backends = append(backends, backend.Endpoint()); backend.Drain {
				backends[len(backends)-1] += " (draining)"
			}
		}
		slices.Sort(backends)
		s.report("balancer", change.Set+" = "+strings.Join(backends, ", "))
	}
}

func (s *stage) writeManifest(registrar *v1alpha1.LBRegistrar) (path string) {
	path = filepath.Join(s.Dir, "registrar.yaml")
	s.do(func() error {
		manifest, err := yaml.Marshal(registrar)
		if err != nil {
			return err
		}
		return os.WriteFile(path, manifest, 0o600)
	})
	return path
}
