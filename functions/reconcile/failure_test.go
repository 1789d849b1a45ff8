package reconcile

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func TestBackoffEndsWhenAWatchedBalancerIsBack(t *testing.T) {
	now := time.Now()
	for name, tc := range map[string]struct {
		failure        v1alpha1.Failure
		changed, waits bool
	}{
		"still down":      {v1alpha1.Failure{Reason: v1alpha1.ReasonBalancerUnavailable}, false, true},
		"back":            {v1alpha1.Failure{Reason: v1alpha1.ReasonBalancerUnavailable}, true, false},
		"a failed write":  {v1alpha1.Failure{Reason: v1alpha1.ReasonBalancerUnavailable, Set: "web"}, true, true},
		"bad credentials": {v1alpha1.Failure{Reason: v1alpha1.ReasonCredentialsInvalid}, true, true},
	} {
		tc.failure.NotBefore = metav1.NewMicroTime(now.Add(30 * time.Second))
		r := &registrar{LBRegistrar: &v1alpha1.LBRegistrar{}, record: v1alpha1.BalancerRecord{Failure: &tc.failure}}
		s := &balancerSync{
			Function: &Function{Now: func() time.Time { return now }},
			cluster:  &snapshot.Snapshot{}, balancerChanged: tc.changed,
		}
		if got := s.backingOff(r); got != tc.waits {
			t.Errorf("%s: backing off is %t", name, got)
		}
	}
}
