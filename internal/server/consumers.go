package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/functions/reconcile"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/overhttp"
)

// workers is how many events each queue handles at once. Reconcile has many:
// a balancer that hangs holds one until its call times out, and when a node joins
// hundreds, no write should queue behind the bookkeeping of those already sent.
var workers = map[bus.Queue]int{
	{Function: bus.Reconcile, Lane: bus.Urgent}:  256,
	{Function: bus.Reconcile, Lane: bus.Bulk}:    8,
	{Function: bus.NodeEvents, Lane: bus.Urgent}: 4,
	{Function: bus.NodeEvents, Lane: bus.Bulk}:   2,
	{Function: bus.Status, Lane: bus.Urgent}:     4,
	{Function: bus.Status, Lane: bus.Bulk}:       2,
}

// handlers has one for each function whose queues the process pulls from.
func (p *process) handlers(b *bus.Bus) (map[bus.Function]event.Handler, error) {
	client := p.client
	if p.embedded != nil {
		// With a NATS of its own, no other process runs functions during this one's term.
		client = client.WithStores(p.stores.Load, time.Now)
	}
	handlers, local := map[bus.Function]event.Handler{}, functions(p.settings, client, b, p.log)
	p.stopWatching = local[bus.Reconcile].(*reconcile.Function).StopWatching
	for _, function := range p.components.local {
		handlers[function] = p.metrics.Handlers.Watch(function, local[function])
	}
	for _, function := range p.components.remote {
		dispatcher := overhttp.Dispatcher{
			Function: function, URL: p.settings.functionURL(function), TokenFile: p.settings.TokenFile,
		}
		if _, err := dispatcher.Token(); err != nil {
			return nil, fmt.Errorf("set LBREG_TOKEN_FILE to a ServiceAccount token for the audience %s: %w",
				overhttp.Audience, err)
		}
		handlers[function] = p.metrics.Handlers.Watch(function, dispatcher)
	}
	return handlers, nil
}

// consumers pull for some handlers, from the first call of start until stop.
type consumers struct{ start, stop func() }

func newConsumers(ctx context.Context, b *bus.Bus, handlers map[bus.Function]event.Handler) consumers {
	ctx, cancel := context.WithCancel(ctx)
	started := make(chan struct{})
	var running sync.WaitGroup
	for _, queue := range bus.Queues() {
		if handler := handlers[queue.Function]; handler != nil {
			running.Go(func() {
				select {
				case <-started:
					b.Consume(ctx, queue, workers[queue], handler)
				case <-ctx.Done():
				}
			})
		}
	}
	return consumers{start: sync.OnceFunc(func() { close(started) }), stop: func() { cancel(); running.Wait() }}
}
