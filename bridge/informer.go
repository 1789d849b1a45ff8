package bridge

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// A quiet watch and a dead one look alike, and the API server promises no
// bookmarks. So we ask for short watches: one that the server ends on time has
// delivered everything, and one that stays silent well past that is dropped.
const (
	watchTime    = 30 * time.Second
	silenceLimit = 45 * time.Second
)

// catchUpTime is how long a cache gets to take in what it has missed.
const catchUpTime = 5 * time.Second

// informer is a cache that knows when it was last current.
type informer struct {
	cache.Indexer
	controller cache.Controller
	heard      atomic.Pointer[time.Time]
}

type listWatcher[L runtime.Object] interface {
	List(ctx context.Context, opts metav1.ListOptions) (L, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error)
}

// newInformer calls changed after each change of its cache, with trimmed
// objects. Before is nil for a new one, and after for one that is gone.
func newInformer[T any, L runtime.Object](
	client listWatcher[L], kind runtime.Object, selector string, changed func(before, after *T),
) *informer {
	return newInformerWith(client, kind, metav1.ListOptions{LabelSelector: selector}, projection.Trim, changed)
}

// newInformerWith is [newInformer] with any selectors, and any way to trim.
func newInformerWith[T any, L runtime.Object](
	client listWatcher[L], kind runtime.Object, only metav1.ListOptions, trim cache.TransformFunc,
	changed func(before, after *T),
) *informer {
	i := &informer{}
	i.heard.Store(&time.Time{})
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: kind,
		Transform:  trim,
		Indexers:   projection.Indexers(),
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
				list, err := client.List(ctx, options)
				if err == nil {
					i.hear()
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
				return i.watch(ctx, options, client.Watch)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { changed(nil, object.(*T)) },
			UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
			DeleteFunc: func(object any) {
				if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = unknown.Obj
				}
				if before, ok := object.(*T); ok {
					changed(before, nil)
				}
			},
		},
	})
	i.Indexer, i.controller = store.(cache.Indexer), controller
	return i
}

// hear notes a proof that the cache is current. The first after an outage is
// only the start of what was missed, so it counts once the rest has had time.
func (i *informer) hear() {
	last, now := i.heard.Load(), time.Now()
	if last.IsZero() || now.Sub(*last) < snapshot.MaxAge {
		i.heard.Store(&now)
		return
	}
	time.AfterFunc(catchUpTime, func() { i.heard.CompareAndSwap(last, &now) })
}

func (i *informer) currentAt() time.Time { return *i.heard.Load() }

// watch passes a watch's events on, and notes each proof that the cache is current.
func (i *informer) watch(
	ctx context.Context, options metav1.ListOptions, open cache.WatchFuncWithContext,
) (watch.Interface, error) {
	// A watch that streams the initial list must have time to finish it, and
	// proves nothing until it has.
	listing := options.SendInitialEvents != nil && *options.SendInitialEvents
	if !listing {
		options.TimeoutSeconds = new(int64(watchTime.Seconds()))
	}
	due := time.Now().Add(watchTime)
	ctx, drop := context.WithCancel(ctx)
	silence := time.AfterFunc(silenceLimit, drop)
	source, err := open(ctx, options)
	if err != nil {
		silence.Stop()
		drop()
		return nil, err
	}

	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		defer silence.Stop()
		defer drop()
		for {
			var e watch.Event
			var open bool
			select {
			case e, open = <-source.ResultChan():
			case <-proxy.StopChan():
				return
			}
			if ctx.Err() != nil {
				return // dropped: the reflector watches again from where it was
			}
			if !open {
				if !listing && !time.Now().Before(due) {
					i.hear()
				}
				return
			}
			silence.Reset(silenceLimit)
			listing = listing && e.Type != watch.Bookmark
			if !listing && e.Type != watch.Error {
				i.hear()
			}
			select {
			case events <- e:
			case <-proxy.StopChan():
				return
			}
		}
	}()
	return proxy, nil
}
