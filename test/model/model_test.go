// Package model drives the real functions and the real projector through random
// histories of changes and faults, and checks lbreg's promises at every step.
//
// The API server, NATS, the watches and the balancer are stand-ins in
// memory, on a virtual clock. A failure prints the shortest history that rapid
// can find. Its flags, such as -rapid.seed and -rapid.checks, try other ones.
//
//go:debug randseednop=0
package model

import (
	"flag"
	"log"
	"math/rand"
	"runtime/debug"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100", "rapid.steps": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	debug.SetGCPercent(2000) // the heap is tiny, and nearly all garbage
	m.Run()
}

func TestPromisesHoldThroughAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		rand.Seed(int64(seed)) //nolint:staticcheck // The functions' jitter comes from the global source.
		kind := balancerKind{
			Preconditions: rapid.Bool().Draw(t, "preconditions"),
			HealthChecks:  rapid.Bool().Draw(t, "health checks"),
			WorkTime:      rapid.SampledFrom([]time.Duration{time.Second, 0, 8 * time.Second, 2 * time.Minute}).Draw(t, "work time"),
		}
		h := &history{world: newWorld(t, seed, kind)}
		defer h.close()
		h.tell("the balancers are %+v", kind)
		h.begin()
		t.Repeat(h.actions())
		h.finish()
	})
}
