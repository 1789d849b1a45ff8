package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/plugin"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/cluster/trial"
)

const slowPlugin = "slow"

// slowBalancer is HAProxy behind a cloud's kind of API. It takes one write at a time, which has no effect
// until it is done.
type slowBalancer struct {
	provider.Balancer

	mu      sync.Mutex
	pending bool
	done    map[string]provider.Progress
}

func startSlowPlugin() error {
	balancer, err := haproxy.NewWatchers().New(haproxy.Config{Address: haproxySocket})
	if err != nil {
		return err
	}
	p, err := plugin.Init(slowPlugin)
	if err != nil {
		return err
	}
	if err := p.Register(&slowBalancer{Balancer: balancer, done: map[string]provider.Progress{}}); err != nil {
		return err
	}
	_, err = p.StartAsync(context.Background())
	return err
}

func (b *slowBalancer) Open(context.Context, plugin.Call) (provider.Balancer, error) { return b, nil }

func (b *slowBalancer) Read(ctx context.Context, sets []string) (provider.State, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state, err := b.Balancer.Read(ctx, sets)
	state.Busy = b.pending
	return state, err
}

func (b *slowBalancer) Write(_ context.Context, w provider.Write) (provider.Receipt, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending {
		return provider.Receipt{}, &provider.Error{Code: provider.Conflict, Message: "another write is pending"}
	}
	b.pending = true
	time.AfterFunc(trial.WriteTime, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		_, err := b.Balancer.Write(context.Background(), w)
		failure, _ := errors.AsType[*provider.Error](err)
		b.pending, b.done[w.Token] = false, provider.Progress{Done: true, Failure: failure, Took: trial.WriteTime}
	})
	return provider.Receipt{WorkID: w.Token}, nil
}

func (b *slowBalancer) Progress(_ context.Context, workID string) (provider.Progress, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.done[workID], nil
}
