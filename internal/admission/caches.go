package admission

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/internal/projection"
)

// caches let most reviews be answered with no call. They are the server's own, since a standby has no bridge.
type caches struct {
	registrars, services, holds, gated cache.Store
	// changed has a value if a registrar or a Service may have changed.
	changed chan struct{}
	synced  []cache.InformerSynced
}

type listWatcher[L runtime.Object] interface {
	List(ctx context.Context, opts metav1.ListOptions) (L, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
}

func listWatch[L runtime.Object](client listWatcher[L], selector string) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return client.Watch(ctx, options)
		},
	}
}

func startCaches(ctx context.Context, client *kube.Client, gates *gateOpener, running *sync.WaitGroup) *caches {
	c := &caches{changed: make(chan struct{}, 1)}
	start := func(source *cache.ListWatch, kind runtime.Object, handler cache.ResourceEventHandlerFuncs) cache.Store {
		trim := projection.Trim
		if _, isPod := kind.(*corev1.Pod); isPod {
			trim = projection.TrimBackend
		}
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: source, ObjectType: kind, Handler: handler, Transform: trim,
		})
		c.synced = append(c.synced, informer.HasSynced)
		running.Go(func() { informer.RunWithContext(ctx) })
		return store
	}
	note := func(any) { parallel.Signal(c.changed) }
	noted := cache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, _ any) { note(nil) }, DeleteFunc: note}
	c.registrars = start(listWatch(client.Registrars, ""), &v1alpha1.LBRegistrar{}, noted)
	c.services = start(listWatch(client.CoreV1().Services(""), ""), &corev1.Service{}, noted)
	c.holds = start(listWatch(client.Holds, ""), &v1alpha1.LBHold{}, gates.holdHandler())
	c.gated = start(listWatch(client.CoreV1().Pods(""), v1alpha1.GatedLabel), &corev1.Pod{}, gates.podHandler())
	return c
}

func (c *caches) awaitSync(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), c.synced...)
}

// writers returns the registrars that would drain a backend. Nothing is held for the others.
func (c *caches) writers() []*v1alpha1.LBRegistrar {
	return slices.DeleteFunc(projection.List[v1alpha1.LBRegistrar](c.registrars),
		func(r *v1alpha1.LBRegistrar) bool { return !r.Writes() })
}
