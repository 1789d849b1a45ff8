package status

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/phase"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/target"
)

// phaseOrder puts first the phase that says most about a node in several
// registrars: leaving before joining, and the least advanced of each.
var phaseOrder = []v1alpha1.Phase{
	v1alpha1.PhaseDraining, v1alpha1.PhaseDeregistering, v1alpha1.PhaseDrained,
	v1alpha1.PhaseSelected, v1alpha1.PhaseReady, v1alpha1.PhaseRegistered, v1alpha1.PhaseHealthy, v1alpha1.PhaseClean,
}

// setProgress fills in a NodeClean's status. It returns when time alone will change that, or zero.
func setProgress(
	record *v1alpha1.NodeClean, registrars []*v1alpha1.LBRegistrar, cluster *snapshot.Snapshot, now time.Time,
) (changesAt time.Time) {
	node := cluster.Machine(record.Name, record.Spec.NodeUID)
	var all []phase.Progress
	var stalled finding
	for _, r := range registrars {
		progress, ok := phase.Of(r, cluster, record.Name, record.Spec.NodeUID, now)
		if !ok {
			continue
		}
		carrySince(&progress, record.Status.Registrars, node, now)
		stall, stallsAt := markStalled(&progress, r.Spec.StallTimeout(), now)
		stalled, changesAt = cmp.Or(stalled, stall), sooner(changesAt, sooner(stallsAt, progress.ChangesAt))
		all = append(all, progress)
	}

	status := &record.Status
	status.ObservedGeneration, status.Phase, status.Registrars = record.Generation, v1alpha1.PhaseClean, nil
	for _, progress := range all {
		status.Registrars = append(status.Registrars, progress.NodeProgress)
		if slices.Index(phaseOrder, progress.Phase) < slices.Index(phaseOrder, status.Phase) {
			status.Phase = progress.Phase
		}
	}
	c := conditions{&status.Conditions, record.Generation, now}
	ready, why := serving(all)
	c.set(v1alpha1.ReadyCondition, ready, why)
	c.flag(v1alpha1.StalledCondition, stalled)

	subject := phase.Node{Name: record.Name, UID: record.Spec.NodeUID}
	if node != nil {
		subject.Exists, subject.Labels = true, node.Labels
	}
	blockers := phase.Blockers(registrars, subject)
	// The ledger has only the reason of a drain, and not the taint or the gate behind it.
	if len(blockers) > 0 && blockers[0].State == ledger.Draining && blockers[0].Reason == why.reason {
		blockers[0].Message = why.message + "; " + blockers[0].Message
	}
	setCleanAndDrained(c, blockers)
	return changesAt
}

func setCleanAndDrained(c conditions, blockers []phase.Blocker) {
	met := finding{v1alpha1.ReasonClean, "no ledger lists the node"}
	setUnlessBlocked(c, v1alpha1.CleanCondition, blockers, met)
	if len(blockers) > 0 {
		met = finding{blockers[0].Reason, "every backend of the node is drained"}
	}
	blockers = slices.DeleteFunc(blockers, func(b phase.Blocker) bool { return b.State == ledger.Drained })
	setUnlessBlocked(c, v1alpha1.DrainedCondition, blockers, met)
}

func setUnlessBlocked(c conditions, conditionType string, blockers []phase.Blocker, met finding) {
	if len(blockers) > 0 {
		c.set(conditionType, false, finding{blockers[0].Reason, phase.Describe(blockers)})
		return
	}
	c.set(conditionType, true, met)
}

// carrySince keeps each step's time for as long as its state lasts. A retry starts it afresh.
func carrySince(progress *phase.Progress, earlier []v1alpha1.NodeProgress, node *event.Node, now time.Time) {
	var last []v1alpha1.Step
	if i := slices.IndexFunc(earlier, func(p v1alpha1.NodeProgress) bool { return p.Name == progress.Name }); i >= 0 {
		last = earlier[i].Steps
	}
	for i := range progress.Steps {
		step := &progress.Steps[i]
		step.Since = metav1.NewTime(now.Truncate(time.Second))
		if i < len(last) && (last[i].State == step.State || last[i].State == v1alpha1.StepStalled && waits(*step)) {
			// A time well into the future was written by a clock that was ahead.
			if last[i].Since.Sub(now) <= ledger.MaxClockSkew {
				step.Since = last[i].Since
			}
		}
		retried := target.RetriedAt(node, step.Phase).Truncate(time.Second)
		if waits(*step) && retried.After(step.Since.Time) {
			step.Since = metav1.NewTime(retried)
		}
	}
}

func waits(step v1alpha1.Step) bool {
	return step.State == v1alpha1.StepWaiting || step.State == v1alpha1.StepUnknown || step.State == v1alpha1.StepFailed
}

// markStalled marks the step that a joining node has waited at for too long. If that is yet to come, it returns when.
func markStalled(progress *phase.Progress, timeout time.Duration, now time.Time) (stalled finding, stallsAt time.Time) {
	i := slices.IndexFunc(progress.Steps, waits)
	if i < 0 || !progress.Wanted || progress.Phase == v1alpha1.PhaseHealthy {
		return finding{}, time.Time{}
	}
	step := &progress.Steps[i]
	if step.Phase == v1alpha1.PhaseHealthy && step.Reason == v1alpha1.ReasonSuspended {
		return finding{}, time.Time{} // it has joined, and nobody is looking at its health
	}
	latest := slices.MaxFunc(progress.Steps[:i+1],
		func(a, b v1alpha1.Step) int { return a.Since.Compare(b.Since.Time) })
	if stallsAt = latest.Since.Add(timeout); now.Before(stallsAt) {
		return finding{}, stallsAt
	}
	if step.State != v1alpha1.StepFailed {
		step.State = v1alpha1.StepStalled
	}
	return found(step.Reason, "%s: not %s after %s: %s", progress.Name, step.Phase, timeout, step.Message), time.Time{}
}

// serving reports whether the node is healthy in every registrar that wants it, and leaving none.
func serving(all []phase.Progress) (bool, finding) {
	healthy := false
	var unwanted finding
	for _, progress := range all {
		switch {
		case progress.Wanted && progress.Phase == v1alpha1.PhaseHealthy:
			healthy = true
		case progress.Wanted || progress.Phase != v1alpha1.PhaseClean:
			return false, obstacle(progress)
		default:
			unwanted = cmp.Or(unwanted, obstacle(progress))
		}
	}
	if healthy {
		return true, finding{v1alpha1.ReasonServing, "it is healthy in every registrar that wants it"}
	}
	return false, cmp.Or(unwanted, finding{v1alpha1.ReasonNotSelected, "no registrar selects the node"})
}

// obstacle gives the first step's reason, and for a node that is leaving, how far that has come.
func obstacle(progress phase.Progress) finding {
	var f finding
	for _, step := range progress.Steps {
		switch {
		case step.Reason == "":
		case f.reason == "":
			f = found(step.Reason, "%s: %s", progress.Name, step.Message)
		case step.State == v1alpha1.StepLeaving || step.Reason == v1alpha1.ReasonDrained:
			f.message += "; " + step.Message
		}
	}
	return cmp.Or(f, found(v1alpha1.ReasonProgressing, "%s: it is joining", progress.Name))
}

func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
