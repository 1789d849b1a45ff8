package wake

import (
	"reflect"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

const (
	// slowWrite is how long a balancer's writes must take before saving one is worth a wait.
	slowWrite = time.Second
	// maxBurst bounds that wait.
	maxBurst = 10 * time.Second
)

// Bursts has, by balancer, the wake-ups that wait for more pods to change.
//
// A rollout changes many pods within seconds. If the first began a slow write, the others would wait for its end and
// need a second. So a wake-up waits until no pod has changed for a tenth of a write, and for one write at most.
type Bursts map[string]burst

type burst struct {
	began, due time.Time
	cause      string
}

// Due returns when the next batch must run, or zero.
func (b Bursts) Due() (first time.Time) {
	for _, waiting := range b {
		if first.IsZero() || waiting.due.Before(first) {
			first = waiting.due
		}
	}
	return first
}

// podMayWait reports whether no request fails while a change waits: the pod did not serve, or its deletion is held.
// A hold that has waited for a replacement is near its deadline.
func podMayWait(change event.PodChange) bool {
	before, after := change.Before, change.After
	if before == nil || after == nil {
		return before == nil
	}
	held := after.Hold != nil && !after.Hold.NoReplacement && after.Ready && !after.Terminating
	return slices.Equal(before.Addresses, after.Addresses) && (!before.Ready || held)
}

// nodeMayWait reports whether all that changed are holds of the node's pods, for which the node itself need not drain.
func nodeMayWait(change event.NodeChange) bool {
	rest := func(node event.Node) event.Node {
		holds := node.Holds
		node.Holds, node.Cause = nil, ""
		for _, hold := range holds {
			if hold.Pod == "" || len(hold.Drains) > 0 {
				node.Holds = append(node.Holds, hold)
			}
		}
		return node
	}
	return change.Before != nil && change.After != nil && reflect.DeepEqual(rest(*change.Before), rest(*change.After))
}

// wakeBalancersFor is [waker.wakeBalancers] for a change that may be part of a burst.
func (w *waker) wakeBalancersFor(r *v1alpha1.LBRegistrar, cause string, mayWait bool) {
	for _, id := range r.BalancerIDs() {
		record := ledger.FindBalancer(r, id)
		last := record.LastWrite
		if !mayWait || last == nil || last.Took.Duration < slowWrite || !everySetServes(record) {
			w.wakeBalancer(id, cause)
			continue
		}
		b, waiting := w.Bursts[id]
		if !waiting {
			b.began = w.Now
		}
		limit := min(last.Took.Duration, maxBurst)
		b.due, b.cause = w.Now.Add(min(limit/10, limit-w.Now.Sub(b.began))), max(b.cause, cause)
		w.Bursts[id] = b
	}
}

// everySetServes is false if requests fail until a pod joins.
func everySetServes(record *v1alpha1.BalancerRecord) bool {
	serves := func(b v1alpha1.BackendRecord) bool {
		return ledger.StateOf(&b) == ledger.Serving && provider.Health(b.Health) != provider.Unhealthy
	}
	return !slices.ContainsFunc(record.Sets, func(set v1alpha1.SetRecord) bool {
		return !slices.ContainsFunc(set.Backends, serves)
	})
}

// endBursts wakes the balancers whose wait is over, or that something else wakes.
func (w *waker) endBursts() {
	for id, b := range w.Bursts {
		if _, woken := w.balancers[id]; woken || w.Sweep != "" || !w.Now.Before(b.due) {
			w.wakeBalancer(id, b.cause)
			delete(w.Bursts, id)
		}
	}
}
