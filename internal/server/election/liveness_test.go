package election

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// oneLease is an API server with a Lease that is made afresh for each list.
type oneLease struct {
	kubernetes.Interface
	lease func() *coordinationv1.Lease
}

type leaseGroup struct {
	coordinationclient.CoordinationV1Interface
	lease func() *coordinationv1.Lease
}

type leaseClient struct {
	coordinationclient.LeaseInterface
	lease func() *coordinationv1.Lease
}

func (c oneLease) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return leaseGroup{lease: c.lease}
}

func (g leaseGroup) Leases(string) coordinationclient.LeaseInterface {
	return leaseClient{lease: g.lease}
}

func (c leaseClient) List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	return &coordinationv1.LeaseList{Items: []coordinationv1.Lease{*c.lease()}}, nil
}

func (leaseClient) Update(
	_ context.Context, l *coordinationv1.Lease, _ metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	return l, nil
}

func TestFindOutage(t *testing.T) {
	for name, tc := range map[string]struct {
		holder, namespace, silent string
		// age is how old a renewal looks. Without renews, it is always the same one.
		age    time.Duration
		renews bool
		says   string
	}{
		"running":               {holder: "a", renews: true},
		"with a slow clock":     {holder: "a", renews: true, age: time.Hour},
		"with a fast clock":     {holder: "a", renews: true, age: -time.Hour},
		"killed":                {holder: "a", age: 5 * time.Minute, says: "this status is 5m3s old"},
		"killed, dated ahead":   {holder: "a", age: -time.Hour, says: "has not renewed its Lease"},
		"just stopped":          {says: "lbreg is not running"},
		"a node that is lbreg":  {holder: "a", renews: true, namespace: "kube-node-lease", says: "has no Lease"},
		"reconcile gone silent": {holder: "a", renews: true, silent: "reconcile", says: "reconcile is not running"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				at := time.Now()
				leases := annotatedLeases{leaseClient{}, func() Silence { return Silence{tc.silent, at} }}
				outage, err := FindOutage(t.Context(), oneLease{lease: func() *coordinationv1.Lease {
					if tc.renews {
						at = time.Now().Truncate(retryPeriod)
					}
					// An earlier leader's annotation must not stay.
					meta := metav1.ObjectMeta{
						Namespace: tc.namespace, Annotations: map[string]string{silentAnnotation: "status"},
					}
					spec := coordinationv1.LeaseSpec{
						HolderIdentity: &tc.holder, RenewTime: &metav1.MicroTime{Time: at.Add(-tc.age)},
					}
					lease, _ := leases.Update(t.Context(), &coordinationv1.Lease{ObjectMeta: meta, Spec: spec},
						metav1.UpdateOptions{})
					return lease
				}}, "")
				if err != nil || (outage == nil) != (tc.says == "") {
					t.Fatalf("got %+v and %v", outage, err)
				}
				if outage != nil && !strings.Contains(outage.Describe(time.Now()), tc.says) {
					t.Errorf("it says %q", outage.Describe(time.Now()))
				}
			})
		})
	}
}
