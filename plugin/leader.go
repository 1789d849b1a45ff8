package plugin

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/lbreg/lbreg/internal/server/election"
)

// leaderLoop returns a function that runs any [Leader] whenever this replica holds the Lease, until ctx ends.
func (p *Plugin) leaderLoop() (run func(context.Context) error, err error) {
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
	namespace = cmp.Or(p.settings.Namespace, namespace)
	lease := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: "lbreg-plugin-" + p.name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: election.NewIdentity()},
	}
	lead := func(term context.Context) error {
		p.Log.InfoContext(term, "leading", "lease", lease.Describe())
		if err := p.leader.Lead(term); err != nil {
			return fmt.Errorf("lead: %w", err)
		}
		<-term.Done() // work that is finished is not handed to another replica
		return nil
	}
	return func(ctx context.Context) (err error) {
		for err == nil && ctx.Err() == nil {
			err = election.Campaign{Lease: lease}.Stand(ctx, lead)
		}
		return err
	}, nil
}
