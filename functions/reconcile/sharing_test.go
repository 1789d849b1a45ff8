package reconcile

import (
	"testing"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

func TestAFirstRecordAffectsTheRegistrarsThatNameItsSet(t *testing.T) {
	naming := func(set v1alpha1.SetName) *registrar {
		spec := v1alpha1.LBRegistrarSpec{LoadBalancerID: "lb", BackendSetName: set, Port: 80}
		return &registrar{LBRegistrar: &v1alpha1.LBRegistrar{Spec: spec}, record: v1alpha1.BalancerRecord{ID: "lb"}}
	}
	first, sharing, apart := naming("web"), naming("web"), naming("api")
	s := &balancerSync{registrars: []*registrar{first, sharing, apart}}
	next := v1alpha1.BalancerRecord{ID: "lb", Sets: []v1alpha1.SetRecord{
		{Name: "web", Backends: []v1alpha1.BackendRecord{{Address: "10.0.0.1:80"}}},
	}}
	if affected := s.affectedBy(first, &next); len(affected) != 1 || affected[0] != sharing {
		t.Errorf("got %v", affected)
	}
	if first.record = next; len(s.affectedBy(first, &next)) > 0 {
		t.Error("a record that does not change affects others")
	}
}
