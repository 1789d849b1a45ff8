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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/logging"
	"github.com/lbreg/lbreg/internal/text"
)

// stopGrace is how long handlers that are running get to finish at shutdown.
const stopGrace = 5 * time.Second

// Consume hands the queue's events to the handler, up to workers at a time,
// until ctx ends. It rides out outages, and the loss of the consumer.
func (b *Bus) Consume(ctx context.Context, queue Queue, workers int, handler event.Handler) {
	b.pull(ctx, queue.Function, workers, handler, 200*time.Millisecond, func(ctx context.Context) (jetstream.Consumer, error) {
		return b.js.Consumer(ctx, WorkStream, queue.Consumer())
	})
}

// pull opens a consumer and works it off. After an error it pauses, and opens it again.
func (b *Bus) pull(ctx context.Context, function Function, workers int, handler event.Handler, pause time.Duration, open func(context.Context) (jetstream.Consumer, error)) {
	handlerCtx, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	pool := &pool{busy: make(chan struct{}, workers)}
	handle := func(msg jetstream.Msg) { b.deliver(handlerCtx, function, msg, handler) }

	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// Looking the consumer up after each error tells a wiped queue from an idle one.
		consumer, err := open(ctx)
		for err == nil {
			err = pool.fetch(ctx, consumer, handle)
		}
		b.log.Debug("cannot pull", "function", function, "error", err)
	}, pause)

	defer time.AfterFunc(stopGrace, abort).Stop()
	pool.running.Wait()
}

// pool is the workers of one consumer.
type pool struct {
	busy    chan struct{}
	running sync.WaitGroup
}

// fetch asks for one message for each free worker: one that waited in a buffer
// would run out its time. It is short, since a pull that NATS has lost is never answered.
func (p *pool) fetch(ctx context.Context, consumer jetstream.Consumer, handle func(jetstream.Msg)) error {
	select {
	case p.busy <- struct{}{}:
		<-p.busy
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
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

// deliver is the one place where messages are settled. If settling fails, the
// message comes again, which every handler allows for.
func (b *Bus) deliver(ctx context.Context, function Function, msg jetstream.Msg, handler event.Handler) {
	e, err := Decode(msg.Data())
	if err == nil {
		ctx = logging.WithEvent(ctx, e)
		err = Call(ctx, handler, e)
	}
	if errors.Is(err, event.ErrMalformed) {
		b.log.ErrorContext(ctx, "parking a dead letter", "function", function, "subject", msg.Subject(), "error", err)
		if err = b.park(ctx, function, msg, err); err == nil {
			_ = msg.Term()
			return
		}
	}
	var again event.AgainError
	switch {
	case err == nil:
		_ = msg.Ack()
	case errors.As(err, &again):
		_ = msg.NakWithDelay(max(again.After, time.Millisecond))
	default:
		deliveries := 1
		if metadata, err := msg.Metadata(); err == nil {
			deliveries = int(metadata.NumDelivered)
		}
		delay := backoff.After(deliveries)
		b.log.WarnContext(ctx, "will retry", "function", function, "subject", e.Subject(), "in", delay.Round(time.Millisecond).String(), "error", err)
		_ = msg.NakWithDelay(delay)
	}
}

// Call runs a handler within its time. A panic fails this event, and not the process that serves every other.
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

// TimeoutOf is how long a handler may run: [HandlerTimeout], unless it says otherwise.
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
	return publish(ctx, b, []event.Event{parked}, func(e event.Event) (*nats.Msg, error) { return message(deadPrefix+string(function), e) })
}
