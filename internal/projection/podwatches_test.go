package projection_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/projection"
)

func TestManyFormerPodsShareOneWatch(t *testing.T) {
	for pods, want := range map[int]int{16: 16, 17: 1, 1000: 1} {
		c := newCluster(t, v1alpha1.LBRegistrarSpec{})
		var set v1alpha1.SetRecord
		for i := range pods {
			name := fmt.Sprint("shop/web-", i)
			set.Backends = append(set.Backends, v1alpha1.BackendRecord{Pod: name, PodUID: types.UID(name)})
		}
		c.web.Ledger = &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{Sets: []v1alpha1.SetRecord{set}}}}
		registrars := []*v1alpha1.LBRegistrar{c.web}
		watches := projection.PodWatches(c.caches, &c.Snapshot(c.now).Head, registrars)
		if len(watches) != want {
			t.Errorf("%d pods have %d watches, want %d", pods, len(watches), want)
		}

		// Each watch finds nothing, which proves that every pod is gone.
		for selector := range watches {
			c.caches.Backends[selector] = projection.NewCaches().Nodes
		}
		if gone := c.Advance(c.now.Add(time.Second), c.caches, registrars, projection.Dirty{}).Pods; len(gone) != pods {
			t.Errorf("%d of %d pods are gone", len(gone), pods)
		}
		if left := projection.PodWatches(c.caches, &c.Snapshot(c.now).Head, registrars); len(left) > 0 {
			t.Errorf("%d watches are left", len(left))
		}
	}
}
