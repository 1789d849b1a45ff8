package e2e

import (
	"slices"
	"strings"
	"testing"

	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

const existingFile = examplesDir + "/existing.yaml"

var existingNames = []string{"fixed-port", "one-service", "gateway.example.com"}

// existing is the balancers that existing.yaml names.
type existing struct{ lb, nlb *ocisim.Balancer }

// prepareExisting makes all that existing.yaml refers to, with the nodes 1 and 2.
func prepareExisting(w *World) existing {
	key := ocisim.DefaultKey()
	key.User, key.Tenancy = "ocid1.user.oc1..aaaaaaaaexampleuser", "ocid1.tenancy.oc1..aaaaaaaaexampletenancy"
	w.Rig.Sim.AddKey(key)
	w.PutSecret("edge-credentials", "balancer-key", map[string][]byte{"api_key.pem": key.PEM})
	w.AddNode(1)
	w.AddNode(2)
	w.Kubectl("apply", "--filename=testdata/services.yaml")
	return existing{
		lb:  w.AddBalancer("ocid1.loadbalancer.oc1.eu-frankfurt-1.aaaaaaaaexampleone", "shop_http", "shop_admin"),
		nlb: w.AddBalancer("ocid1.networkloadbalancer.oc1.eu-frankfurt-1.amaaaaaaexampletwo", "plain", "secure"),
	}
}

// eachSet visits every set with the backends that it should have.
func (e existing) eachSet(visit func(balancer *ocisim.Balancer, set string, want []ocisim.Backend)) {
	backends := func(port, weight int, nodes ...int) (list []ocisim.Backend) {
		for _, n := range nodes {
			list = append(list, ocisim.Backend{Name: At(port, n)[0], Address: IP(n), Port: port, Weight: weight})
		}
		return list
	}
	visit(e.lb, "shop_http", backends(31080, 2, 1, 2))
	visit(e.lb, "shop_admin", backends(31443, 1, 1, 2))
	visit(e.nlb, "plain", backends(32080, 1, 2))
	visit(e.nlb, "secure", backends(32443, 3, 2))
}

func (e existing) awaitSynced(w *World) {
	w.Helper()
	for _, name := range existingNames {
		w.AwaitSynced(name)
	}
	e.eachSet(func(balancer *ocisim.Balancer, set string, want []ocisim.Backend) {
		if got := balancer.Backends(set); !slices.Equal(got, want) {
			w.Errorf("set %q holds %+v, want %+v", set, got, want)
		}
	})
}

func TestExistingRegistrarsWorkUnchanged(t *testing.T) {
	w := suite.World(t)
	e := prepareExisting(w)
	w.Kubectl("apply", "--filename="+existingFile)
	w.Start()
	e.awaitSynced(w)
}

// It follows a newcomer from the first plan to pruning the CRDs again.
func TestMovingInAndOutWritesNothing(t *testing.T) {
	w := suite.OwnWorld(t, sandbox.Options{WithoutCRDs: true})
	e := prepareExisting(w)
	w.Contains(w.Lbreg("plan", "-f", existingFile), "shop_http add 10.0.0.1:31080 n1",
		"secure skip - n1 NoEndpoint", "6 to add")
	w.Contains(fails(w, 1, "status"), "CRDs are not installed", "deploy/crds")

	w.Kubectl("apply", "--filename=testdata/loose-crd.yaml")
	w.Must(w.Rig.AwaitCRDs(w.Context()))
	w.Kubectl("apply", "--filename="+existingFile)
	for _, name := range existingNames {
		w.Kubectl("patch", "lbregistrar", name, "--subresource=status", "--type=merge",
			`--patch={"status":{"phase":"READY"}}`)
	}
	e.eachSet(func(balancer *ocisim.Balancer, set string, want []ocisim.Backend) { balancer.Add(set, want...) })
	w.Contains(w.Lbreg("plan", "--exit-code"), "0 to add")
	w.Contains(fails(w, 1, "run"), "CRDs are not installed", "deploy/crds")

	// These would be refused at apply, had they come later.
	unsafe := map[string]func(*Spec){
		"region":   func(s *Spec) { s.APIKey.Region = "eu.example" },
		"set":      func(s *Spec) { s.BackendSetName = "../web" },
		"balancer": func(s *Spec) { s.LoadBalancerID += "/../web" },
	}
	for name, edit := range unsafe {
		w.Register(name, edit)
	}

	w.Must(w.Rig.InstallCRDs(w.Context()))
	w.Start()
	e.awaitSynced(w)
	for name := range unsafe {
		w.AwaitCondition(name, "Ready=False InvalidSpec")
	}
	for _, call := range w.Rig.Sim.Calls() {
		if !strings.Contains(call.Balancer, "example") {
			t.Errorf("an unsafe spec led to the call %+v", call)
		}
	}

	w.Edit("fixed-port", Deregister)
	w.AwaitSynced("fixed-port")
	w.Kubectl("delete", "--filename=../../deploy/crds", "--timeout=1m")
	if writes := w.Rig.Sim.Count(ocisim.PutSet); writes > 0 {
		t.Errorf("%d writes, want none", writes)
	}
}
