package ocisim

import (
	"context"
	"net/http"
	"slices"
	"sync"
)

// Always is the number of times that makes a fault last until it is lifted.
const Always = -1

// interceptor runs without the lock when a call arrives. If it returns an
// answer, the call is not processed.
type interceptor func(context.Context) *answer

// fault is one injected misbehaviour.
type fault struct {
	left int // how many more times it applies

	kind      Kind
	intercept interceptor

	dropAnswer  bool
	workFailure *workFailure
	address     string // if set, it applies only to writes that hold this address
	onlyDrained bool   // the address must also have the drain flag
}

// Fail answers the next calls of a kind with an HTTP status and OCI's usual
// code for it.
func (b *Balancer) Fail(kind Kind, times, status int) (lift func()) {
	return b.inject(&fault{left: times, kind: kind, intercept: func(context.Context) *answer {
		return new(standardFailure(status))
	}})
}

// Throttle answers the next calls with 429.
func (b *Balancer) Throttle(times int) (lift func()) {
	return b.Fail(AnyCall, times, http.StatusTooManyRequests)
}

// Before runs hook ahead of the next calls of a kind. It may use the simulator:
// before [PutSet], it is someone else's edit between a read and a write.
func (b *Balancer) Before(kind Kind, times int, hook func()) (lift func()) {
	return b.inject(&fault{left: times, kind: kind, intercept: func(context.Context) *answer {
		hook()
		return nil
	}})
}

// Hang keeps calls of a kind waiting until lifted. One whose caller gives up
// first has no effect.
func (b *Balancer) Hang(kind Kind) (lift func()) {
	return b.block(kind, Always, context.Context.Done)
}

// DelayWrite keeps the next PUT from being looked at until release is called.
// It then takes effect late, even if its caller has given up. Other calls go through.
func (b *Balancer) DelayWrite() (release func()) {
	return b.block(PutSet, 1, func(context.Context) <-chan struct{} { return nil })
}

func (b *Balancer) block(kind Kind, times int, abandoned func(context.Context) <-chan struct{}) (lift func()) {
	lifted := make(chan struct{})
	remove := b.inject(&fault{left: times, kind: kind, intercept: func(ctx context.Context) *answer {
		select {
		case <-lifted:
			return nil
		case <-abandoned(ctx):
		case <-b.sim.closed:
		}
		return &noAnswer
	}})
	return sync.OnceFunc(func() {
		remove()
		close(lifted)
	})
}

// DropAnswer accepts the next writes, then cuts the connection without a response.
func (b *Balancer) DropAnswer(times int) (lift func()) {
	return b.inject(&fault{left: times, dropAnswer: true})
}

// FailWork accepts the next writes, then fails their work requests.
func (b *Balancer) FailWork(times int, cause Cause, message string) (lift func()) {
	return b.inject(&fault{left: times, workFailure: &workFailure{cause, message}})
}

// Refuse answers any write that holds address with 400.
func (b *Balancer) Refuse(address string) (lift func()) {
	return b.inject(&fault{left: Always, address: address})
}

// RefuseDrain answers any write that has the drain flag on address with 400.
func (b *Balancer) RefuseDrain(address string) (lift func()) {
	return b.inject(&fault{left: Always, address: address, onlyDrained: true})
}

// RefuseInWork accepts any write that holds address, then fails it with [BadInput].
func (b *Balancer) RefuseInWork(address string) (lift func()) {
	return b.inject(&fault{left: Always, address: address, workFailure: &workFailure{BadInput, refusal(address)}})
}

func refusal(address string) string { return "Backend address " + address + " is not allowed." }

func (b *Balancer) inject(f *fault) (lift func()) {
	defer b.sim.lock()()
	b.faults = append(b.faults, f)
	return func() {
		defer b.sim.lock()()
		b.faults = slices.DeleteFunc(b.faults, func(other *fault) bool { return other == f })
	}
}

// take returns the faults that match, in the order given, and counts one use of each.
func (b *Balancer) take(matches func(*fault) bool) []*fault {
	var taken []*fault
	for _, f := range b.faults {
		if f.left == 0 || !matches(f) {
			continue
		}
		if f.left != Always {
			f.left--
		}
		taken = append(taken, f)
	}
	return taken
}

func (b *Balancer) interceptors(kind Kind) []interceptor {
	defer b.sim.lock()()
	var list []interceptor
	for _, f := range b.take(func(f *fault) bool { return f.intercept != nil && f.kind.covers(kind) }) {
		list = append(list, f.intercept)
	}
	return list
}

func (b *Balancer) injectedFailure(u update) *workFailure {
	taken := b.take(func(f *fault) bool { return f.workFailure != nil && (f.address == "" || u.triggers(f)) })
	if len(taken) == 0 {
		return nil
	}
	return taken[0].workFailure
}
