package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
)

const (
	// backoff is how long the world waits after a failed write.
	backoff = 30 * time.Second
	// maxPasses turns a planner that never settles into a failure.
	maxPasses = 500
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// tester is what the world needs of both testing and rapid.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a cluster, its balancers and a clock, with the controller's loop between them.
type world struct {
	t          tester
	now        time.Time
	cluster    *snapshot.Snapshot
	registrars []*v1alpha1.LBRegistrar
	balancers  map[string]*balancer
	// names has the first node to have had each address.
	names  map[netip.Addr]string
	serial int

	// writes has a line for each, timed from start, and changes has what they held.
	writes  []string
	changes []event.Change
	start   time.Time
	// plans has each registrar's last.
	plans map[string]plan.Plan
	// advisors are the hooks' plugins, which have been asked this many questions.
	advisors  map[string]advisor
	questions int
	// audit sees every write before it is sent.
	audit func(*plan.Input, *plan.Set)
}

// newWorld has no nodes, and the registrar "web", for port 80 of the set "http".
func newWorld(t tester, given ...action) *world {
	w := &world{
		t: t, now: epoch, start: epoch,
		cluster:   &snapshot.Snapshot{Head: snapshot.Head{Departed: map[types.UID]string{}}},
		balancers: map[string]*balancer{"lb": newBalancer("http", "https")},
		names:     map[netip.Addr]string{},
		plans:     map[string]plan.Plan{},
		advisors:  map[string]advisor{},
	}
	create("web")(w)
	all(given...)(w)
	return w
}

func (w *world) lb() *balancer { return w.balancers["lb"] }

// cause returns the id of a new event.
func (w *world) cause() string {
	w.serial++
	return fmt.Sprintf("%06d", w.serial)
}

func (w *world) registrar(name string) *v1alpha1.LBRegistrar {
	return w.registrars[slices.IndexFunc(w.registrars, func(r *v1alpha1.LBRegistrar) bool { return r.Name == name })]
}

func (w *world) input(r *v1alpha1.LBRegistrar, balancer string) *plan.Input {
	in := plan.NewInput(w.now, w.cluster, balancer, r, w.registrars)
	in.Observed = w.balancers[balancer].read(in.Registrar.SetNames())
	in.Observed.Capabilities.TrustEmptyRead = r.Spec.Plugin == nil
	in.Observed.Capabilities.RevertsOnReload = r.Spec.HAProxy != nil
	return in
}

// save goes through JSON, as the API server does.
func (w *world) save(r *v1alpha1.LBRegistrar, record v1alpha1.BalancerRecord) {
	var stored v1alpha1.BalancerRecord
	if err := json.Unmarshal([]byte(w.encode(record)), &stored); err != nil {
		w.t.Fatalf("decode the ledger: %v", err)
	}
	ledger := r.Ledger
	if i := slices.IndexFunc(ledger.Balancers, func(b v1alpha1.BalancerRecord) bool { return b.ID == record.ID }); i >= 0 {
		ledger.Balancers[i] = stored
	} else {
		ledger.Balancers = append(ledger.Balancers, stored)
	}
}

func (w *world) encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		w.t.Fatalf("encode: %v", err)
	}
	return string(data)
}

