package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/provider"
)

// historyTimeout is the longest that a write waits for its input to be stored, and again for its decision.
// History never stops a write: the bus notes what it could not store, and the log gets a gap.
const historyTimeout = 2 * time.Second

// storeInput works while the caller talks to the API server, and so seldom delays a write.
// The hash is empty if it failed.
func (s *balancerSync) storeInput(ctx context.Context, in *plan.Input) (await func() (hash string)) {
	return parallel.Start(func() string {
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		hash, parts, err := inputs.Split(in)
		if err == nil {
			err = s.Bus.StoreInput(ctx, in.Registrar.Name+" "+s.balancer, parts)
		}
		if err != nil {
			s.Log.WarnContext(ctx, "cannot store a decision's input, so it cannot be replayed",
				"registrar", in.Registrar.Name, "error", err)
			return ""
		}
		return hash
	})
}

func (s *balancerSync) logDecision(ctx context.Context, d *decision) {
	decision := event.Decision{Target: s.target(d.registrar, d.set.Name), Changes: d.set.Changes, Input: d.inputHash()}
	s.log(ctx, d.registrar, history.Announce(d.record.Write, decision)...)
}

// logOutcome logs how a write ended. Failure is nil if it succeeded.
func (s *balancerSync) logOutcome(ctx context.Context, r *registrar, write *v1alpha1.Write, failure *provider.Error) {
	eventType := event.WriteConfirmed
	if failure != nil {
		eventType = event.WriteFailed
	}
	e := event.New(event.NewID(), source, eventType, r.Name, s.now(), event.Outcome{
		Target: s.target(r, write.Set), Decision: write.Token, Cause: write.Cause, Summary: write.Summary,
		WorkID: write.WorkID, RequestID: write.RequestID, Failure: failure,
	})
	event.SetCause(&e, cmp.Or(write.Cause, write.Token))
	s.log(ctx, r, e)
}

// logObserved logs a reload and changes of health. It is called once the record is saved, because a sync whose save
// fails is repeated, and would log them twice.
func (s *balancerSync) logObserved(ctx context.Context, r *registrar, before *v1alpha1.BalancerRecord) {
	if s.Observed != nil && r.observed != nil {
		s.Observed(ctx, history.Sync{
			Registrar: r.Name, Before: before, After: &r.record, Observed: *r.observed, Time: s.now(),
		})
	}
	r.observed = nil
}

func (s *balancerSync) log(ctx context.Context, r *registrar, events ...event.Event) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	if err := s.Bus.Log(ctx, events...); err != nil {
		s.Log.WarnContext(ctx, "cannot write to the event log; the sync goes on without it",
			"registrar", r.Name, "error", err)
	}
}

func (s *balancerSync) target(r *registrar, set string) event.Target {
	return event.Target{Registrar: r.Name, Balancer: s.balancer, Set: set}
}
