package hold

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/target"
)

// reactionTime is how long after a change the ledger may still show what came before it.
const reactionTime = time.Second

// Input is all that holds are decided from.
type Input struct {
	Now     time.Time
	Cluster *snapshot.Snapshot
	// Registrars have their ledgers.
	Registrars []*v1alpha1.LBRegistrar
	Holds      []*v1alpha1.LBHold
	// Pods has the pods of the holds. One that is gone or terminating is left out.
	Pods map[types.UID]Pod
	// Services has the Services of the holds, and those whose pods are backends, by [snapshot.ServiceKey].
	Services map[string]Service
}

// Pod is a pod that is held.
type Pod struct {
	// Gated means that it has the readiness gate.
	Gated bool
}

// Service is a Service with a pod that is held.
type Service struct {
	Local bool
	// IgnoresReadiness is publishNotReadyAddresses. A closed gate takes no pod out of such a Service.
	IgnoresReadiness bool
	NodePorts        []uint16
	// Ready has the node of each pod that is a ready endpoint.
	Ready map[types.UID]string
	// Pods has each pod that the Service selects and that has not finished, with whether it is
	// terminating. It is only needed if every ready endpoint has a hold, or if the pods are backends.
	Pods map[types.UID]bool
}

// Decision is what becomes of one hold.
type Decision struct {
	Hold   *v1alpha1.LBHold
	Status v1alpha1.LBHoldStatus
	// Over means that the hold is to be deleted. Lapsed adds that its pod stays, and serves again.
	Over, Lapsed bool
}

// decider goes through the holds in order. Each sees what was decided for those before it,
// so that two pods never both leave because the other stays.
type decider struct {
	*Input
	writers  []*v1alpha1.LBRegistrar
	backends backendIndex
	// leaving has the pods that no longer count as serving, and draining the nodes.
	leaving, draining sets.Set[types.UID]
	// emptying has the nodes whose own hold has not been released, with what that waits for.
	emptying map[types.UID]target.Reason
}

// Decide returns a decision for each hold. It does not change the input.
func Decide(in *Input) []Decision {
	d := &decider{
		Input: in, leaving: sets.New[types.UID](), draining: sets.New[types.UID](),
		emptying: map[types.UID]target.Reason{}, backends: indexBackends(in.Registrars),
	}
	for _, r := range in.Registrars {
		if r.Writes() {
			d.writers = append(d.writers, r)
		}
	}
	holds := slices.SortedFunc(slices.Values(in.Holds), nodesFirstThenOldest)
	for _, h := range holds {
		d.note(h, h.Status)
	}
	decisions := make([]Decision, len(holds))
	for i, h := range holds {
		if h.Spec.Pod == nil {
			decisions[i] = d.decideNode(h)
		} else {
			decisions[i] = d.decidePod(h)
		}
		d.note(h, decisions[i].Status)
	}
	return decisions
}

func nodesFirstThenOldest(a, b *v1alpha1.LBHold) int {
	rank := func(h *v1alpha1.LBHold) int {
		if h.Spec.Pod == nil {
			return 0
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), a.Spec.Since.Compare(b.Spec.Since.Time), cmp.Compare(a.Name, b.Name))
}

func (d *decider) note(h *v1alpha1.LBHold, status v1alpha1.LBHoldStatus) {
	if h.Spec.Pod == nil || status.DrainingSince != nil {
		d.draining.Insert(h.Spec.NodeUID)
	}
	if h.Spec.Pod != nil && (status.GateClosed || status.DrainingSince != nil || status.ReleasedAt != nil) {
		d.leaving.Insert(h.Spec.Pod.UID)
	}
}

// verdict is how one condition of a hold stands. The zero value means that it is met.
type verdict struct {
	// waiting is what the request waits for, and unmet why waiting would not help.
	waiting, unmet target.Reason
}

func waitFor(code v1alpha1.Reason, format string, args ...any) verdict {
	return verdict{waiting: target.Because(code, format, args...)}
}

func giveUp(code v1alpha1.Reason, format string, args ...any) verdict {
	return verdict{unmet: target.Because(code, format, args...)}
}

func (v verdict) and(other verdict) verdict {
	return verdict{waiting: cmp.Or(v.waiting, other.waiting), unmet: cmp.Or(v.unmet, other.unmet)}
}

// conclude puts the verdict in the status, and releases the hold unless it has something to wait for.
func (d *decider) conclude(h *v1alpha1.LBHold, status v1alpha1.LBHoldStatus, v verdict) v1alpha1.LBHoldStatus {
	why := cmp.Or(v.waiting, v.unmet, target.Because(v1alpha1.ReasonDrained, "no balancer sends it new traffic"))
	switch {
	case v.waiting.Code == "":
		status.ReleasedAt = stamp(d.Now)
	case Passes(h, d.Now):
		status.ReleasedAt = stamp(d.Now)
		why = target.Because(v1alpha1.ReasonDeadlineExceeded,
			"the hold reached its deadline, so requests may fail; %s", v.waiting.Message)
	}
	status.Reason, status.Message = why.Code, why.Message
	return status
}
