package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/provider"
)

const (
	// callTimeout leaves time to record a balancer's silence, and to give siblings their turns.
	callTimeout = 8 * time.Second
	// haproxyPoll is how soon servers that a reload has dropped come back.
	haproxyPoll = 2 * time.Second
)

// turn is one registrar's part in a pass.
type turn struct {
	*pass
	// registrar is as Kubernetes has it, and record is its ledger for this balancer as it should be.
	registrar *v1alpha1.LBRegistrar
	record    v1alpha1.BalancerRecord
	// planned means that the record rests on this version of the spec.
	planned bool
	// settled means that the turn has nothing more to do in this pass.
	settled bool
	// abandoned means that the record may be out of date, and must not be saved.
	abandoned bool
	opened    providers.Opened
}

func newTurn(p *pass, registrar *v1alpha1.LBRegistrar) *turn {
	return &turn{pass: p, registrar: registrar, record: registrar.Status.Ledger.Balancer(p.balancer)}
}

func (t *turn) lastAttempt() time.Time {
	switch r := &t.record; {
	case r.Write != nil:
		return r.Write.Started.Time
	case r.Failure != nil:
		return r.Failure.At.Time
	case r.LastWrite != nil:
		return r.LastWrite.At.Time
	}
	return time.Time{}
}

// named reports whether the spec still names the balancer.
func (t *turn) named() bool { return slices.Contains(t.registrar.Spec.BalancerIDs(), t.balancer) }

func (t *turn) open(ctx context.Context) (err error) {
	if t.opened.Balancer == nil {
		var opened providers.Opened
		if opened, err = t.Balancers.Open(ctx, &t.registrar.Spec, t.balancer); err == nil {
			t.opened = opened
		}
	}
	return err
}

// sync reads and plans, and if it may, submits one write.
func (t *turn) sync(ctx context.Context, mayWrite bool) error {
	if t.settled || t.abandoned || t.record.Write != nil || t.backingOff() {
		return nil
	}
	if t.occupied {
		return nil // the running write brings the next pass
	}
	in := plan.NewInput(t.now(), t.cluster, t.balancer, t.withRecord(), t.registrars())
	sets := in.Registrar.SetNames()
	if len(sets) == 0 {
		t.leaveBalancer()
		return nil
	}
	if err := t.cluster.Fresh(in.Now); err != nil {
		t.fail(ctx, v1alpha1.ReasonClusterUnknown, err.Error()+"; nothing changes until it can watch the cluster again", "")
		return nil //nolint:nilerr // it is in the ledger, with its own backoff
	}
	if !t.snapshotCovers() {
		t.again(time.Second) // the bridge's own wake-up will come first
		return nil
	}

	var err error
	if in.Observed, err = t.read(ctx, sets); err != nil {
		t.balancerFailed(ctx, err)
		return nil
	}
	in.Now = t.now() // a drain's clock must not start before the read that shows its flag
	next, final := t.consult(ctx, in)
	if !final {
		return nil
	}
	set := next.Next()
	if in.Observed.Busy {
		t.awaitIdle(set != nil)
		return nil
	}

	if t.record.Generation != t.registrar.Generation {
		next.Record.Failure = nil // it was an earlier spec's
	}
	next.Record.Notices = append(next.Record.Notices, t.opened.Notices...)
	switch {
	case set == nil:
		t.rest(&next)
	case mayWrite:
		return t.submit(ctx, in, &next, set)
	}
	return nil
}

func (t *turn) read(ctx context.Context, sets []string) (provider.State, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := t.open(ctx); err != nil {
		return provider.State{}, err
	}
	return t.opened.Read(ctx, sets)
}

// rest accepts a plan that has nothing to write.
func (t *turn) rest(next *plan.Plan) {
	t.record, t.planned, t.settled = next.Record, true, true
	t.record.Failure = nil
	if t.Synced != nil {
		t.Synced(t.registrar.Name, t.balancer)
	}
	if !t.named() && len(t.record.Sets) == 0 {
		t.again(0) // a former balancer is empty now, and the next pass forgets it
	}
	if next.RecheckIn > 0 {
		t.again(next.RecheckIn)
	}
	if t.registrar.Spec.HAProxy != nil {
		t.again(haproxyPoll)
	}
}

// awaitIdle holds off while someone's write is pending. What was read is about
// to change, so nothing in the ledger is decided from it.
func (t *turn) awaitIdle(hasChanges bool) {
	t.settled = true
	t.again(time.Second)
	busy := v1alpha1.Notice{
		Severity: v1alpha1.SeverityWarning, Reason: v1alpha1.ReasonBalancerBusy,
		Message: "changes wait for another write to the balancer to finish",
	}
	if hasChanges && !slices.Contains(t.record.Notices, busy) {
		t.record.Notices = append(t.record.Notices, busy)
	}
}

// leaveBalancer forgets a balancer that the registrar has nothing left to do
// at. A warning about it stays until the spec is next edited.
func (t *turn) leaveBalancer() {
	t.planned, t.settled = true, true
	holdsBackends := slices.ContainsFunc(t.record.Sets, func(set v1alpha1.SetRecord) bool { return len(set.Backends) > 0 })
	if t.registrar.Spec.DryRun && holdsBackends {
		return // trying another balancer out gives nothing up
	}
	if len(t.record.Sets) > 0 || t.record.Generation != t.registrar.Generation || !ledger.HasNotice(&t.record, v1alpha1.ReasonFormerBalancerFailed) {
		t.record = v1alpha1.BalancerRecord{ID: t.balancer}
	}
}
