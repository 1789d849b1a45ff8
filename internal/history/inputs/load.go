package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsoniter "github.com/json-iterator/go"
	"k8s.io/utils/lru"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Store holds parts.
type Store interface {
	// InputPart returns an [bus.InputStored] in JSON, or [bus.ErrNoPart].
	InputPart(ctx context.Context, hash string) ([]byte, error)
}

// ErrUnusable marks a fault of one input, as opposed to a failure of the store.
var ErrUnusable = errors.New("cannot be replayed")

// maxItems bounds the nodes, backends and other items of one input. A damaged one can list the same part any
// number of times.
const maxItems = 200_000

var errTooLarge = fmt.Errorf("%w: its input has more than %d items", ErrUnusable, maxItems)

// Loader assembles inputs from their parts. It is safe for concurrent use.
type Loader struct {
	store Store
	pages *lru.Cache
}

// NewLoader returns a loader that remembers enough parts for the largest input.
func NewLoader(store Store) *Loader { return &Loader{store: store, pages: lru.New(512)} }

func (l *Loader) load(ctx context.Context, hash string) (*plan.Input, error) {
	if hash == "" {
		return nil, fmt.Errorf("%w: its input was not recorded", ErrUnusable)
	}
	r, err := fetch[root](ctx, l.store, hash)
	if err != nil {
		return nil, err
	}
	items := 0
	for name, list := range r.lists() {
		for _, page := range r.Lists[name] {
			added, err := list.fill(ctx, l, page)
			if items += added; err != nil || items > maxItems {
				return nil, cmp.Or(err, errTooLarge)
			}
		}
	}
	shards := make([]snapshot.Shard, len(r.Nodes)+len(r.Pods))
	for i, hash := range slices.Concat(r.Nodes, r.Pods) {
		if shards[i].Hash = hash; i < len(r.Nodes) {
			shards[i].Nodes, err = cached[[]*event.Node](ctx, l, hash)
		} else {
			shards[i].Pods, err = cached[[]*event.Pod](ctx, l, hash)
		}
		if items += len(shards[i].Nodes) + len(shards[i].Pods); err != nil || items > maxItems {
			return nil, cmp.Or(err, errTooLarge)
		}
		if slices.Contains(shards[i].Nodes, nil) || slices.Contains(shards[i].Pods, nil) {
			return nil, fmt.Errorf("%w: the part %s of its input holds a null", ErrUnusable, hash)
		}
	}
	r.Input.Cluster = snapshot.Join(r.Head, shards)
	// The first release stored no capabilities, so derive them from the spec. Built-in providers now set some.
	if spec, c := &r.Input.Registrar.Spec, &r.Input.Observed.Capabilities; spec.Plugin == nil && !c.TrustEmptyRead {
		c.TrustEmptyRead, c.RevertsOnReload = true, spec.HAProxy != nil
	}
	return &r.Input, nil
}

// Referenced returns the hashes of the other parts of an input, given the one that names it.
func Referenced(part []byte) ([]string, error) {
	refs, err := decode[references](part)
	hashes := slices.Concat(refs.Nodes, refs.Pods)
	for _, name := range slices.Sorted(maps.Keys(refs.Lists)) {
		hashes = append(hashes, refs.Lists[name]...)
	}
	return hashes, err
}

func cached[T any](ctx context.Context, l *Loader, hash string) (T, error) {
	known, _ := l.pages.Get(hash)
	if value, ok := known.(T); ok {
		return value, nil
	}
	value, err := fetch[T](ctx, l.store, hash)
	if err == nil {
		l.pages.Add(hash, value)
	}
	return value, err
}

func fetch[T any](ctx context.Context, store Store, hash string) (value T, err error) {
	part, err := store.InputPart(ctx, hash)
	if errors.Is(err, bus.ErrNoPart) {
		err = fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	if err != nil {
		return value, err
	}
	return decode[T](part)
}

func decode[T any](part []byte) (T, error) {
	var e struct {
		Data T `json:"data"`
	}
	if err := jsoniter.Unmarshal(part, &e); err != nil {
		return e.Data, fmt.Errorf("%w: its input is damaged: %w", ErrUnusable, err)
	}
	return e.Data, nil
}
