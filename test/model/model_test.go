// Package model drives the real functions and the real projector through random
// histories of changes and faults, and checks lbreg's promises at every step.
//
// The API server, NATS, the watches, the hooks and the balancer are stand-ins in
// memory, on a virtual clock. A failure prints the shortest history that rapid
// can find. Its flags, such as -rapid.seed and -rapid.checks, try other ones.
//
//go:debug randseednop=0
package model

import (
	"flag"
	"fmt"
	"log"
	"math/rand"
	"runtime/debug"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.checks": "60", "rapid.steps": "20", "rapid.nofailfile": "true"}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	debug.SetGCPercent(2000) // the heap is tiny, and nearly all garbage
	m.Run()
}

// setFlag sets one of rapid's flags until the test ends.
func setFlag(t *testing.T, name, value string) {
	was := flag.Lookup(name).Value.String()
	t.Cleanup(func() { check.NoError(t, flag.Set(name, was)) })
	check.NoError(t, flag.Set(name, value))
}

// freshSeed is drawn before any history seeds the global source.
var freshSeed = fmt.Sprint(1 + rand.Int63())

// TestPromisesHoldThroughAnyHistory runs on a fixed seed, which catches regressions, and on a fresh one, which
// explores. With -rapid.seed it runs on that seed alone.
func TestPromisesHoldThroughAnyHistory(t *testing.T) {
	given := flag.Lookup("rapid.seed").Value.String()
	seeds := []string{given}
	if given == "0" {
		seeds = []string{"1", freshSeed}
	}
	for _, seed := range seeds {
		t.Logf("seed %s: make soak SEED=%[1]s repeats these histories", seed)
		setFlag(t, "rapid.seed", seed)
		rapid.Check(t, randomHistory)
	}
}

func randomHistory(t *rapid.T) { newHistory(t, drawSettings(t)).play() }

func drawSettings(t *rapid.T) settings {
	return settings{
		Balancer:     drawBalancer(t),
		SetLimit:     rapid.SampledFrom([]int{0, 0, 0, 4, 2}).Draw(t, "set limit"),
		StabilizeFor: rapid.SampledFrom([]time.Duration{0, 10 * time.Second}).Draw(t, "stabilizeFor"),
		ClockAhead:   rapid.SampledFrom([]time.Duration{0, 0, 0, 24 * time.Hour}).Draw(t, "clock ahead"),
		Pods:         rapid.SampledFrom([]bool{false, true, false}).Draw(t, "pods"),
		OneProcess:   rapid.Bool().Draw(t, "one process"),
	}
}

func (h *history) play() {
	defer h.close()
	h.begin()
	h.t.Repeat(h.actions())
	h.finish()
}

func newHistory(t *rapid.T, s settings) *history {
	seed := rapid.Uint64().Draw(t, "seed")
	rand.Seed(int64(seed)) //nolint:staticcheck // The functions' jitter comes from the global source.
	h := &history{world: newWorld(t, seed, s), t: t}
	h.tell("the world has %+v", s)
	return h
}

func drawBalancer(t *rapid.T) balancerKind {
	healthChecks := rapid.Bool().Draw(t, "health checks")
	if rapid.IntRange(0, 3).Draw(t, "kind") == 1 {
		return balancerKind{Reloads: true, HealthChecks: healthChecks}
	}
	workTimes := []time.Duration{time.Second, 0, 8 * time.Second, 2 * time.Minute}
	return balancerKind{
		Preconditions: rapid.Bool().Draw(t, "preconditions"),
		HealthChecks:  healthChecks,
		WorkTime:      rapid.SampledFrom(workTimes).Draw(t, "work time"),
	}
}

func TestFlappingTaintCausesFewWrites(t *testing.T) {
	setFlag(t, "rapid.checks", "10")
	rapid.Check(t, func(t *rapid.T) {
		workTime := rapid.SampledFrom([]time.Duration{0, time.Second / 2}).Draw(t, "work time")
		h := newHistory(t, settings{Balancer: balancerKind{HealthChecks: true, WorkTime: workTime}})
		defer h.close()
		for i, name := range nodeNames[:3] {
			h.addNodeAt(name, nodeIP(i+1), "blue", warm)
		}
		h.createRegistrar("a", baseSpec())
		h.bridge.resync()
		h.settle()

		before := h.oracle.writes
		h.flipTaint(nodeNames[0], 40)
		h.settle()
		writes := h.oracle.writes - before
		h.expect(writes >= 2 && writes <= 10, "40 flips caused %d writes, want from 2 to 10", writes)
		h.finish()
	})
}
