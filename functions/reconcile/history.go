package reconcile

import (
	"context"
	"time"

	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/plan"
)

// inputTimeout is the longest that a write waits to be replayable.
const inputTimeout = 2 * time.Second

// storeInput works while the caller talks to the API server, and so seldom
// delays a write. The hash is empty if it failed, which holds no write up.
func (t *turn) storeInput(ctx context.Context, in *plan.Input) (await func() (hash string)) {
	return inBackground(func() string {
		ctx, cancel := context.WithTimeout(ctx, inputTimeout)
		defer cancel()
		hash, parts, err := inputs.Split(in)
		if err == nil {
			err = t.Bus.StoreInput(ctx, in.Registrar.Name+" "+t.balancer, parts)
		}
		if err != nil {
			t.Log.WarnContext(ctx, "cannot store a decision's input, so it cannot be replayed", "registrar", in.Registrar.Name, "error", err)
			return ""
		}
		return hash
	})
}
