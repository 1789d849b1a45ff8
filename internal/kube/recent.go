package kube

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Store is an informer's cache.
type Store interface {
	GetByKey(key string) (item any, exists bool, err error)
	List() []any
	LastStoreSyncResourceVersion() string
}

// Stores are the bridge's caches of lbreg's kinds. Its NodeCleans are trimmed.
type Stores struct{ Registrars, Ledgers, NodeCleans Store }

// Recent returns a client for reads that need not be live. They show at least all that the bridge has seen, and a
// get also shows every write of this process. Without [Client.WithStores] they are live all the same.
func (c *Client) Recent() *Client { return cmp.Or(c.recent, c) }

// WithStores returns a client whose [Client.Recent] reads use the stores, for as long as there are any.
// It is for a process that runs the bridge and every worker.
func (c *Client) WithStores(stores func() *Stores, now func() time.Time) *Client {
	pick := func(kind func(*Stores) Store) func() Store {
		return func() Store { return kind(cmp.Or(stores(), &Stores{})) }
	}
	live, recent := *c, *c
	live.Registrars, recent.Registrars = withStore(c.Registrars, RegistrarResource, &writeLog[*v1alpha1.LBRegistrar]{
		store: pick(func(s *Stores) Store { return s.Registrars }), now: now,
	}, func() *v1alpha1.LBRegistrarList { return &v1alpha1.LBRegistrarList{} })
	live.Ledgers, recent.Ledgers = withStore(c.Ledgers, LedgerResource, &writeLog[*v1alpha1.LBLedger]{
		store: pick(func(s *Stores) Store { return s.Ledgers }), now: now,
	}, func() *v1alpha1.LBLedgerList { return &v1alpha1.LBLedgerList{} })
	live.NodeCleans, recent.NodeCleans = withStore(c.NodeCleans, NodeCleanResource, &writeLog[*v1alpha1.NodeClean]{
		store: pick(func(s *Stores) Store { return s.NodeCleans }), now: now, trimmed: true,
	}, nil)
	live.recent = &recent
	return &live
}

func withStore[T Object, L runtime.Object](
	api Resource[T, L], resource schema.GroupVersionResource, log *writeLog[T], newList func() L,
) (live, recent Resource[T, L]) {
	writes := logged[T, L]{api, log}
	return writes, stored[T, L]{writes, resource.GroupResource(), newList}
}

// stored answers reads from the store and the log of writes, where they can tell.
type stored[T Object, L runtime.Object] struct {
	logged[T, L]
	resource schema.GroupResource
	newList  func() L
}

func (s stored[T, L]) Get(ctx context.Context, name string, options metav1.GetOptions) (object T, err error) {
	store := s.log.store()
	if store == nil {
		return s.logged.Get(ctx, name, options)
	}
	// The version is read first, so that the object is at least that new.
	version := store.LastStoreSyncResourceVersion()
	item, exists, _ := store.GetByKey(name) // a store in memory has no errors
	switch own := s.log.find(name); {
	case version == "" || own != nil && !own.known:
	case own != nil && own.isLatest(version, item):
		return own.object.DeepCopyObject().(T), nil
	case !exists:
		return object, apierrors.NewNotFound(s.resource, name)
	case !s.log.trimmed:
		return item.(T).DeepCopyObject().(T), nil
	}
	return s.log.refresh(name, func() (T, error) { return s.logged.Get(ctx, name, options) })
}

// List shares the items' contents with the store, so they must not be changed.
func (s stored[T, L]) List(ctx context.Context, options metav1.ListOptions) (list L, err error) {
	store := s.log.store()
	if store == nil || s.log.trimmed || options != (metav1.ListOptions{}) {
		return s.logged.List(ctx, options)
	}
	list = s.newList()
	any(list).(metav1.ListInterface).SetResourceVersion(store.LastStoreSyncResourceVersion())
	var items []runtime.Object
	for _, item := range store.List() {
		items = append(items, item.(T))
	}
	slices.SortFunc(items, func(a, b runtime.Object) int { return cmp.Compare(a.(T).GetName(), b.(T).GetName()) })
	return list, meta.SetList(list, items)
}

// AtLeast compares two resourceVersions of one kind. It is false if either is empty.
func AtLeast(have, want string) bool {
	order, err := resourceversion.CompareResourceVersion(have, want)
	return err == nil && order >= 0
}
