package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
)

func TestSmokeAgainstTheSandbox(t *testing.T) {
	k := install.New(t).StartKnative(time.Second)
	balancer := k.Sim.AddBalancer(ocisim.LoadBalancerID("smoke"))
	balancer.AddSet("scratch", ocisim.SetOptions{})
	balancer.Add("scratch", ocisim.Backend{Address: "192.168.7.7", Port: 8080})
	_, err := k.CreateNode(t.Context(), "worker-1", "10.0.0.1")
	k.Must(err)

	registrar := rig.Registrar("web", balancer.ID, "scratch", 30080)
	registrar.Spec.Ownership = "Exclusive" // which the check must not obey
	manifest, err := yaml.Marshal(registrar)
	k.Must(err)
	file := filepath.Join(t.TempDir(), "registrar.yaml")
	k.Must(os.WriteFile(file, []byte("\ufeff# scratch\r\n"+strings.ReplaceAll(string(manifest), "\n", "\r\n")), 0o600))
	spec, err := readSpec(file)
	k.Must(err)
	var out strings.Builder
	s := &smoke{kube: k.Kube, spec: spec, out: &out, patience: time.Minute}
	wantFailure := func(want string) {
		t.Helper()
		if err := s.run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want a failure with %q", err, want)
		}
	}

	wantFailure("no bridge holds the Lease")
	k.StartBridge()
	out.Reset()
	k.Must(s.run(t.Context()))
	if strings.Count(out.String(), "ok  ") != 7 {
		t.Errorf("not every step ran:\n%s", &out)
	}
	if starts := k.Functions[bus.Reconcile].Usage().ColdStarts; starts < 2 {
		t.Errorf("reconcile started %d times, so it never woke from zero", starts)
	}
	if got := balancer.Endpoints("scratch"); !slices.Equal(got, []string{"192.168.7.7:8080"}) {
		t.Errorf("the set is left with %v, want only the backend that it began with", got)
	}
	if writes := len(balancer.Writes()); writes < 3 {
		t.Errorf("the balancer saw %d writes, want at least an addition, a new weight and a removal", writes)
	}

	registrar.Spec.Suspend = true
	_, err = k.Kube.Registrars.Create(t.Context(), registrar, metav1.CreateOptions{})
	k.Must(err)
	wantFailure("the registrar web uses it")
}
