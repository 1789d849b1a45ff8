package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// pass is one call's visit to one balancer.
type pass struct {
	*Function
	balancer string
	started  time.Time
	cluster  *snapshot.Snapshot
	turns    []*turn
	// occupied means that a write of ours is running, or might be.
	occupied bool
	// againAt is the soonest that any registrar wants another pass.
	againAt time.Time
	againMu sync.Mutex
	// errs are failures of Kubernetes or NATS. Those of the balancer go in the ledger.
	errs []error
}

// load reads the state. It comes after the lease, so it is no older than what the last pass saw.
func (p *pass) load(ctx context.Context, names []string) (err error) {
	if p.cluster, err = p.Snapshots.Read(ctx); err != nil {
		return err
	}
	// A late wake-up does not name a sibling that has come since.
	for _, name := range sets.List(sets.New(names...).Insert(p.cluster.Naming[p.balancer]...)) {
		registrar, err := kube.Find(ctx, p.Kube.Registrars.Get, name)
		if err != nil {
			return fmt.Errorf("get registrar %s: %w", name, err)
		}
		if registrar != nil && slices.Contains(registrar.BalancerIDs(), p.balancer) {
			p.turns = append(p.turns, newTurn(p, registrar))
		}
	}
	// Whoever wrote least recently goes first.
	slices.SortStableFunc(p.turns, func(a, b *turn) int { return a.lastTurn().Compare(b.lastTurn()) })
	return nil
}

func (p *pass) run(ctx context.Context) error {
	var active []*turn
	for _, t := range p.turns {
		proceed, err := t.begin(ctx)
		if p.note(t, err) && proceed {
			active = append(active, t)
		}
	}

	var finished []*turn
	for _, t := range active {
		if t.record.Write != nil {
			if t.follow(ctx); t.record.Write == nil {
				finished = append(finished, t)
			}
		}
	}
	// A write's own registrar confirms it before a sibling makes the balancer busy again.
	if len(active) > 1 {
		for _, t := range finished {
			p.note(t, t.sync(ctx, false))
		}
	}
	hurried := false
	for i, t := range active {
		if !hurried && hasLessThan(ctx, bus.HandlerTimeout-slowPass) {
			hurried = true
			readTogether(ctx, active[i:])
		}
		p.note(t, t.sync(ctx, true))
	}

	for _, t := range active {
		if p.note(t, t.save(ctx)) {
			p.note(t, t.releaseIfDone(ctx))
		}
	}
	return errors.Join(p.errs...)
}

// slowPass is how long turns read one after another, which spares calls when one of them writes.
const slowPass = 2 * time.Second

func hasLessThan(ctx context.Context, d time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return bounded && time.Until(deadline) < d
}

// readTogether settles the turns that fail or have nothing to write. One at a
// time, a slow balancer would use up the call before any of them was recorded.
func readTogether(ctx context.Context, turns []*turn) {
	for _, t := range turns {
		await := inBackground(func() error { return t.sync(ctx, false) })
		defer await() //nolint:errcheck // only a write returns an error
	}
}

// note keeps one registrar's error from ending the turns of the others. It reports whether there was none.
func (p *pass) note(t *turn, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, errOvertaken) || kube.IsRace(err):
		p.again(20 * time.Millisecond)
	default:
		p.errs = append(p.errs, fmt.Errorf("registrar %s: %w", t.registrar.Name, err))
	}
	t.abandoned = true
	return false
}

func (p *pass) again(in time.Duration) { p.againBy(p.Now().Add(in)) }

func (p *pass) againBy(at time.Time) {
	p.againMu.Lock()
	defer p.againMu.Unlock()
	if p.againAt.IsZero() || at.Before(p.againAt) {
		p.againAt = at
	}
}

// now is as precise as the ledger's times, so that one reads back as it was written.
func (p *pass) now() time.Time { return p.Now().Truncate(time.Microsecond) }

// registrars returns each as this pass has left it so far.
func (p *pass) registrars() []*v1alpha1.LBRegistrar {
	var all []*v1alpha1.LBRegistrar
	for _, t := range p.turns {
		if t.registrar.BelongsTo(p.cluster.Cluster) {
			all = append(all, t.registrar)
		}
	}
	return all
}

// snapshotCovers reports whether the bridge has seen every spec, and so gathered what they ask about.
func (p *pass) snapshotCovers() bool {
	return !slices.ContainsFunc(p.turns, func(t *turn) bool {
		seen := p.cluster.Registrar(t.registrar.Name)
		return seen == nil || seen.UID != t.registrar.UID || seen.Generation != t.registrar.Generation
	})
}
