// Package parallel runs calls at the same time. A panic in one of them reaches
// the caller, where it fails one event and not the process.
package parallel

import (
	"cmp"
	"sync"
)

// Width is how many calls a [Runner] has in flight at most.
const Width = 64

// Start begins work, and returns a function that waits for its result.
func Start[T any](work func() T) (await func() T) {
	result, done := sync.OnceValue(work), make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = recover() }() // the next call of result panics again
		result()
	}()
	return func() T { <-done; return result() }
}

// StartPair is [Start] for work with two results.
func StartPair[A, B any](work func() (A, B)) (await func() (A, B)) {
	var b B
	first := Start(func() (a A) { a, b = work(); return a })
	return func() (A, B) { a := first(); return a, b }
}

// Runner makes independent calls. The zero value makes them at the same time.
type Runner struct {
	// Sequential makes them in order, on the caller's goroutine, so that a simulation can repeat.
	Sequential bool
}

// Each calls do for 0 to n-1, waits for every call, and returns the first error in that order.
func (r Runner) Each(n int, do func(i int) error) (err error) {
	if r.Sequential || n == 1 {
		for i := range n {
			err = cmp.Or(err, do(i))
		}
		return err
	}
	slots, results := make(chan struct{}, Width), make([]func() error, n)
	for i := range n {
		slots <- struct{}{}
		results[i] = Start(func() error {
			defer func() { <-slots }()
			return do(i)
		})
	}
	for _, await := range results {
		err = cmp.Or(err, await())
	}
	return err
}

// All is [Runner.Each] for calls that differ.
func (r Runner) All(calls ...func() error) error {
	return r.Each(len(calls), func(i int) error { return calls[i]() })
}

// Signal puts a value in a channel, unless the channel is full. It never waits.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
