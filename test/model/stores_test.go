package model

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// sharedClient is that of the functions in the bridge's own process.
func (b *bridge) sharedClient() *kube.Client {
	if b.shared == nil {
		b.shared = b.client().WithStores(b.stores, b.clock)
		recent := b.shared.Recent()
		recent.Registrars = toldRegistrars{recent.Registrars, b.world}
	}
	return b.shared
}

func (b *bridge) stores() *kube.Stores {
	return &kube.Stores{
		Registrars: seenStore[*v1alpha1.LBRegistrar]{sorted(b.published.registrars), b.watched.Registrars},
		Ledgers:    seenStore[*v1alpha1.LBLedger]{b.seenLedgers, b.watched.Ledgers},
		NodeCleans: seenStore[*v1alpha1.NodeClean]{sorted(b.published.records), b.recordsVersion},
	}
}

// seenStore is a cache as the last batch saw it.
type seenStore[T kube.Object] struct {
	objects []T
	version string
}

func (s seenStore[T]) LastStoreSyncResourceVersion() string { return s.version }

func (s seenStore[T]) GetByKey(name string) (item any, exists bool, err error) {
	for _, object := range s.objects {
		if object.GetName() == name {
			return object, true, nil
		}
	}
	return nil, false, nil
}

func (s seenStore[T]) List() (items []any) {
	for _, object := range s.objects {
		items = append(items, object)
	}
	return items
}

// toldRegistrars notes the first version of each registrar that a worker gets, for the oracle.
type toldRegistrars struct {
	kube.Resource[*v1alpha1.LBRegistrar, *v1alpha1.LBRegistrarList]
	*world
}

func (c toldRegistrars) Get(ctx context.Context, name string, options metav1.GetOptions) (*v1alpha1.LBRegistrar, error) {
	r, err := c.Resource.Get(ctx, name, options)
	if err == nil && c.worker.registrars[name] == nil {
		c.worker.registrars[name] = clone(r)
	}
	return r, err
}
