package status

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/text"
)

// finding is a reason with its message. The zero value is "nothing to report".
type finding struct {
	reason  v1alpha1.Reason
	message string
}

func found(reason v1alpha1.Reason, format string, args ...any) finding {
	return finding{reason, fmt.Sprintf(format, args...)}
}

// assessment is what a registrar's ledger amounts to.
type assessment struct {
	// stalled needs a person, failing turns Ready False, and unsynced is why the sets differ from the plan.
	stalled, failing, unsynced finding
	warnings                   []finding
	// confirmed means that this generation is in effect at every balancer.
	confirmed bool
	balancers []v1alpha1.BalancerStatus
}

func assess(r *v1alpha1.LBRegistrar, cluster types.UID) assessment {
	if !r.BelongsTo(cluster) {
		foreign := found(v1alpha1.ReasonForeignLedger,
			"it was last synced by another cluster, so nothing is changed; to adopt it here, run: lbreg release %s", r.Name)
		return assessment{stalled: foreign, failing: foreign, unsynced: foreign}
	}
	all := assessment{confirmed: true}
	for _, id := range r.BalancerIDs() {
		record := r.Status.Ledger.Balancer(id)
		one := assessBalancer(r, &record)
		status := v1alpha1.BalancerStatus{
			Name: r.Spec.BalancerName(id), Synced: one.unsynced.reason == "",
			Reason: cmp.Or(one.unsynced.reason, v1alpha1.ReasonSynced), Message: one.unsynced.message,
		}
		if record.LastWrite != nil {
			status.LastChange = &record.LastWrite.At
		}
		all.balancers = append(all.balancers, status)

		where := func(f finding) finding {
			if f.reason != "" && r.Spec.HAProxy != nil {
				f.message = status.Name + ": " + f.message
			}
			return f
		}
		all.stalled = cmp.Or(all.stalled, where(one.stalled))
		all.failing = cmp.Or(all.failing, where(one.failing))
		all.unsynced = cmp.Or(all.unsynced, where(one.unsynced))
		for _, warning := range one.warnings {
			all.warnings = append(all.warnings, where(warning))
		}
		all.confirmed = all.confirmed && one.confirmed
	}
	all.failing = cmp.Or(all.stalled, all.failing)
	all.unsynced = cmp.Or(all.failing, all.unsynced)
	return all
}

func assessBalancer(r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord) assessment {
	named := slices.Contains(r.Spec.BalancerIDs(), record.ID)
	a := assessment{confirmed: !named || record.ConfirmedGeneration == r.Generation}
	if r.Suspended() {
		a.unsynced = found(v1alpha1.ReasonSuspended, "nothing is read or written until spec.suspend is cleared, or lbreg unsuspend %s is run", r.Name)
		return a
	}
	if record.Generation == r.Generation { // else its troubles were those of an earlier spec
		a.addNotices(record.Notices)
		if record.Failure != nil {
			a.addFailure(r, record, named)
		}
	}
	a.unsynced = cmp.Or(a.stalled, a.failing, a.unsynced, pending(r, record))
	if !a.confirmed {
		a.unsynced = cmp.Or(a.unsynced, found(v1alpha1.ReasonProgressing, "generation %d is not confirmed at the balancer yet", r.Generation))
	}
	return a
}

func (a *assessment) addNotices(notices []v1alpha1.Notice) {
	for _, notice := range notices {
		f := finding{notice.Reason, notice.Message}
		switch notice.Severity {
		case v1alpha1.SeverityStalled:
			a.stalled = cmp.Or(a.stalled, f)
		case v1alpha1.SeverityError:
			a.failing = cmp.Or(a.failing, f)
		default:
			a.warnings = append(a.warnings, f)
		}
	}
}

// How often a failure must repeat before a blip counts as a failing sync, and
// before a Secret that Git is about to create counts as needing a person.
const (
	blipAttempts  = 3
	stallAttempts = 5
)

func (a *assessment) addFailure(r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord, named bool) {
	failure := record.Failure
	f := finding{failure.Reason, failure.Message}
	a.unsynced = f
	switch {
	case r.DeletionTimestamp != nil && failure.Attempts >= blipAttempts:
		a.stalled = found(f.reason, "%s; deletion waits, since %s would be left behind; to let go of them, run: lbreg release %s", f.message, ledger.LeftBehind(record), r.Name)
		return
	case !named:
		a.warnings = append(a.warnings, found(v1alpha1.ReasonFormerBalancerFailed,
			"cannot remove %s from the former balancer %s: %s; to leave them there, set deletionPolicy: Retain", ledger.LeftBehind(record), record.ID, f.message))
		return
	}
	switch failure.Reason {
	case v1alpha1.ReasonRefused:
		// The fault is a node's, and the plan's notices say which.
	case v1alpha1.ReasonThrottled, v1alpha1.ReasonBalancerUnavailable, v1alpha1.ReasonBalancerBusy:
		if failure.Attempts >= blipAttempts {
			a.failing = f
		}
	case v1alpha1.ReasonCredentialsInvalid, v1alpha1.ReasonBalancerNotFound, v1alpha1.ReasonInvalidSpec:
		a.failing = f
		if failure.Attempts >= stallAttempts {
			a.stalled = f
		}
	default:
		a.failing = f
	}
}

// pending is what the plan has yet to do, when nothing is failing.
func pending(r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord) finding {
	if write := record.Write; write != nil {
		return found(v1alpha1.ReasonProgressing, "writing to set %q: %s", write.Set, write.Summary)
	}
	notice := func(reason v1alpha1.Reason) finding {
		if i := slices.IndexFunc(record.Notices, func(n v1alpha1.Notice) bool { return n.Reason == reason }); i >= 0 {
			return finding{reason, record.Notices[i].Message}
		}
		return finding{}
	}
	if r.Spec.DryRun {
		if slices.ContainsFunc(record.Sets, func(set v1alpha1.SetRecord) bool { return len(set.Planned) > 0 }) {
			return finding{v1alpha1.ReasonDryRun, "status.planned lists what would change without spec.dryRun"}
		}
		return finding{}
	}

	var held finding
	var leaving, joining []string
	for _, backend := range record.Backends() {
		switch name := cmp.Or(backend.Node, backend.Address); {
		case backend.Held != "":
			held = cmp.Or(held, notice(backend.Held))
		case backend.Leaving != "" && backend.Registered && !backend.Drained:
			leaving = append(leaving, name)
		case backend.Leaving == "" && !backend.Registered:
			joining = append(joining, name)
		}
	}
	if f := cmp.Or(held, notice(v1alpha1.ReasonHeldByHook), notice(v1alpha1.ReasonRefused), notice(v1alpha1.ReasonBalancerBusy)); f.reason != "" {
		return f
	}
	switch {
	case len(leaving) > 0:
		return found(v1alpha1.ReasonDraining, "draining %s", text.Some(leaving))
	case len(joining) > 0:
		return found(v1alpha1.ReasonProgressing, "adding %s", text.Some(joining))
	}
	return finding{}
}
