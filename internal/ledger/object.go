package ledger

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// ObjectName returns the name of a registrar's LBLedger for one balancer.
func ObjectName(registrar, balancer string) string { return hashed(registrar, balancer) }

// Label returns the value of [v1alpha1.RegistrarLabel] on a registrar's LBLedgers.
func Label(registrar string) string {
	if len(registrar) <= validation.LabelValueMaxLength {
		return registrar
	}
	return hashed(registrar, "")
}

// hashed is valid both as a name and as a label's value.
func hashed(registrar, balancer string) string {
	sum := sha256.Sum256([]byte(registrar + "/" + balancer))
	return fmt.Sprintf("%s-%x", strings.TrimRight(registrar[:min(len(registrar), 46)], ".-"), sum[:8])
}

// NewObject returns the LBLedger that stores a record.
func NewObject(r *v1alpha1.LBRegistrar, cluster types.UID, record v1alpha1.BalancerRecord) *v1alpha1.LBLedger {
	return &v1alpha1.LBLedger{
		ObjectMeta: metav1.ObjectMeta{
			Name: ObjectName(r.Name, record.ID), Labels: map[string]string{v1alpha1.RegistrarLabel: Label(r.Name)},
		},
		Spec: v1alpha1.LBLedgerSpec{Registrar: r.Name, RegistrarUID: r.UID, Cluster: cluster, Record: record},
	}
}

// Join returns a shallow copy of the registrar, with its Ledger put together
// from the LBLedgers that have its name. Read the registrar before them: a
// migration stores a record in its LBLedger before it removes it from the status.
func Join(r *v1alpha1.LBRegistrar, objects ...*v1alpha1.LBLedger) *v1alpha1.LBRegistrar {
	var all v1alpha1.Ledger
	if legacy := r.Status.LegacyLedger; legacy != nil {
		// These take precedence. An LBLedger beside one is a copy, or is left from before a rollback.
		all.Cluster, all.Balancers = legacy.Cluster, slices.Clone(legacy.Balancers)
	}
	_, claimed := r.Annotations[v1alpha1.ClusterAnnotation]
	for _, object := range objects {
		own, id := object.Spec.RegistrarUID == r.UID, object.Spec.Record.ID
		// An earlier registrar's backends are never inherited, but its cluster still reveals a restored backup.
		if own || !claimed {
			all.Cluster = cmp.Or(all.Cluster, object.Spec.Cluster)
		}
		if own && !Has(&all, id) {
			all.Balancers = append(all.Balancers, object.Spec.Record)
		}
	}
	slices.SortFunc(all.Balancers, func(a, b v1alpha1.BalancerRecord) int { return cmp.Compare(a.ID, b.ID) })

	joined := *r
	joined.Ledger = nil
	if all.Cluster != "" {
		joined.Ledger = &all
	}
	return &joined
}

// JoinAll is [Join] for many registrars.
func JoinAll(registrars []*v1alpha1.LBRegistrar, objects []*v1alpha1.LBLedger) []*v1alpha1.LBRegistrar {
	byRegistrar := ByRegistrar(objects)
	joined := make([]*v1alpha1.LBRegistrar, len(registrars))
	for i, r := range registrars {
		joined[i] = Join(r, byRegistrar[r.Name]...)
	}
	return joined
}

// ByRegistrar groups LBLedgers by the name of their registrar, and keeps their order.
func ByRegistrar(objects []*v1alpha1.LBLedger) map[string][]*v1alpha1.LBLedger {
	groups := map[string][]*v1alpha1.LBLedger{}
	for _, object := range objects {
		groups[object.Spec.Registrar] = append(groups[object.Spec.Registrar], object)
	}
	return groups
}

// Has reports whether a ledger, which may be nil, has a record of the balancer.
func Has(l *v1alpha1.Ledger, balancer string) bool {
	return l != nil &&
		slices.ContainsFunc(l.Balancers, func(r v1alpha1.BalancerRecord) bool { return r.ID == balancer })
}

// HasBackends reports whether any of the records lists a backend.
func HasBackends(records ...v1alpha1.BalancerRecord) bool {
	for range (&v1alpha1.Ledger{Balancers: records}).Backends() {
		return true
	}
	return false
}
