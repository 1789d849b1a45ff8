package status

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// registrarCache lets a backlog of nodes share one list of the registrars.
type registrarCache struct {
	mu      sync.Mutex
	list    []*v1alpha1.LBRegistrar
	version string
}

// since returns a list that is at least as new as the version, or a live one if the version is empty.
func (c *registrarCache) since(ctx context.Context, client *kube.Client, version string) ([]*v1alpha1.LBRegistrar, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if order, err := resourceversion.CompareResourceVersion(c.version, version); err == nil && order >= 0 {
		return c.list, nil
	}
	list, version, err := client.ListRegistrars(ctx)
	if err == nil {
		c.list, c.version = list, version
	}
	return list, err
}
