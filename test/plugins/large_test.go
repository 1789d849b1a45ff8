package plugins_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Untrimmed, this ledger is past etcd's limit on an object.
func TestLargestLedgerWithAWeightHookSavesAndDrains(t *testing.T) {
	const nodes = 2048
	w := suite.OwnWorld(t, sandbox.Options{})
	w.LB.SetLimits(nodes, nodes)
	backends := make([]ocisim.Backend, nodes)
	w.Must(parallel.Runner{}.Each(nodes, func(i int) error {
		name := strings.Repeat(strings.Repeat("n", 61)+".", 4) + fmt.Sprintf("%05d", i)
		backends[i] = ocisim.Backend{Address: fmt.Sprintf("10.1.%d.%d", i/250, i%250+1), Port: scenario.Port, Weight: 1}
		_, err := w.Rig.CreateNode(w.Context(), name, backends[i].Address, size("3"),
			sandbox.WithLabel(corev1.LabelHostname, fmt.Sprint(i)), sandbox.WithLabel("first", fmt.Sprint(i == 0)))
		return err
	}))
	w.LB.Add(scenario.Web, backends...)
	// NodeCleans play no part here, and making them would take most of the time.
	lbreg := must(process.Start(w.Rig.Command(w.Context(), "run", "--components=bridge,reconcile"), w.Rig.LogFile()))
	defer lbreg.Kill()
	w.Eventually("lbreg to start", func() error {
		if !strings.Contains(w.Logs(), "watching the cluster") {
			return fmt.Errorf("its log is %q", w.Logs())
		}
		return nil
	})
	join(w, example("label-weight"))

	await := func(what string, want int, counts func(*v1alpha1.BackendRecord) bool) {
		w.Helper()
		w.AwaitLedger(scenario.Web, what, func(record *v1alpha1.BalancerRecord) bool {
			got := 0
			for _, b := range record.Backends() {
				if counts(b) {
					got++
				}
			}
			return got == want && record.Write == nil && record.LastWrite != nil
		})
	}
	w.Register(scenario.Web, weighted(v1alpha1.Fail), scenario.DrainFor(time.Hour))
	await("every backend", nodes, func(b *v1alpha1.BackendRecord) bool { return b.Registered })
	w.Edit(scenario.Web, func(s *scenario.Spec) {
		s.NodeSelector, s.MinBackends = &metav1.LabelSelector{MatchLabels: map[string]string{"first": "true"}},
			new(int32(1))
	})
	await("the drains", nodes-1, func(b *v1alpha1.BackendRecord) bool { return b.DrainStart != nil })
	for _, b := range w.LB.Backends(scenario.Web) {
		if b.Weight != 3 || b.Drain == (b.Address == backends[0].Address) {
			t.Fatalf("the balancer has %+v", b)
		}
	}
}
