package hold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// Gate is what becomes of the readiness gate of a new pod that is to be a backend.
type Gate struct {
	Open bool
	// Why is what the gate waits for, or why it opens.
	Why target.Reason
}

// Gates decides the gates of new pods, from one view of the cluster.
type Gates struct {
	cluster  *snapshot.Snapshot
	backends backendIndex
	rules    map[*v1alpha1.LBRegistrar]*target.Rules
	writers  []*v1alpha1.LBRegistrar
}

// NewGates takes the registrars with their ledgers.
func NewGates(cluster *snapshot.Snapshot, registrars []*v1alpha1.LBRegistrar) *Gates {
	g := &Gates{cluster: cluster, backends: indexBackends(registrars), rules: map[*v1alpha1.LBRegistrar]*target.Rules{}}
	for _, r := range registrars {
		if r.Writes() && r.DeletionTimestamp == nil {
			g.writers, g.rules[r] = append(g.writers, r), target.NewRules(&r.Spec, cluster)
		}
	}
	return g
}

// Decide opens a gate once every balancer that wants the pod finds it healthy. The gate has waited since the given time.
func (g *Gates) Decide(pod *event.Pod, since, now time.Time) Gate {
	var waiting, late, unwanted target.Reason
	wanted := false
	for _, r := range g.writers {
		for _, source := range r.Spec.Sources() {
			if !r.UsesPods(source) || !slices.Contains(pod.Services, source.Service.Key()) {
				continue
			}
			v := g.awaitHealth(r, source, pod, now)
			wanted, unwanted = wanted || v.unmet.Code == "", cmp.Or(unwanted, v.unmet)
			switch {
			case v.waiting.Code == "":
			case now.Sub(since) < r.Spec.GateTimeout():
				waiting = cmp.Or(waiting, v.waiting)
			default:
				late = target.Because(v1alpha1.ReasonDeadlineExceeded,
					"the gate opened at its deadline of %s, though %s", r.Spec.GateTimeout(), v.waiting.Message)
			}
		}
	}
	switch {
	case waiting.Code != "":
		return Gate{Why: waiting}
	case late.Code != "":
		return Gate{Open: true, Why: late}
	case wanted:
		return Gate{Open: true, Why: target.Because(v1alpha1.ReasonServing, "the balancer finds the pod healthy")}
	}
	return Gate{Open: true, Why: Unwanted(unwanted.Message)}
}

// Unwanted is the reason of a gate that opens because no registrar wants its pod. Why may be empty.
func Unwanted(why string) target.Reason {
	return target.Because(v1alpha1.ReasonNotSelected, "%s", strings.TrimSuffix("no registrar wants the pod: "+why, ": "))
}

// awaitHealth gives up if the source does not want the pod.
func (g *Gates) awaitHealth(r *v1alpha1.LBRegistrar, source v1alpha1.Source, pod *event.Pod, now time.Time) (v verdict) {
	rules := g.rules[r]
	// A Node that is missing or not Ready may only be behind its pod, in another watch.
	node := g.cluster.Node(pod.Node)
	why := rules.PodDrainReason(pod, node, now)
	if why.Code != "" && why.Code != v1alpha1.ReasonNodeGone && why.Code != v1alpha1.ReasonNodeNotReady {
		return verdict{unmet: why}
	}
	if node != nil && len(g.backends[pod.UID]) == 0 {
		v.waiting = rules.Readiness(node, now).CannotJoin
	}
	for _, id := range r.Spec.BalancerIDs() {
		record := ledger.FindBalancer(r, id)
		set := cmp.Or(ledger.FindSet(record, source.Set), &v1alpha1.SetRecord{Name: source.Set})
		port, err := rules.PodPort(source, set.Protocol)
		if err != nil {
			return waitFor(v1alpha1.ReasonServiceUnavailable, "%v", err)
		}
		t, why := rules.PodTarget(pod, port, provider.Family(set.PodFamily))
		if t == nil {
			return verdict{unmet: why}
		}
		i := slices.IndexFunc(g.backends[pod.UID], func(b backend) bool {
			return b.set == set && b.AddrPort().Port() == t.Port.Number
		})
		var b *v1alpha1.BackendRecord
		if i >= 0 {
			b = g.backends[pod.UID][i].BackendRecord
		}
		v = v.and(healthVerdict(r, record, set, b))
	}
	return v
}

// healthVerdict takes the pod's backend in the set, which may be nil.
func healthVerdict(
	r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord, set *v1alpha1.SetRecord, b *v1alpha1.BackendRecord,
) verdict {
	where := fmt.Sprintf("set %q of registrar %s", set.Name, r.Name)
	outdated, notice := ledger.Outdated(r, record), slices.IndexFunc(record.Notices, ledger.IsFailure)
	switch {
	case outdated != "":
		return waitFor(outdated, "%s cannot be read (%s): see lbreg status", where, outdated)
	case b == nil && ledger.IsFull(&r.Spec, set):
		// An old pod makes room only when the rollout goes on.
		return giveUp(v1alpha1.ReasonOverCapacity, "%s is full", where)
	case b != nil && b.Refusal != nil:
		return waitFor(v1alpha1.ReasonRefused, "%s refuses the pod: %s", where, b.Refusal.Message)
	case b == nil && notice >= 0:
		return waitFor(record.Notices[notice].Reason, "the pod is not in %s: %s", where, record.Notices[notice].Message)
	case ledger.StateOf(b) != ledger.Serving:
		return waitFor(v1alpha1.ReasonProgressing, "the pod has yet to be added to %s", where)
	case ledger.Good(&r.Spec, b):
		return verdict{}
	case b.Standby:
		return waitFor(v1alpha1.ReasonStandby, "someone has taken %s out of service in %s", b.Address, where)
	case provider.Health(b.Health) == provider.Unhealthy:
		return waitFor(v1alpha1.ReasonUnhealthy, "%s fails the health check of %s; "+
			"check the port, and that the balancer can reach pod addresses", b.Address, where)
	}
	return waitFor(v1alpha1.ReasonHealthUnknown, "the balancer has not reported the health of %s in %s", b.Address, where)
}
