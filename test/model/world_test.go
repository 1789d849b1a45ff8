package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one cluster, its balancers and lbreg, on a virtual clock. One thing happens at a time.
type world struct {
	t      *rapid.T
	random *rand.Rand
	now    time.Time
	agenda []appointment
	story  []string
	broken string

	// version is the API server's latest resourceVersion.
	version    int
	nodes      *store[*corev1.Node]
	services   *store[*corev1.Service]
	records    *store[*v1alpha1.NodeClean]
	registrars *store[*v1alpha1.LBRegistrar]
	ledgers    *store[*v1alpha1.LBLedger]
	balancers  map[string]*balancer
	nats       *nats
	bridge     *bridge
	oracle     *oracle

	// worker is the one that is running, and paused has the others.
	worker *worker
	paused []*worker
	warm   []instance
	traps  []trap
	// delivered has every event so far, for sending again.
	delivered []*message
	// needsResync means that something has happened of which no event tells: an edit
	// at the balancer, or the last acts of a worker that has lost its message.
	needsResync bool
	// finished means that all is at rest, and there is nothing left to write.
	finished bool
}

type appointment struct {
	at time.Time
	do func()
}

func newWorld(t *rapid.T, seed uint64, kind balancerKind) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: epoch, version: 1, balancers: map[string]*balancer{}}
	w.nodes, w.services = newStore[*corev1.Node](w, "nodes"), newStore[*corev1.Service](w, "services")
	w.records, w.registrars = newStore[*v1alpha1.NodeClean](w, "nodecleans"), newStore[*v1alpha1.LBRegistrar](w, "registrars")
	w.ledgers = newStore[*v1alpha1.LBLedger](w, "ledgers")
	for _, id := range balancerIDs {
		w.balancers[id] = newBalancer(w, id, kind)
	}
	w.nats, w.bridge, w.oracle = newNATS(w), newBridge(w), newOracle(w)
	w.registrars.stored, w.records.stored = w.oracle.registrarStored, w.oracle.recordStored
	w.ledgers.stored = w.oracle.ledgerStored
	return w
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	i, _ := slices.BinarySearchFunc(w.agenda, at.Add(1), func(a appointment, t time.Time) int { return a.at.Compare(t) })
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

// run lets the time pass, and reports whether everything had come to rest by then.
func (w *world) run(d time.Duration) (atRest bool) {
	end := w.now.Add(d)
	for turns := 0; len(w.agenda) > 0 && !w.agenda[0].at.After(end); turns++ {
		next := w.agenda[0]
		w.now, w.agenda = next.at, w.agenda[1:]
		next.do()
		w.expect(turns < 20_000, "something is spinning")
		w.stopIfBroken()
	}
	w.now = end
	return len(w.agenda) == 0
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
	w.expect(!w.finished, "promise 6: a pass with nothing to do writes %s", what)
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
