package status

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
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

// setProgress fills in a NodeClean's status, and returns when it changes with nothing but time.
func setProgress(record *v1alpha1.NodeClean, registrars []*v1alpha1.LBRegistrar, cluster *snapshot.Snapshot, now time.Time) (changesAt time.Time) {
	node := cluster.Machine(record.Name, record.Spec.NodeUID)
	var standings []phase.Progress
	var stalled, unread finding
	for _, r := range registrars {
		standing, ok := phase.Of(r, cluster, record.Name, record.Spec.NodeUID, now)
		if !ok {
			continue
		}
		if node != nil && phase.Unread(r) {
			unread = found(v1alpha1.ReasonProgressing, "%s has yet to read its balancer, where the node may be serving: see kubectl describe lbregistrar %[1]s", r.Name)
		}
		carrySince(&standing, record.Status.Registrars, node, now)
		if step, stallsAt := blocker(&standing, r.Spec.StallTimeout()); step != nil && now.Before(stallsAt) {
			changesAt = sooner(changesAt, stallsAt)
		} else if step != nil {
			if step.State != v1alpha1.StepFailed {
				step.State = v1alpha1.StepStalled
			}
			stalled = cmp.Or(stalled, found(step.Reason, "%s: not %s after %s: %s", r.Name, step.Phase, r.Spec.StallTimeout(), step.Message))
		}
		changesAt = sooner(changesAt, standing.ChangesAt)
		standings = append(standings, standing)
	}

	status := &record.Status
	status.ObservedGeneration, status.Phase, status.Registrars = record.Generation, v1alpha1.PhaseClean, nil
	for _, standing := range standings {
		status.Registrars = append(status.Registrars, standing.NodeProgress)
		if slices.Index(phaseOrder, standing.Phase) < slices.Index(phaseOrder, status.Phase) {
			status.Phase = standing.Phase
		}
	}
	c := conditions{&status.Conditions, record.Generation, now}
	ready, why := serving(standings)
	c.set(v1alpha1.ReadyCondition, ready, why)
	c.flag(v1alpha1.StalledCondition, stalled)
	clean, drained := false, false
	switch {
	case unread.reason != "":
		why = unread
	case !listed(registrars, record.Spec.NodeUID):
		clean, drained, why = true, true, finding{v1alpha1.ReasonClean, "no ledger lists the node"}
	default:
		drained = !slices.ContainsFunc(standings, func(s phase.Progress) bool { return s.Phase != v1alpha1.PhaseDrained && s.Phase != v1alpha1.PhaseClean })
	}
	c.set(v1alpha1.CleanCondition, clean, why)
	c.set(v1alpha1.DrainedCondition, drained, why)
	return changesAt
}

// carrySince keeps each step's time for as long as its state lasts. A retry starts it afresh.
func carrySince(standing *phase.Progress, earlier []v1alpha1.NodeProgress, node *event.Node, now time.Time) {
	var last []v1alpha1.Step
	if i := slices.IndexFunc(earlier, func(p v1alpha1.NodeProgress) bool { return p.Name == standing.Name }); i >= 0 {
		last = earlier[i].Steps
	}
	for i := range standing.Steps {
		step := &standing.Steps[i]
		step.Since = metav1.NewTime(now.Truncate(time.Second))
		if i < len(last) && (last[i].State == step.State || last[i].State == v1alpha1.StepStalled && waits(*step)) {
			step.Since = last[i].Since
		}
		if retried := target.RetriedAt(node, step.Phase).Truncate(time.Second); waits(*step) && retried.After(step.Since.Time) {
			step.Since = metav1.NewTime(retried)
		}
	}
}

func waits(step v1alpha1.Step) bool {
	return step.State == v1alpha1.StepWaiting || step.State == v1alpha1.StepUnknown || step.State == v1alpha1.StepFailed
}

// blocker returns the step that a joining node waits at, and when that counts as stalled.
func blocker(standing *phase.Progress, timeout time.Duration) (*v1alpha1.Step, time.Time) {
	if !standing.Wanted || standing.Phase == v1alpha1.PhaseHealthy {
		return nil, time.Time{}
	}
	var since time.Time
	for i := range standing.Steps {
		step := &standing.Steps[i]
		if step.Since.After(since) {
			since = step.Since.Time
		}
		if waits(*step) {
			return step, since.Add(timeout)
		}
	}
	return nil, time.Time{}
}

// serving reports whether the node is healthy in every registrar that wants it, and leaving none.
func serving(standings []phase.Progress) (bool, finding) {
	healthy := false
	var unwanted finding
	for _, standing := range standings {
		switch {
		case standing.Wanted && standing.Phase == v1alpha1.PhaseHealthy:
			healthy = true
		case standing.Wanted || standing.Phase != v1alpha1.PhaseClean:
			return false, obstacle(standing)
		default:
			unwanted = cmp.Or(unwanted, obstacle(standing))
		}
	}
	if healthy {
		return true, finding{v1alpha1.ReasonServing, "it is healthy in every registrar that wants it"}
	}
	return false, cmp.Or(unwanted, finding{v1alpha1.ReasonNotSelected, "no registrar selects the node"})
}

// obstacle gives the first step's reason, and for a node that is leaving, how far that has come.
func obstacle(standing phase.Progress) finding {
	var f finding
	for _, step := range standing.Steps {
		switch {
		case step.Reason == "":
		case f.reason == "":
			f = found(step.Reason, "%s: %s", standing.Name, step.Message)
		case step.State == v1alpha1.StepLeaving || step.Reason == v1alpha1.ReasonDrained:
			f.message += "; " + step.Message
		}
	}
	return cmp.Or(f, found(v1alpha1.ReasonProgressing, "%s: it is on its way", standing.Name))
}

func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
