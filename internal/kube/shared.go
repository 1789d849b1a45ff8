package kube

import (
	"context"
	"sync"
	"time"
)

const (
	// maxShareWait is how long a read waits for the one before it. A slow API server must not take twice as long.
	maxShareWait = 250 * time.Millisecond
	// sharedTimeout is longer than any caller waits.
	sharedTimeout = 30 * time.Second
)

// sharedReads lets callers that want the same thing at the same time share one live read. Unlike in
// singleflight, the read begins after each of them has asked. A nil sharedReads shares nothing.
type sharedReads[T any] struct {
	mu sync.Mutex
	// waiting has the reads that callers can still join, and running the latest that has begun.
	waiting, running map[string]*sharedRead[T]
}

type sharedRead[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func newSharedReads[T any]() *sharedReads[T] {
	return &sharedReads[T]{waiting: map[string]*sharedRead[T]{}, running: map[string]*sharedRead[T]{}}
}

// do returns a value that other callers may have too, so it must not be changed.
func (s *sharedReads[T]) do(ctx context.Context, key string, read func(context.Context) (T, error)) (none T, err error) {
	if s == nil {
		return read(ctx)
	}
	s.mu.Lock()
	r := s.waiting[key]
	if r == nil {
		r = &sharedRead[T]{done: make(chan struct{})}
		s.waiting[key] = r
		go s.run(context.WithoutCancel(ctx), key, r, s.running[key], read)
	}
	s.mu.Unlock()
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (s *sharedReads[T]) run(
	ctx context.Context, key string, r, previous *sharedRead[T], read func(context.Context) (T, error),
) {
	if previous != nil {
		select {
		case <-previous.done:
		case <-time.After(maxShareWait):
		}
	}
	s.mu.Lock()
	delete(s.waiting, key)
	s.running[key] = r
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	r.value, r.err = read(ctx)
	close(r.done)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[key] == r {
		delete(s.running, key)
	}
}
