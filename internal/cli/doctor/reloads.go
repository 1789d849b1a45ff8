package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/text"
)

// checkReloads asks whether a reload would empty a backend while lbreg is not there to restore it.
// OCI has no reloads.
func (d *doctor) checkReloads(_ context.Context, r *report) {
	if d.unlisted != nil {
		r.unknown("the backends", d.unlisted)
	}
	for _, b := range d.balancers() {
		switch stale := d.whyNoRead(b); {
		case b.Spec.HAProxy == nil || !slices.Contains(b.Spec.BalancerIDs(), b.record.ID):
		case stale != nil:
			r.unknown(b.String(), stale)
		case b.record.Failure != nil && b.record.Failure.Set == "":
			r.unknown(b.String(), errors.New("lbreg cannot read it"))
		default:
			checkReload(r, b)
		}
	}
}

func checkReload(r *report, b balancer) {
	emptied := false
	for _, notice := range b.record.Notices {
		if notice.Reason == v1alpha1.ReasonReloadEmptiesBackend {
			emptied = true
			r.fail("%s: %s", b, notice.Message).
				fix("lbreg haproxy init writes the lines for slots and a state file; add them, and reload HAProxy")
		}
	}
	var proven, unproven []string
	for _, source := range b.Spec.Sources() {
		if set := ledger.FindSet(&b.record, source.Set); set != nil && set.SurvivesReload {
			proven = append(proven, source.Set)
		} else {
			unproven = append(unproven, source.Set)
		}
	}
	switch {
	case emptied:
	case len(unproven) > 0:
		r.unknown(b.String()+": backend "+text.Some(unproven),
			errors.New("only a reload shows whether HAProxy saves and loads its state file")).
			fix("reload HAProxy once while lbreg runs, which restores anything lost, and run lbreg doctor again")
	default:
		r.ok("%s: backend %s keeps servers through a reload", b, text.Some(proven))
	}
}
