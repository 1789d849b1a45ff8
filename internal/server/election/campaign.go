package election

import (
	"context"
	"sync"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

// Campaign is an attempt to win one term of a Lease.
type Campaign struct {
	Lease resourcelock.Interface

	onNewLeader func(identity string)
	// refused ends the wait for the term.
	refused <-chan error
}

// Stand waits for the term, and calls lead with a context that ends with it or
// with ctx. Only an error that lead returns before then counts.
func (c Campaign) Stand(ctx context.Context, lead func(term context.Context) error) error {
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: c.Lease, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term }, OnStoppedLeading: func() {},
			OnNewLeader: c.onNewLeader,
		},
	})
	if err != nil {
		return err
	}

	// The Lease is renewed until lead has returned, and only then released.
	// ReleaseOnCancel would release a lost Lease before it ended the term.
	renewing, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(renewing) })
	defer func() {
		withdraw()
		electing.Wait()
		if elector.IsLeader() {
			c.release(ctx)
		}
	}()

	select {
	case <-ctx.Done():
	case err := <-c.refused:
		return err
	case term := <-won:
		term, resign := context.WithCancel(term)
		defer resign()
		defer context.AfterFunc(ctx, resign)()
		if err := lead(term); term.Err() == nil {
			return err
		}
	}
	return nil
}

// release lets the next leader start at once. If it fails, the Lease expires.
func (c Campaign) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewDeadline)
	defer cancel()
	// A renewal that was cut short may still arrive, between the read and the write.
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := c.Lease.Get(ctx)
		if err != nil || record.HolderIdentity != c.Lease.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return c.Lease.Update(ctx, *record)
	})
}
