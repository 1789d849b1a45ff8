package model

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// settings are the ways in which worlds differ from the start.
type settings struct {
	Balancer balancerKind
	// SetLimit is how many backends each set takes, or 0.
	SetLimit int
	// StabilizeFor is that of every gate.
	StabilizeFor time.Duration
	// ClockAhead is how far lbreg's clock is ahead, until it is corrected.
	ClockAhead time.Duration
	// Pods means that the cluster has pods, and that registrars mostly register those.
	Pods bool
	// OneProcess means that the functions run beside the bridge, and read from its caches.
	OneProcess bool
}

// world is one cluster, its balancers and lbreg, on a virtual clock. One thing happens at a time.
type world struct {
	settings
	t      rapid.TB
	random *rand.Rand
	now    time.Time
	timers []timer
	story  []string
	broken string

	// version is the API server's latest resourceVersion.
	version    int
	nodes      *store[*corev1.Node]
	services   *store[*corev1.Service]
	pods       *store[*corev1.Pod]
	holds      *store[*v1alpha1.LBHold]
	records    *store[*v1alpha1.NodeClean]
	registrars *store[*v1alpha1.LBRegistrar]
	ledgers    *store[*v1alpha1.LBLedger]
	balancers  map[string]*balancer
	nats       *nats
	bridge     *bridge
	hooks      *hooks
	oracle     *oracle
	// machines has the addresses that answer health checks.
	machines sets.Set[netip.Addr]

	// podsUnreachable means that no pod does.
	podsUnreachable bool
	apiLatency      time.Duration
	// logFails is also read by the goroutine that stores inputs.
	logFails atomic.Bool

	// worker is the one that is running, and paused has the others.
	worker *worker
	paused []*worker
	warm   []instance
	traps  []trap
	// delivered has every event so far, for sending again.
	delivered []*message
	// needsResync means that something has happened that no event reports: an edit
	// at the balancer, or the last calls of a worker that has lost its message.
	needsResync bool
	// finished means that all is at rest, and there is nothing left to write.
	finished bool
}

type timer struct {
	at time.Time
	do func()
}

func newWorld(t rapid.TB, seed uint64, s settings) *world {
	w := &world{
		settings: s, t: t, random: rand.New(rand.NewPCG(seed, 0)), now: epoch, version: 1,
		balancers: map[string]*balancer{}, machines: sets.New[netip.Addr](),
	}
	w.hooks = &hooks{world: w, faults: map[v1alpha1.HookType]hookFault{}, failedAt: map[v1alpha1.HookType]time.Time{}}
	w.nodes, w.services = newStore[*corev1.Node](w, "nodes"), newStore[*corev1.Service](w, "services")
	w.pods, w.holds = newStore[*corev1.Pod](w, "pods"), newStore[*v1alpha1.LBHold](w, "holds")
	w.records = newStore[*v1alpha1.NodeClean](w, "nodecleans")
	w.registrars = newStore[*v1alpha1.LBRegistrar](w, "registrars")
	w.ledgers = newStore[*v1alpha1.LBLedger](w, "ledgers")
	for _, id := range balancerIDs {
		w.balancers[id] = newBalancer(w, id, s.Balancer)
	}
	w.nats, w.bridge, w.oracle = newNATS(w), newBridge(w), newOracle(w)
	w.registrars.stored, w.records.stored = w.oracle.registrarStored, w.oracle.recordStored
	w.ledgers.stored = w.oracle.ledgerStored
	return w
}

// clock is the time as lbreg sees it.
func (w *world) clock() time.Time { return w.now.Add(w.ClockAhead) }

// after rounds up to the ledger's microseconds. Here a write and a read can take no time, so a finer clock would
// make a drain seem to start before its flag was set.
func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d + time.Microsecond - 1).Truncate(time.Microsecond)
	i, _ := slices.BinarySearchFunc(w.timers, at.Add(1), func(a timer, t time.Time) int { return a.at.Compare(t) })
	w.timers = slices.Insert(w.timers, i, timer{at, do})
}

// run lets the time pass.
func (w *world) run(d time.Duration) {
	end := w.now.Add(d)
	for steps := 0; len(w.timers) > 0 && !w.timers[0].at.After(end); steps++ {
		next := w.timers[0]
		w.now, w.timers = next.at, w.timers[1:]
		next.do()
		w.expect(steps < 20_000, "something runs in a tight loop")
		w.stopIfBroken()
	}
	w.now = end
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("%10.3fs  ", w.now.Sub(epoch).Seconds())+fmt.Sprintf(format, args...))
}

// expect only notes the first failure, since it may be called from deep inside a function.
func (w *world) expect(holds bool, format string, args ...any) {
	if !holds && w.broken == "" {
		w.broken = fmt.Sprintf(format, args...)
		w.tell("BROKEN: %s", w.broken)
	}
}

// noteWrite is told of each attempt by a function to change anything, anywhere.
func (w *world) noteWrite(what string) {
	w.expect(!w.finished, "promise 6: a sync with nothing to do writes %s", what)
}

func (w *world) must(err error) { w.expect(err == nil, "the model itself failed: %v", err) }

func (w *world) stopIfBroken() {
	if w.broken != "" {
		w.t.Log("\n" + strings.Join(w.story, "\n"))
		w.t.Fatal(w.broken)
	}
}

func dataOf[T any](w *world, e event.Event) T {
	data, err := event.DataOf[T](e)
	w.must(err)
	return data
}
