package plugin

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lbreg/lbreg/internal/election"
)

// candidacy returns what runs any [Leader] in each term that the replica wins, until ctx ends.
func (p *Plugin) candidacy() (run func(context.Context) error, err error) {
	if p.leader == nil {
		return func(ctx context.Context) error { <-ctx.Done(); return nil }, nil
	}
	client, err := p.cluster()
	if err != nil {
		return nil, err
	}
	namespace, _, err := kubeconfig().Namespace()
	if err != nil {
		return nil, err
	}
	lease := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: cmp.Or(p.settings.Namespace, namespace), Name: "lbreg-plugin-" + p.name},
		Client:    client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: election.NewIdentity()},
	}
	return func(ctx context.Context) (err error) {
		for err == nil && ctx.Err() == nil {
			err = p.stand(ctx, lease)
		}
		return err
	}, nil
}

// stand waits for one term, and serves it. The Lease is renewed until Lead has returned.
func (p *Plugin) stand(ctx context.Context, lease resourcelock.Interface) error {
	won := make(chan context.Context, 1)
	elector, err := election.NewElector(lease, leaderelection.LeaderCallbacks{
		OnStartedLeading: func(term context.Context) { won <- term }, OnStoppedLeading: func() {},
	})
	if err != nil {
		return err
	}
	campaign, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(campaign) })
	defer func() {
		withdraw()
		electing.Wait()
		election.Release(ctx, lease) // ReleaseOnCancel would let go of a lost Lease before it ended the term
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-won:
		term, resign := context.WithCancel(term)
		defer resign()
		defer context.AfterFunc(ctx, resign)()
		p.Log.InfoContext(ctx, "leading", "lease", lease.Describe())
		if err := p.leader.Lead(term); err != nil && term.Err() == nil {
			return fmt.Errorf("lead: %w", err)
		}
		<-term.Done() // work that is finished is not handed to another replica
		return nil
	}
}