// pass is one turn of the controller's loop. It reports whether to read again
// at once, and otherwise when.
func (w *world) pass(r *v1alpha1.LBRegistrar, balancer string) (again bool, wait time.Duration) {
	in := w.input(r, balancer)
	before := w.encode(in)
	p := plan.Make(in)
	if w.encode(in) != before {
		w.t.Fatalf("Make changed its input")
	}
	if p.HookRequest != nil {
		p = w.decide(in)
	}
	w.plans[r.Name] = p

	set := p.Next()
	if set == nil {
		w.save(r, p.Record)
		return false, p.RecheckIn
	}
	if failure := p.Record.Failure; failure != nil && w.now.Before(failure.NotBefore.Time) {
		w.save(r, p.Record)
		return false, failure.NotBefore.Sub(w.now)
	}
	if w.audit != nil {
		w.audit(in, set)
	}
	record := p.Begin(set, w.cause(), w.now)
	w.save(r, record)

	line := record.Write.Summary
	if set.Name != "http" || balancer != "lb" {
		line = fmt.Sprintf("%s/%s: %s", balancer, set.Name, line)
	}
	if r.Name != "web" {
		line = r.Name + ": " + line
	}
	if w.now.After(w.start) {
		line = fmt.Sprintf("+%s %s", w.now.Sub(w.start), line)
	}
	failure := w.balancers[balancer].write(set.Write(record.Write.Token))
	w.now = w.now.Add(w.balancers[balancer].latency)
	if failure == nil {
		ledger.Succeed(&record, 0, w.now)
	} else {
		line += " => " + string(failure.Code)
		if !ledger.Fail(&record, failure, w.now) {
			record.Failure = &v1alpha1.Failure{Reason: v1alpha1.ReasonWriteFailed, Set: set.Name, NotBefore: metav1.NewMicroTime(w.now.Add(backoff))}
		}
	}
	w.writes, w.changes = append(w.writes, line), append(w.changes, set.Changes...)
	w.save(r, record)
	return true, 0
}

// round syncs every registrar, and returns the shortest wait that one asked for.
func (w *world) round() (soonest time.Duration) {
	for _, r := range w.registrars {
		for _, balancer := range r.BalancerIDs() {
			if wait := w.sync(r, balancer); wait > 0 && (soonest == 0 || wait < soonest) {
				soonest = wait
			}
		}
	}
	return soonest
}

// sync makes passes until one has nothing to write, then checks that another changes nothing.
func (w *world) sync(r *v1alpha1.LBRegistrar, balancer string) time.Duration {
	for range maxPasses {
		if again, _ := w.pass(r, balancer); again {
			continue
		}
		in := w.input(r, balancer)
		before := w.encode(in.Registrar.Record)
		again, wait := w.pass(r, balancer)
		// Confirming the named sets is what releases the former ones.
		if in.Registrar.NamedSetsServe && len(in.Registrar.Record.Sets) > len(r.Spec.SetNames()) && again {
			continue
		}
		if after := w.encode(r.Ledger.Balancer(balancer)); again || after != before {
			w.t.Fatalf("a second pass of %s changed something\nbefore: %s\nafter:  %s", r.Name, before, after)
		}
		return wait
	}
	w.t.Fatalf("%s does not settle; its last writes: %q", r.Name, w.writes[len(w.writes)-6:])
	return 0
}

// run lets time pass. Nothing wakes the controller but the waits that it asks for.
func (w *world) run(d time.Duration) {
	w.start, w.writes, w.changes = w.now, nil, nil
	end := w.now.Add(d)
	for {
		wait := w.round()
		if wait == 0 || w.now.Add(wait).After(end) {
			break
		}
		w.now = w.now.Add(wait).Add(time.Microsecond - 1).Truncate(time.Microsecond)
	}
	if end.After(w.now) {
		w.now = end
	}
}

// backends lists a set as "a:80 b:80(draining)".
func (w *world) backends(set string) string {
	var list []string
	for _, b := range w.lb().set(set).Backends {
		text := fmt.Sprintf("%s:%d", cmp.Or(w.names[b.Address], b.Address.String()), b.Port)
		if b.Drain {
			text += "(draining)"
		}
		if b.Offline {
			text += "(offline)"
		}
		list = append(list, text)
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

// ledger lists the nodes that a registrar owns a backend of.
func (w *world) ledger(registrar string) string {
	var list []string
	for _, b := range w.registrar(registrar).Ledger.Backends() {
		list = append(list, cmp.Or(b.Owner(), b.Address))
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

// notices lists every registrar's, as "Stalled/Conflict", and gives their messages.
func (w *world) notices() (reasons, messages string) {
	var list []string
	for _, r := range w.registrars {
		for _, record := range r.Ledger.Balancers {
			for _, n := range record.Notices {
				text := fmt.Sprintf("%s/%s", n.Severity, n.Reason)
				if r.Name != "web" {
					text = r.Name + ":" + text
				}
				list, messages = append(list, text), messages+n.Message+"\n"
			}
		}
	}
	return strings.Join(list, " "), messages
}
