package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

// slowAPIServer is how long recording and confirming may take before the log says so.
const slowAPIServer = 1500 * time.Millisecond

// submit logs the decision, sends the write, and saves the balancer's answer.
func (s *balancerSync) submit(ctx context.Context, d *decision) error {
	r, write := d.registrar, d.record.Write
	apiTime := s.Now().Sub(write.Started.Time).Round(100 * time.Millisecond)
	if apiTime >= slowAPIServer {
		s.Log.WarnContext(ctx, "the API server is slow, which delays each write",
			"registrar", r.Name, "delay", apiTime.String())
	}
	s.logDecision(ctx, d)

	// Other workers count the write as lost after SendBy, so it must not be sent later.
	remaining := write.SendBy.Sub(s.Now())
	if remaining <= 0 {
		s.giveUp(ctx, r, apiTime)
		return s.save(ctx, r)
	}
	s.Log.InfoContext(ctx, "writing", "registrar", r.Name, "set", write.Set, "changes", write.Summary)
	sendCtx, cancel := context.WithTimeout(ctx, remaining)
	receipt, err := r.opened.Write(sendCtx, d.set.Write(write.Token))
	cancel()

	write.WorkID, write.RequestID = receipt.WorkID, receipt.RequestID
	switch {
	case err != nil:
		// A set with no version may have taken part of the write.
		if d.set.Version != "" && provider.CodeOf(err) == provider.Conflict {
			ledger.Disclaim(&r.record)
		}
		s.endWrite(ctx, r, asProviderError(err), 0)
	case receipt.WorkID == "":
		s.endWrite(ctx, r, nil, 0)
		s.again(0)
	default:
		s.againBy(s.nextPoll(r))
	}
	return s.save(ctx, r)
}

// giveUp ends a write that was recorded too long ago to be sent.
func (s *balancerSync) giveUp(ctx context.Context, r *registrar, apiTime time.Duration) {
	write := r.record.Write
	cause := fmt.Sprintf("saving the ledger and checking the nodes took %s, which left no time to send the write",
		apiTime)
	ledger.Withdraw(&r.record)
	s.fail(ctx, r, v1alpha1.ReasonAPIServerSlow, write.Set,
		fmt.Sprintf("could not %s in set %q: %s; check the API server's latency", write.Summary, write.Set, cause))
	s.logOutcome(ctx, r, write, &provider.Error{Code: provider.Conflict, Message: cause})
}
