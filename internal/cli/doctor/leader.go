package doctor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/server/election"
)

func (d *doctor) checkLeader(ctx context.Context, r *report) {
	d.outage, d.leaderUnknown = election.FindOutage(ctx, d.client, d.Namespace)
	switch {
	case errors.Is(d.missing, incluster.ErrNotFound):
		r.fail("%v", d.missing).fix("install it as docs/install.md says, or choose another cluster with --context")
	case errors.Is(d.missing, incluster.ErrSeveral):
		r.fail("%v", d.missing).fix("uninstall all but one, since each would write to the balancers")
	case d.missing != nil || d.leaderUnknown != nil:
		r.unknown("the Lease", cmp.Or(d.missing, d.leaderUnknown))
	case d.outage != nil && d.outage.Component == "" && d.inPods():
		r.fail("%s", d.outage.Describe(time.Now())).
			fix("repair its pods, below. If they run, read their log: %s", d.logs())
	case d.outage != nil && d.outage.Component == "":
		r.fail("%s", d.outage.Describe(time.Now())).fix("install it as docs/install.md says, or start lbreg run")
	case d.outage != nil && d.outage.Component == "bridge":
		r.fail("%s", d.outage.Describe(time.Now())).fix("see why it cannot watch the cluster or use NATS: %s", d.logs())
	default:
		r.ok("%s holds the Lease %s/%s, and renews it", d.install.Leader(), d.install.Namespace, election.LeaseName)
	}
}

// logs says where lbreg's log is.
func (d *doctor) logs() string {
	if !d.inPods() {
		return "the output of lbreg run"
	}
	return "kubectl -n " + d.install.Namespace + " logs -l lbreg.dev/admission=true --prefix --tail=-1"
}
