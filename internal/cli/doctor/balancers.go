package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/text/when"
	"github.com/lbreg/lbreg/provider"
)

// fixes are for the failures whose own message may be only the balancer's.
var fixes = map[v1alpha1.Reason]string{
	v1alpha1.ReasonBalancerUnavailable: "make sure that the balancer is up, and that no firewall or NetworkPolicy " +
		"keeps lbreg from it",
	v1alpha1.ReasonCredentialsInvalid: "correct the registrar's credentials, or what the balancer accepts",
	v1alpha1.ReasonBalancerNotFound:   "correct loadBalancerId and the region, or the identity's policy",
	v1alpha1.ReasonUnreachable:        "route the pods' addresses to the balancer, or set targetType back to Node",
	v1alpha1.ReasonThrottled:          "raise LBREG_RESYNC, or find who else calls the balancer's API",
	v1alpha1.ReasonBalancerBusy:       "wait for the other write to end; lbreg tries again by itself",
	v1alpha1.ReasonWriteFailed:        "remove the cause; lbreg events --type write.failed has each answer",
}

func fixFor(reason v1alpha1.Reason, registrar string) string {
	return cmp.Or(fixes[reason], "do as the message says, then see lbreg status "+registrar)
}

// balancer is one of a registrar's, with what lbreg has recorded there.
type balancer struct {
	*v1alpha1.LBRegistrar
	record v1alpha1.BalancerRecord
}

func (b balancer) String() string { return b.Name + " at " + b.Spec.BalancerName(b.record.ID) }

func (d *doctor) balancers() (all []balancer) {
	for _, r := range d.registrars {
		for _, id := range r.BalancerIDs() {
			all = append(all, balancer{r, r.Ledger.Balancer(id)})
		}
	}
	return all
}

func isForeign(r *v1alpha1.LBRegistrar) bool {
	stalled := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.StalledCondition)
	return stalled != nil && stalled.Reason == string(v1alpha1.ReasonForeignLedger)
}

// whyNoRead says why the record is not that of a recent sync. It is nil if it is.
func (d *doctor) whyNoRead(b balancer) error {
	switch {
	case d.whyStale() != nil:
		return d.whyStale()
	case b.Suspended():
		return errors.New("the registrar is suspended")
	case isForeign(b.LBRegistrar) || b.Status.LedgerError(b.record.ID) != "" || b.record.Generation != b.Generation:
		return errors.New("lbreg has recorded no sync of the present spec")
	}
	return nil
}

// checkBalancers goes by lbreg's own syncs, since the caller's network and identity are not lbreg's.
func (d *doctor) checkBalancers(ctx context.Context, r *report) {
	switch {
	case d.unlisted != nil:
		r.unknown("their access", d.unlisted)
	case len(d.registrars) == 0:
		r.warn("there is no registrar, so lbreg manages no balancer").
			fix("preview one with lbreg plan -f FILE, and apply it")
	}
	for _, b := range d.balancers() {
		stale, failure := d.whyNoRead(b), b.record.Failure
		switch unsaved := b.Status.LedgerError(b.record.ID); {
		case isForeign(b.LBRegistrar):
			r.fail("%s: another cluster last synced it, so nothing is changed", b).
				fix("if that cluster no longer does, adopt it here: lbreg release %s", b.Name)
		case unsaved != "":
			r.fail("%s: nothing is changed until its ledger can be saved: %s", b, unsaved).
				fix("upgrade or apply lbreg's manifests again, which restores its CRDs and roles")
		case stale != nil:
			r.unknown(b.String(), stale).
				fix("remove that cause; lbreg plan %s reads the balancer from this machine", b.Name)
		case failure != nil && failure.Reason != v1alpha1.ReasonRefused: // a notice names a refused backend
			r.fail("%s: %s", b, failure.Message).fix("%s", fixFor(failure.Reason, b.Name))
		default:
			d.checkAccess(ctx, r, b)
		}
	}
}

func (d *doctor) checkAccess(ctx context.Context, r *report, b balancer) {
	for _, notice := range b.record.Notices {
		if notice.Reason == v1alpha1.ReasonReloadEmptiesBackend {
			continue
		}
		result := Warning
		if ledger.IsFailure(notice) || notice.Reason == v1alpha1.ReasonNoHealthyBackend {
			result = Failed
		}
		r.add(result, "%s: %s", b, notice.Message).fix("%s", fixFor(notice.Reason, b.Name))
	}
	reason, refusal := d.readNow(ctx, b)
	switch write := b.record.LastWrite; {
	case refusal != nil:
		r.fail("%s: a read from this machine with lbreg's key failed: %v", b, refusal).
			fix("%s", fixFor(reason, b.Name))
	case slices.ContainsFunc(b.record.Notices, ledger.IsFailure):
	case b.Spec.HAProxy != nil:
		r.ok("%s: lbreg's last read succeeded, on a socket of level admin", b)
	case write == nil:
		r.ok("%s: lbreg's last read succeeded", b)
		r.unknown(fmt.Sprintf("%s: permission to write", b), errors.New("lbreg has had nothing to write yet")).
			fix("make it write once, such as with lbreg drain --keep-registered NODE and then lbreg resume NODE")
	default:
		r.ok("%s: lbreg's last read succeeded, and so did its last write, at %s", b, when.Format(write.At.Time))
	}
}

// readNow finds a key or a balancer that has gone since the last sync, which on OCI may be minutes old. Any other
// failure may be this machine's own.
func (d *doctor) readNow(ctx context.Context, b balancer) (v1alpha1.Reason, error) {
	if b.Spec.APIKey == nil || !slices.Contains(b.Spec.BalancerIDs(), b.record.ID) {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	opened, err := d.opener().Open(ctx, &b.Spec, b.record.ID)
	if err != nil {
		return "", nil // the check of the Secrets reports it
	}
	switch _, err = opened.Read(ctx, nil); provider.CodeOf(err) {
	case provider.Unauthenticated:
		return v1alpha1.ReasonCredentialsInvalid, err
	case provider.NotFound:
		return v1alpha1.ReasonBalancerNotFound, err
	default:
		return "", nil
	}
}
