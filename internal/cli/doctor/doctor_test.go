package doctor

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// test/oncall breaks a real install. These are the faults that it would take minutes or another cluster to make.
func TestFaultsThatNeedNoCluster(t *testing.T) {
	withRegistrar := func(edit func(*v1alpha1.LBRegistrar)) *doctor {
		r := &v1alpha1.LBRegistrar{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		r.Spec.LoadBalancerID = "lb"
		edit(r)
		return &doctor{registrars: []*v1alpha1.LBRegistrar{r}}
	}
	foreign := withRegistrar(func(r *v1alpha1.LBRegistrar) {
		r.Status.Conditions = []metav1.Condition{{Type: v1alpha1.StalledCondition, Reason: "ForeignLedger"}}
	})
	unhealthy := withRegistrar(func(r *v1alpha1.LBRegistrar) {
		r.Ledger = &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{ID: "lb", Notices: []v1alpha1.Notice{
			{Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonNoHealthyBackend, Message: "none is healthy"},
		}}}}
	})
	stuck := &doctor{outage: &election.Outage{Component: "reconcile", Since: time.Now()}}
	expired, _, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "a", MaxAge: time.Minute})
	check.NoError(t, err)
	secret := &corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: expired}}

	for name, c := range map[string]struct {
		run  func(context.Context, *report)
		want Result
		says string
	}{
		"an old cluster":       {func(_ context.Context, r *report) { checkVersion(r, "v1.29.9-eks-1") }, Failed, "too old"},
		"no version":           {func(_ context.Context, r *report) { checkVersion(r, "v0.0.0-master") }, Unknown, "v0.0.0"},
		"a stuck function":     {stuck.checkFunctions, Failed, "reconcile is not running"},
		"a restored registrar": {foreign.checkBalancers, Failed, "lbreg release web"},
		"no healthy backend":   {unhealthy.checkBalancers, Failed, "none is healthy"},
		"an expired certificate": {
			func(_ context.Context, r *report) { checkExpiry(r, foreign.registrars[0], secret) }, Failed, "expired on",
		},
	} {
		r := &report{}
		c.run(t.Context(), r)
		if f := r.findings[0]; f.Result != c.want || f.Fix == "" || !strings.Contains(f.Message+f.Fix, c.says) {
			t.Errorf("%s: got %+v, want %s with %q", name, f, c.want, c.says)
		}
	}
}
