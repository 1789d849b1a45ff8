package kube

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASharedReadBeginsAfterEachCallerHasAsked(t *testing.T) {
	for took, wantReads := range map[time.Duration]int32{100 * time.Millisecond: 2, 5 * time.Second: 2, 0: 50} {
		synctest.Test(t, func(t *testing.T) {
			shared := newSharedReads[time.Time]()
			var reads atomic.Int32
			read := func(ctx context.Context) (time.Time, error) {
				reads.Add(1)
				began := time.Now()
				<-time.After(took)
				return began, ctx.Err()
			}
			var callers sync.WaitGroup
			for range 50 {
				<-time.After(time.Millisecond)
				callers.Go(func() {
					asked := time.Now()
					began, err := shared.do(t.Context(), "key", read)
					if waited := began.Sub(asked); err != nil || waited < 0 || waited > maxShareWait {
						t.Errorf("the read began %s after the call: %v", waited, err)
					}
				})
			}
			callers.Wait()
			synctest.Wait()
			if reads.Load() != wantReads || len(shared.waiting)+len(shared.running) > 0 {
				t.Errorf("reads of %s: there were %d, want %d; left %v", took, reads.Load(), wantReads, shared.running)
			}
		})
	}
}

func TestACallerThatGivesUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newSharedReads[int]()
		read := func(ctx context.Context) (int, error) { <-time.After(100 * time.Millisecond); return 1, ctx.Err() }
		go func() { _, _ = shared.do(t.Context(), "key", read) }()
		synctest.Wait()
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := shared.do(impatient, "key", read); err == nil {
			t.Error("a cancelled call has no error")
		}
		if value, err := shared.do(t.Context(), "key", read); value != 1 || err != nil {
			t.Errorf("got %d, %v", value, err)
		}
	})
}
