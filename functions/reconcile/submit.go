package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// submit makes one write. The order is what keeps the promises: the ledger
// first, so that nothing leaks; then the live check, which a deletion of the
// node either precedes or finds in the ledger; then the log; then the balancer.
func (t *turn) submit(ctx context.Context, in *plan.Input, next *plan.Plan, set *plan.Set) error {
	t.settled, t.planned = true, true
	input := t.storeInput(ctx, in)
	defer input()
	t.record = next.Begin(set, event.NewID(), t.now())
	if failure := t.record.Failure; failure != nil {
		failure.NotBefore = failure.At // this is the retry; its count stays until it succeeds
	}
	write := t.record.Write
	write.Cause = oldestCause(set.Changes)
	if err := t.save(ctx); err != nil {
		return err
	}

	current, err := t.confirm(ctx, set.Changes)
	if err == nil && current {
		err = t.Bus.Log(ctx, history.Announce(write, event.Decision{Target: t.target(set.Name), Changes: set.Changes, Input: input()})...)
	}
	if err != nil || !current {
		ledger.Withdraw(&t.record)
		t.again(2 * time.Second) // the bridge is behind, and will say when it has caught up
		return errors.Join(err, t.save(ctx))
	}

	// Other workers take the write for lost after SendBy, so it must not leave later.
	remaining := write.SendBy.Sub(t.Now())
	if remaining <= 0 {
		ledger.Disclaim(&t.record)
		t.finish(ctx, &provider.Error{Code: provider.Conflict, Message: "the worker was held up, and did not send the write"}, 0)
		return t.save(ctx)
	}
	t.Log.InfoContext(ctx, "writing", "registrar", t.registrar.Name, "set", set.Name, "changes", write.Summary)
	sendCtx, cancel := context.WithTimeout(ctx, remaining)
	receipt, err := t.opened.Write(sendCtx, set.Write(write.Token))
	cancel()

	write.WorkID, write.RequestID = receipt.WorkID, receipt.RequestID
	switch {
	case err != nil:
		// A set with no version may have taken part of the write.
		if set.Version != "" && provider.CodeOf(err) == provider.Conflict {
			ledger.Disclaim(&t.record)
		}
		t.finish(ctx, asProviderError(err), 0)
	case receipt.WorkID == "":
		t.finish(ctx, nil, 0)
		t.again(0)
	default:
		t.occupied = true
		t.againBy(t.nextPoll())
	}
	return t.save(ctx)
}

// oldestCause passes over the end of a drain, which is late on purpose.
func oldestCause(changes []event.Change) string {
	var causes []string
	for _, change := range changes {
		drained := change.Action == v1alpha1.ActionRemove && change.Before.Drain && change.Reason != v1alpha1.ReasonNodeGone
		if change.Cause != "" && !drained {
			causes = append(causes, change.Cause)
		}
	}
	if len(causes) == 0 {
		return ""
	}
	return slices.Min(causes)
}

// confirm asks the API server itself whether the nodes to add still exist, and
// whether those to remove as gone are gone.
func (t *turn) confirm(ctx context.Context, changes []event.Change) (bool, error) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c event.Change) bool {
		return c.Action != v1alpha1.ActionAdd && c.Reason != v1alpha1.ReasonNodeGone
	})
	var names []string
	for _, change := range changes {
		names = append(names, change.Node)
	}
	likely := ""
	if selector, err := target.Selector(&t.registrar.Spec); err == nil {
		likely = selector.String()
	}
	live, err := t.Kube.LiveNodes(ctx, likely, slices.Compact(slices.Sorted(slices.Values(names)))...)
	if err != nil {
		return false, err
	}
	for _, change := range changes {
		if exists := live[change.Node] == change.NodeUID; exists != (change.Action == v1alpha1.ActionAdd) {
			t.Log.InfoContext(ctx, "withdrew a write: the snapshot is behind the cluster", "registrar", t.registrar.Name, "node", change.Node)
			return false, nil
		}
	}
	return true, nil
}

func (t *turn) target(set string) event.Target {
	return event.Target{Registrar: t.registrar.Name, Balancer: t.balancer, Set: set}
}
