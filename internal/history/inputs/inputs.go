// Package inputs splits the planner's input into parts for storage, and loads it again.
//
// Whatever grows with the cluster is cut into parts that are named by their
// content. Successive inputs then share most of their parts, and none is large.
package inputs

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// root is the part that a decision names. It is the input without its long lists.
type root struct {
	Input plan.Input    `json:"input"`
	Head  snapshot.Head `json:"head"`
	references
}

type references struct {
	// Nodes and Pods have the hashes of the snapshot's shards, and Lists those of each list's pages.
	Nodes []string            `json:"nodes"`
	Pods  []string            `json:"pods,omitempty"`
	Lists map[string][]string `json:"lists,omitempty"`
}

// lists returns the long lists by their names, which are part of the export format.
func (r *root) lists() map[string]list {
	lists := map[string]list{
		"registrars": listOf(&r.Head.Registrars, func(r event.Registrar) string { return r.Name }),
		"services":   listOf(&r.Head.Services, func(s event.Service) string { return s.Name }),
	}
	for i := range r.Input.Observed.Sets {
		set := &r.Input.Observed.Sets[i]
		lists["observed/"+set.Name] = listOf(&set.Backends, func(b provider.Backend) string { return b.Name })
	}
	addAnswers := func(prefix string, hooks []v1alpha1.HookRecord) {
		for i := range hooks {
			name := prefix + "/" + string(hooks[i].Type) + "/" + hooks[i].Name
			lists[name] = listOf(&hooks[i].Answers, func(a v1alpha1.HookAnswer) string { return a.About })
		}
	}
	addAnswers("answers", r.Input.Answers)
	for _, registrar := range r.registrars() {
		addAnswers("hooks/"+registrar.Name, registrar.Record.Hooks)
		for i := range registrar.Record.Sets {
			set := &registrar.Record.Sets[i]
			name := "ledger/" + registrar.Name + "/" + set.Name
			lists[name] = listOf(&set.Backends, func(b v1alpha1.BackendRecord) string { return b.Address })
		}
	}
	return lists
}

func (r *root) registrars() []*plan.Registrar {
	all := []*plan.Registrar{&r.Input.Registrar}
	for i := range r.Input.Others {
		all = append(all, &r.Input.Others[i])
	}
	return all
}

// Split returns the hash that names the input, and all its parts.
func Split(in *plan.Input) (hash string, parts []bus.Part, err error) {
	r := root{Input: *in, Head: in.Cluster.Head, references: references{Lists: map[string][]string{}}}
	r.Head.Naming = nil // it only routes wake-ups, so no plan depends on it
	r.Input.Observed.Sets = slices.Clone(in.Observed.Sets)
	r.Input.Others, r.Input.Answers = slices.Clone(in.Others), slices.Clone(in.Answers)
	for _, registrar := range r.registrars() {
		record := &registrar.Record
		record.Sets, record.Hooks = slices.Clone(record.Sets), slices.Clone(record.Hooks)
	}
	for _, shard := range in.Cluster.Shards {
		if len(shard.Pods) > 0 {
			r.Pods = append(r.Pods, shard.Hash)
		} else {
			r.Nodes = append(r.Nodes, shard.Hash)
		}
		parts = append(parts, bus.Part{Hash: shard.Hash, Encode: shard.Encode})
	}
	for name, list := range r.lists() {
		pages, err := list.take()
		if err != nil {
			return "", nil, err
		}
		for _, page := range pages {
			r.Lists[name] = append(r.Lists[name], page.Hash)
		}
		parts = append(parts, pages...)
	}
	top, err := partOf(r)
	return top.Hash, append(parts, top), err
}

func partOf[T any](value T) (bus.Part, error) {
	data, err := json.Marshal(value)
	return bus.Part{Hash: snapshot.Hash(data), Encode: func() ([]byte, error) { return data, nil }}, err
}

// list is a slice in a root.
type list interface {
	// take empties it into pages.
	take() ([]bus.Part, error)
	// fill appends a page to it, and returns the page's length.
	fill(ctx context.Context, l *Loader, hash string) (int, error)
}

type pagedList[T any] struct {
	items *[]T
	key   func(T) string
}

func listOf[T any](items *[]T, key func(T) string) list { return pagedList[T]{items, key} }

// take chooses the end of each page by the hash of a key, so an insertion changes only one page.
func (p pagedList[T]) take() (pages []bus.Part, err error) {
	const usual, most = 32, 256
	items, start := *p.items, 0
	*p.items = nil
	for i, item := range items {
		if i+1 == len(items) || i+1-start == most || crc32.ChecksumIEEE([]byte(p.key(item)))%usual == 0 {
			page, err := partOf(items[start : i+1])
			if err != nil {
				return nil, err
			}
			pages, start = append(pages, page), i+1
		}
	}
	return pages, nil
}

func (p pagedList[T]) fill(ctx context.Context, l *Loader, hash string) (int, error) {
	page, err := cached[[]T](ctx, l, hash)
	*p.items = append(*p.items, page...)
	return len(page), err
}
