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

// stallAttempts is how often a failure must repeat before it needs a person.
// Until then it may be a Secret that a GitOps tool is about to create.
const stallAttempts = 5

// finding is a reason with its message. The zero value is "nothing to report".
type finding struct {
	reason  v1alpha1.Reason
	message string
}

func found(reason v1alpha1.Reason, format string, args ...any) finding {
	return finding{reason, fmt.Sprintf(format, args...)}
}

// assessment is what a registrar's ledger means for its conditions.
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
			"it was last synced by another cluster, so nothing is changed; to adopt it here, run: lbreg release %s",
			r.Name)
		return assessment{stalled: foreign, failing: foreign, unsynced: foreign}
	}
	all := assessment{confirmed: true}
	for _, id := range r.BalancerIDs() {
		record := ledger.FindBalancer(r, id)
		one := assessBalancer(r, record)
		status := v1alpha1.BalancerStatus{
			Name: r.Spec.BalancerName(id), Synced: one.unsynced.reason == "",
			Reason: cmp.Or(one.unsynced.reason, v1alpha1.ReasonSynced), Message: one.unsynced.message,
		}
		if record.LastWrite != nil {
			status.LastChange = new(record.LastWrite.At)
		}
		all.balancers = append(all.balancers, status)

		// A balancer with a name of its own is one instance among several.
		where := func(f finding) finding {
			if f.reason != "" && status.Name != id {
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
		a.unsynced = found(v1alpha1.ReasonSuspended,
			"the registrar is suspended; to sync again, clear spec.suspend or run: lbreg unsuspend %s", r.Name)
		return a
	}
	if cause := r.Status.LedgerError(record.ID); cause != "" {
		a.failing = found(v1alpha1.ReasonLedgerNotSaved,
			"the balancer is not changed until its ledger can be saved: %s", cause)
	}
	if record.Generation == r.Generation { // otherwise its problems were those of an earlier spec
		a.addNotices(record.Notices)
		if record.Failure != nil {
			a.addFailure(r, record, named)
		}
	}
	a.unsynced = cmp.Or(a.stalled, a.failing, a.unsynced, pending(r, record))
	if !a.confirmed {
		a.unsynced = cmp.Or(a.unsynced,
			found(v1alpha1.ReasonProgressing, "generation %d is not confirmed at the balancer yet", r.Generation))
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

func (a *assessment) addFailure(r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord, named bool) {
	failure := record.Failure
	f, lasting := finding{failure.Reason, failure.Message}, failure.Attempts >= ledger.LastingFailure
	a.unsynced = f
	work := "remove " + ledger.LeftBehind(record)
	fix := "to leave them there, set deletionPolicy: Retain"
	if r.Spec.DeletionPolicy != v1alpha1.Deregister {
		work, fix = "clear lbreg's drain flags", "to leave them set, run: lbreg release "+r.Name
	}
	switch {
	case r.DeletionTimestamp != nil && lasting:
		a.stalled = found(f.reason, "%s; deletion waits, since it must first %s; to skip that, run: lbreg release %s",
			f.message, work, r.Name)
		return
	case !named:
		a.warnings = append(a.warnings, found(v1alpha1.ReasonFormerBalancerFailed,
			"cannot %s at the former balancer %s: %s; %s", work, record.ID, f.message, fix))
		return
	}
	switch failure.Reason {
	case v1alpha1.ReasonRefused:
		// The fault is a node's, and the plan's notices say which.
	case v1alpha1.ReasonThrottled, v1alpha1.ReasonBalancerUnavailable, v1alpha1.ReasonBalancerBusy,
		v1alpha1.ReasonAPIServerSlow:
		if lasting {
			a.failing = cmp.Or(a.failing, f)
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
	if r.Spec.DryRun {
		if slices.ContainsFunc(record.Sets, func(set v1alpha1.SetRecord) bool { return len(set.Planned) > 0 }) {
			return finding{v1alpha1.ReasonDryRun, "status.planned lists what would change without spec.dryRun"}
		}
		return finding{}
	}

	var held finding
	names := map[ledger.State][]string{}
	for _, backend := range record.Backends() {
		if backend.Held != "" {
			held = cmp.Or(held, noticeOf(record, backend.Held))
		} else if state := ledger.StateOf(backend); state == ledger.Joining || backend.Registered {
			names[state] = append(names[state], cmp.Or(backend.Owner(), backend.Address))
		}
	}
	progress := func(state ledger.State, reason v1alpha1.Reason, verb string) finding {
		if len(names[state]) == 0 {
			return finding{}
		}
		return found(reason, "%s %s", verb, text.Some(names[state]))
	}
	return cmp.Or(
		held,
		noticeOf(record, v1alpha1.ReasonHeldByHook),
		noticeOf(record, v1alpha1.ReasonRefused),
		noticeOf(record, v1alpha1.ReasonBalancerBusy),
		progress(ledger.Draining, v1alpha1.ReasonDraining, "draining"),
		progress(ledger.Leaving, v1alpha1.ReasonProgressing, "about to drain"),
		progress(ledger.Removing, v1alpha1.ReasonProgressing, "removing"),
		progress(ledger.Joining, v1alpha1.ReasonProgressing, "adding"),
	)
}

func noticeOf(record *v1alpha1.BalancerRecord, reason v1alpha1.Reason) finding {
	if i := slices.IndexFunc(record.Notices, func(n v1alpha1.Notice) bool { return n.Reason == reason }); i >= 0 {
		return finding{reason, record.Notices[i].Message}
	}
	return finding{}
}
