package status

import (
	"context"
	"sync"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
)

// latest asks a [registrarCache] for a live list.
var latest kube.Versions

// registrarCache lets a backlog of nodes share one list of the registrars and their ledgers.
type registrarCache struct {
	mu   sync.Mutex
	list []*v1alpha1.LBRegistrar
	at   kube.Versions
}

// since returns a list that is at least as new as the versions.
func (c *registrarCache) since(
	ctx context.Context, client *kube.Client, want kube.Versions,
) ([]*v1alpha1.LBRegistrar, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !kube.AtLeast(c.at.Registrars, want.Registrars):
		list, at, err := client.ListRegistrars(ctx)
		if err != nil {
			return nil, err
		}
		c.list, c.at = list, at
	case !kube.AtLeast(c.at.Ledgers, want.Ledgers):
		objects, version, err := client.ListLedgers(ctx, "")
		if err != nil {
			return nil, err
		}
		c.list, c.at.Ledgers = ledger.JoinAll(c.list, objects), version
	}
	return c.list, nil
}
