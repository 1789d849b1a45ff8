package kube

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// keepSeen is how long a write is remembered once the store has it. A trimmed store cannot answer the
	// reads that follow the write.
	keepSeen = 5 * time.Second
	// keepUnseen is longer than a store can lag before the snapshot is stale, and no function acts.
	keepUnseen = 5 * time.Minute
)

// writeLog has this process's latest writes to one kind, which the store may not show yet.
type writeLog[T Object] struct {
	// store returns nil while there is none.
	store   func() Store
	trimmed bool
	now     func() time.Time

	mu     sync.Mutex
	writes map[string]*write[T]
	pruned time.Time
}

// write is the latest write to one object. It is replaced, and never changed.
type write[T Object] struct {
	// known means that object is what the API server had afterwards. Otherwise only a live read can tell.
	known   bool
	object  T
	running bool
	at      time.Time
}

// isLatest reports whether a store at the version has nothing newer. Item is what it has, or nil.
func (w *write[T]) isLatest(version string, item any) bool {
	stored, exists := item.(T)
	return !AtLeast(version, w.object.GetResourceVersion()) ||
		exists && stored.GetResourceVersion() == w.object.GetResourceVersion()
}

func (l *writeLog[T]) find(name string) *write[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writes[name]
}

// record makes a write, and notes its result. Of two that overlap, either may be the later.
func (l *writeLog[T]) record(name string, send func() (T, error)) (T, error) {
	begun := &write[T]{running: true}
	l.put(name, func(*write[T]) *write[T] { return begun })
	object, err := send()
	l.put(name, func(current *write[T]) *write[T] {
		// An object whose last finalizer has gone is returned, though it no longer exists.
		if err != nil || current != begun || object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
			return &write[T]{}
		}
		return &write[T]{known: true, object: object.DeepCopyObject().(T)}
	})
	return object, err
}

// refresh makes a live read. That settles an unknown result, unless another write has come in between.
func (l *writeLog[T]) refresh(name string, get func() (T, error)) (T, error) {
	before := l.find(name)
	object, err := get()
	if err == nil && before != nil && !before.running {
		l.put(name, func(current *write[T]) *write[T] {
			if current != before {
				return nil
			}
			return &write[T]{known: true, object: object.DeepCopyObject().(T)}
		})
	}
	return object, err
}

// put replaces an object's write with the next one, unless that is nil.
func (l *writeLog[T]) put(name string, next func(current *write[T]) *write[T]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	if w := next(l.writes[name]); w != nil {
		if w.at = now; l.writes == nil {
			l.writes = map[string]*write[T]{}
		}
		l.writes[name] = w
	}
	store := l.store()
	if store == nil || now.Sub(l.pruned).Abs() < time.Second {
		return
	}
	version := store.LastStoreSyncResourceVersion()
	l.pruned = now
	maps.DeleteFunc(l.writes, func(_ string, w *write[T]) bool {
		age := now.Sub(w.at)
		return age > keepUnseen || age > keepSeen && w.known && AtLeast(version, w.object.GetResourceVersion())
	})
}

// logged is a resource whose writes go in the log.
type logged[T Object, L runtime.Object] struct {
	Resource[T, L]
	log *writeLog[T]
}

func (r logged[T, L]) Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error) {
	return r.log.record(object.GetName(), func() (T, error) { return r.Resource.Create(ctx, object, options) })
}

func (r logged[T, L]) Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error) {
	return r.log.record(object.GetName(), func() (T, error) { return r.Resource.Update(ctx, object, options) })
}

func (r logged[T, L]) Patch(
	ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions,
	subresources ...string,
) (T, error) {
	return r.log.record(name, func() (T, error) { return r.Resource.Patch(ctx, name, kind, data, options, subresources...) })
}

// Delete leaves the result unknown, since a finalizer may keep the object.
func (r logged[T, L]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	r.log.put(name, func(*write[T]) *write[T] { return &write[T]{running: true} })
	defer r.log.put(name, func(*write[T]) *write[T] { return &write[T]{} })
	return r.Resource.Delete(ctx, name, options)
}
