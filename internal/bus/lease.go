package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrLeaseHeld means that another worker has the lease.
var ErrLeaseHeld = errors.New("the lease is held")

// Lease takes the named lease, which lasts longer than any handler may run.
//
// It avoids conflicts between workers. It is not a fence, because NATS can lose
// it. The ledger's resourceVersion and the balancer's ETag are the fences.
func (b *Bus) Lease(ctx context.Context, name string) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	leases, err := b.leases.get(ctx, LeaseBucket, b.js.KeyValue)
	if err != nil {
		return nil, fmt.Errorf("open the leases: %w", err)
	}
	key := Token(name)
	revision, err := leases.Create(ctx, key, nil)
	// A replicated bucket refuses the second taker of a released key with an error that Create passes on as it is.
	if errors.Is(err, jetstream.ErrKeyExists) || isWrongLastSequence(err) {
		return nil, ErrLeaseHeld
	}
	if err != nil {
		return nil, fmt.Errorf("take the lease of %s: %w", name, err)
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = leases.Delete(ctx, key, jetstream.LastRevision(revision)) // else it expires
	}, nil
}
