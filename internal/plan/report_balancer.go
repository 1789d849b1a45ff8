package plan

import (
	"cmp"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// reportBalancer passes on what the provider says about the set.
func (r *reporter) reportBalancer() {
	if why := r.observed.CannotWrite; why != "" {
		r.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonCannotWrite, "lbreg cannot change set %q: %s", r.name, why)
	}
	if err := r.observed.HealthError; err != nil {
		r.warn(v1alpha1.ReasonHealthUnavailable, "the health of set %q could not be read; "+
			"drains that depend on it wait, and lbreg retries every %s: %s", r.name, healthRetry, err.Message)
		r.recheckAt(r.Now.Add(healthRetry))
	}
	for _, warning := range r.observed.Warnings {
		r.warn(v1alpha1.Reason(warning.Reason), "%s", warning.Message)
	}
}

// reportCannotAdd makes the registrar not Ready only once a node is waiting.
func (r *reporter) reportCannotAdd() {
	why := r.observed.CannotAdd
	waiting := r.ownersWhere(func(row *row) bool { return row.skipped.Code == v1alpha1.ReasonCannotAdd })
	switch {
	case len(waiting) > 0:
		r.notify(v1alpha1.SeverityError, v1alpha1.ReasonCannotAdd,
			"lbreg cannot add %s to set %q: %s", text.Some(waiting), r.name, why)
	case why != "":
		r.warn(v1alpha1.ReasonCannotAdd, "lbreg could not add a new %s to set %q: %s", r.wantedKind(), r.name, why)
	}
}

// reportHealth warns if the set has backends of ours and none can serve. It waits while one may be about to.
func (r *reporter) reportHealth() {
	var names []string
	detail := ""
	for i := range r.rows {
		row := &r.rows[i]
		if row.observed == nil || row.next.NodeUID == "" {
			continue
		}
		returning := row.drainIsOurs() && (row.intent == intentKeep || row.held.Code != "") && !row.next.Drained
		failing := row.observed.Health == provider.Unhealthy && !r.Registrar.Spec.Skips(v1alpha1.PhaseHealthy)
		if !failing && (row.open() || row.observed.Incomplete || returning) {
			return
		}
		names = append(names, row.next.Owner())
		if failing && detail == "" {
			detail = "the health check of " + row.next.Address + " fails: " +
				cmp.Or(row.observed.HealthDetail, "the balancer gives no reason") +
				"; check the Service's pods, the port, and the health check's settings"
		}
	}
	if len(names) > 0 {
		r.warn(v1alpha1.ReasonNoHealthyBackend, "set %q has no healthy backend among %s; %s",
			r.name, text.Some(names), cmp.Or(detail, "all are draining, offline, backups or at weight 0"))
	}
}
