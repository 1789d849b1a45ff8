package wake

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/phase"
	"github.com/lbreg/lbreg/internal/plan"
)

// ledgerChanged wakes status for the nodes whose phase may have moved. A failure
// in a record never wakes reconcile, or it would cancel its own backoff.
func (w *waker) ledgerChanged(earlier *v1alpha1.LBRegistrar, now *interest) {
	named := now.Spec.BalancerIDs()
	for _, id := range now.BalancerIDs() {
		had, has := ledger.Has(earlier.Ledger, id), ledger.Has(now.Ledger, id)
		deleted := had && !has
		// Ledgers have a watch of their own, so one may arrive after the edit that left its balancer.
		arrivedLate := !had && has && !slices.Contains(named, id)
		if deleted || arrivedLate {
			w.wakeBalancer(id, "")
		}
	}
	// A former set waits for this, and stops polling after a while.
	if hasFormerSet(now.LBRegistrar) && plan.NamedSetsServe(now.LBRegistrar) && !plan.NamedSetsServe(earlier) {
		w.wakeBalancers(now.LBRegistrar, "")
	}

	was, is := backendsByNode(earlier.Ledger), backendsByNode(now.Ledger)
	noticesChanged := !slices.Equal(notices(earlier), notices(now.LBRegistrar))
	var changed []*v1alpha1.BackendRecord
	for name := range sets.KeySet(was).Union(sets.KeySet(is)) {
		// A held node's conditions quote the notice that says why it is held.
		held := slices.ContainsFunc(is[name], func(b *v1alpha1.BackendRecord) bool { return b.Held != "" })
		if name != "" && (held && noticesChanged || !equality.Semantic.DeepEqual(was[name], is[name])) {
			w.wakeNode(name, "")
			changed = append(append(changed, was[name]...), is[name]...)
		}
	}
	if slices.Contains(obstacles(now.LBRegistrar), v1alpha1.ReasonDuplicateAddress) {
		w.wakeNodesAt(changed)
	}
	if noticesChanged {
		w.wakeFlapping(now.Ledger)
	}
	firstRead := phase.Unread(earlier) != phase.Unread(now.LBRegistrar)
	if firstRead || !slices.Equal(obstacles(earlier), obstacles(now.LBRegistrar)) {
		w.wakeNodesOf(now, "")
	}
}

func hasFormerSet(r *v1alpha1.LBRegistrar) bool {
	return r.Ledger != nil && slices.ContainsFunc(r.Ledger.Balancers, func(record v1alpha1.BalancerRecord) bool {
		return ledger.HasFormerSet(&r.Spec, &record)
	})
}

// wakeNodesAt wakes the nodes that share an address with one of the backends, and may wait for it.
func (w *waker) wakeNodesAt(backends []*v1alpha1.BackendRecord) {
	addresses := sets.New[string]()
	for _, b := range backends {
		addresses.Insert(b.AddrPort().Addr().String())
	}
	for _, node := range w.Cluster.Nodes {
		if slices.ContainsFunc(node.Addresses, func(a v1alpha1.NodeAddress) bool { return addresses.Has(a.Address) }) {
			w.wakeNode(node.Name, "")
		}
	}
}

// wakeFlapping wakes the nodes whose return may be delayed. They have no backend whose change would.
func (w *waker) wakeFlapping(l *v1alpha1.Ledger) {
	flapping := sets.New[types.UID]()
	for _, record := range cmp.Or(l, &v1alpha1.Ledger{}).Balancers {
		for _, set := range record.Sets {
			for _, flap := range set.Flaps {
				if flap.Count > 1 {
					flapping.Insert(flap.NodeUID)
				}
			}
		}
	}
	for _, node := range w.Cluster.Nodes {
		if flapping.Has(node.UID) {
			w.wakeNode(node.Name, "")
		}
	}
}

func backendsByNode(l *v1alpha1.Ledger) map[string][]*v1alpha1.BackendRecord {
	byNode := map[string][]*v1alpha1.BackendRecord{}
	for _, backend := range l.Backends() {
		byNode[backend.Node] = append(byNode[backend.Node], backend)
	}
	return byNode
}

func notices(r *v1alpha1.LBRegistrar) (all []v1alpha1.Notice) {
	for _, record := range cmp.Or(r.Ledger, &v1alpha1.Ledger{}).Balancers {
		all = append(all, record.Notices...)
	}
	return all
}

// obstacles lists what a ledger says that may affect any node of its registrar.
func obstacles(r *v1alpha1.LBRegistrar) []v1alpha1.Reason {
	var reasons []v1alpha1.Reason
	for _, record := range cmp.Or(r.Ledger, &v1alpha1.Ledger{}).Balancers {
		if outdated := ledger.Outdated(r, &record); outdated != "" {
			reasons = append(reasons, outdated)
		}
		if record.Failure != nil {
			reasons = append(reasons, record.Failure.Reason)
		}
		for _, notice := range record.Notices {
			keepsOut := notice.Reason == v1alpha1.ReasonOverCapacity || notice.Reason == v1alpha1.ReasonDuplicateAddress
			if keepsOut || ledger.IsFailure(notice) {
				reasons = append(reasons, notice.Reason)
			}
		}
	}
	return reasons
}
