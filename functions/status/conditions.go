package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

// conditions edits one object's conditions.
type conditions struct {
	list       *[]metav1.Condition
	generation int64
	now        time.Time
}

func (c conditions) set(conditionType string, holds bool, f finding) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type: conditionType, Status: status,
		ObservedGeneration: c.generation, LastTransitionTime: metav1.NewTime(c.now),
		Reason: string(f.reason), Message: text.Truncate(text.Clean(f.message), 4096),
	})
}

// flag sets a condition that is True or absent, as kstatus expects of abnormal ones.
func (c conditions) flag(conditionType string, f finding) {
	if f.reason == "" {
		meta.RemoveStatusCondition(c.list, conditionType)
		return
	}
	c.set(conditionType, true, f)
}

func setConditions(status *v1alpha1.LBRegistrarStatus, r *v1alpha1.LBRegistrar, a assessment, now time.Time) {
	c := conditions{&status.Conditions, r.Generation, now}
	ready, why := readiness(r, a)
	c.set(v1alpha1.ReadyCondition, ready, why)
	synced := finding{v1alpha1.ReasonSynced, "the sets equal the plan"}
	c.set(v1alpha1.SyncedCondition, a.unsynced.reason == "", cmp.Or(a.unsynced, synced))
	c.flag(v1alpha1.StalledCondition, a.stalled)
	c.flag(v1alpha1.DegradedCondition, combine(a.warnings))
	var reconciling finding
	if !a.confirmed && a.stalled.reason == "" && !r.Suspended() {
		reconciling = finding{v1alpha1.ReasonProgressing, a.unsynced.message}
	}
	c.flag(v1alpha1.ReconcilingCondition, reconciling)

	status.ObservedGeneration, status.Balancers = r.Generation, a.balancers
	switch {
	case ready:
		status.Phase = v1alpha1.RegistrarReady
	case a.failing.reason != "" || r.Suspended():
		status.Phase = v1alpha1.RegistrarPending
	default:
		status.Phase = v1alpha1.RegistrarRegistering
	}
}

func readiness(r *v1alpha1.LBRegistrar, a assessment) (bool, finding) {
	switch {
	case a.failing.reason != "":
		return false, a.failing
	case r.DeletionTimestamp != nil:
		return false, finding{v1alpha1.ReasonRegistrarDeleted, "it is being deleted"}
	case r.Suspended():
		// Nothing new is learned, so Ready stays as it was.
		return meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ReadyCondition), a.unsynced
	case !a.confirmed:
		return false, a.unsynced
	case r.Spec.DryRun:
		return true, finding{v1alpha1.ReasonDryRun, "the balancer can be read, and nothing is written to it"}
	}
	return true, finding{v1alpha1.ReasonSynced, "the spec is confirmed at the balancer"}
}

// combine joins warnings. The first gives the reason, so an outage goes first.
func combine(findings []finding) finding {
	if len(findings) == 0 {
		return finding{}
	}
	isOutage := func(f finding) bool { return f.reason == v1alpha1.ReasonNoHealthyBackend }
	if i := slices.IndexFunc(findings, isOutage); i > 0 {
		findings = slices.Concat(findings[i:i+1], findings[:i], findings[i+1:])
	}
	messages := make([]string, len(findings))
	for i, f := range findings {
		messages[i] = f.message
	}
	return finding{findings[0].reason, strings.Join(messages, " | ")}
}
