package bus

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/logging"
	"github.com/lbreg/lbreg/internal/text"
)

// stopGrace is how long running handlers get to finish at shutdown.
const stopGrace = 5 * time.Second

// Consume passes the queue's events to the handler, up to workers at a time,
// until ctx ends. It continues after an outage, or the loss of the consumer.
func (b *Bus) Consume(ctx context.Context, queue Queue, workers int, handler event.Handler) {
	open := func(ctx context.Context) (jetstream.Consumer, error) {
		return b.js.Consumer(ctx, WorkStream, queue.Consumer())
	}
	b.newPool(queue.Function, workers, handler).run(ctx, 200*time.Millisecond, open)
}

// pool is the workers of one consumer.
type pool struct {
	bus      *Bus
	function Function
	handler  event.Handler

	busy    chan struct{}
	running sync.WaitGroup
	// failures counts each message's errors in a row. JetStream's delivery count
	// cannot serve, because it also counts every [event.Again].
	failures *cache.Expiring
}

func (b *Bus) newPool(function Function, workers int, handler event.Handler) *pool {
	return &pool{
		bus: b, function: function, handler: handler,
		busy: make(chan struct{}, workers), failures: cache.NewExpiring(),
	}
}

// run opens a consumer and handles its messages. After an error it pauses, and opens it again.
func (p *pool) run(ctx context.Context, pause time.Duration, open func(context.Context) (jetstream.Consumer, error)) {
	handlerCtx, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()

	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// Looking the consumer up after each error tells a deleted queue from an idle one.
		consumer, err := open(ctx)
		for err == nil {
			err = p.fetch(ctx, consumer, func(msg jetstream.Msg) { p.deliver(handlerCtx, msg) })
		}
		p.bus.log.Debug("cannot pull", "function", p.function, "error", err)
	}, pause)

	defer time.AfterFunc(stopGrace, abort).Stop()
	p.running.Wait()
}

// fetch asks for one message for each free worker, because a message's AckWait also runs
// while it is buffered. The request is short, because NATS never answers one that it has lost.
func (p *pool) fetch(ctx context.Context, consumer jetstream.Consumer, handle func(jetstream.Msg)) error {
	select {
	case p.busy <- struct{}{}:
		<-p.busy
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(p.bus.session.Load(), cancel)()
	batch, err := consumer.Fetch(cap(p.busy)-len(p.busy), jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		p.busy <- struct{}{}
		p.running.Go(func() {
			defer func() { <-p.busy }()
			handle(msg)
		})
	}
	return batch.Error()
}

// deliver is the one place where messages are acknowledged. If that fails, the
// message is delivered again, which every handler allows for.
func (p *pool) deliver(ctx context.Context, msg jetstream.Msg) {
	if msg.Headers().Get(loggedHeader) != "" {
		_ = msg.Ack() // the plugin of the replica that logged it has had it
		return
	}
	log := p.bus.log
	e, err := Decode(msg.Data())
	if err == nil {
		ctx = logging.WithEvent(ctx, e)
		err = Call(ctx, p.handler, e)
	}
	if errors.Is(err, event.ErrMalformed) {
		log.ErrorContext(ctx, "parking a dead letter", "function", p.function, "subject", msg.Subject(), "error", err)
		if err = p.bus.park(ctx, p.function, msg, err); err == nil {
			_ = msg.Term()
			return
		}
	}
	key := msg.Subject() + " " + e.ID()
	switch again, isAgain := errors.AsType[event.AgainError](err); {
	case err == nil:
		p.failures.Delete(key)
		_ = msg.Ack()
	case isAgain:
		p.failures.Delete(key)
		_ = msg.NakWithDelay(max(again.After, time.Millisecond))
	default:
		delay := backoff.After(p.countFailure(key))
		log.WarnContext(ctx, "will retry", "function", p.function, "subject", e.Subject(),
			"in", delay.Round(time.Millisecond).String(), "error", err)
		_ = msg.NakWithDelay(delay)
	}
}

// countFailure returns the number of errors in a row. A count expires, because a
// message that a newer wake-up replaces is never delivered again.
func (p *pool) countFailure(key string) int {
	stored, _ := p.failures.Get(key)
	count, _ := stored.(int)
	p.failures.Set(key, count+1, 10*backoff.Cap)
	return count + 1
}

// Call runs a handler with its timeout. A panic fails this event only, and not the process.
func Call(ctx context.Context, handler event.Handler, e event.Event) (err error) {
	ctx, cancel := context.WithTimeout(ctx, TimeoutOf(handler))
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return handler.Handle(ctx, e)
}

// TimeoutOf is how long a handler may run: [HandlerTimeout], unless it has a Timeout method.
func TimeoutOf(handler event.Handler) time.Duration {
	if remote, ok := handler.(interface{ Timeout() time.Duration }); ok {
		return remote.Timeout()
	}
	return HandlerTimeout
}

// park stores a copy of a message with its error.
func (b *Bus) park(ctx context.Context, function Function, msg jetstream.Msg, cause error) error {
	const limit = 256 << 10 // so that it fits in a message, in base64
	data := msg.Data()
	letter := DeadLetter{
		Function: string(function), Subject: msg.Subject(), Error: text.Truncate(cause.Error(), 4096),
		Message: data[:min(len(data), limit)], Truncated: len(data) > limit,
	}
	parked := event.New(event.NewID(), string(function), Parked, msg.Subject(), time.Now(), letter)
	return publish(ctx, b, []event.Event{parked}, func(e event.Event) (*nats.Msg, error) {
		return message(deadPrefix+string(function), e)
	})
}
