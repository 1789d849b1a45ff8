package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/provider"
)

// callTimeout lets two reads time out in a row, and leaves time to record that.
const callTimeout = 8 * time.Second

// reading is what one registrar's read of the balancer showed.
type reading struct {
	*registrar
	sets     []string
	observed provider.State
	failure  error
}

// readOrder splits the registrars into two groups, which are read one after the
// other. The first has the registrar whose turn it is to write, and those with a
// write to confirm. If it does write, the second group's reads are not needed.
func readOrder(active, finished []*registrar) [2][]*registrar {
	queue := slices.Clone(active)
	slices.SortStableFunc(queue, func(a, b *registrar) int { return a.lastAttempt().Compare(b.lastAttempt()) })
	var groups [2][]*registrar
	for i, r := range queue {
		if i == 0 || slices.Contains(finished, r) {
			groups[0] = append(groups[0], r)
		} else {
			groups[1] = append(groups[1], r)
		}
	}
	return groups
}

// lastAttempt counts a hook's failure too, so that a registrar whose hook hangs goes after the others.
func (r *registrar) lastAttempt() (last time.Time) {
	switch record := &r.record; {
	case record.Write != nil:
		last = record.Write.Started.Time
	case record.Failure != nil:
		last = record.Failure.At.Time
	case record.LastWrite != nil:
		last = record.LastWrite.At.Time
	}
	for _, hook := range r.record.Hooks {
		if hook.Failure != nil && hook.Failure.At.After(last) {
			last = hook.Failure.At.Time
		}
	}
	return last
}

// read reads the balancer for a group of registrars at the same time. It returns the reads that succeeded.
func (s *balancerSync) read(ctx context.Context, group []*registrar) (succeeded []*reading) {
	var reads []*reading
	for _, r := range group {
		if sets := s.setsToRead(ctx, r); len(sets) > 0 {
			reads = append(reads, &reading{registrar: r, sets: sets})
		}
	}
	readCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = s.Parallel.Each(len(reads), func(i int) error {
		read := reads[i]
		if read.failure = s.open(readCtx, read.registrar); read.failure == nil {
			read.observed, read.failure = read.opened.Read(readCtx, read.sets)
		}
		return nil
	})
	for _, read := range reads {
		if read.failure != nil {
			s.balancerFailed(ctx, read.registrar, read.failure)
		} else {
			succeeded = append(succeeded, read)
		}
	}
	return succeeded
}

func (s *balancerSync) open(ctx context.Context, r *registrar) error {
	if r.opened.Balancer != nil {
		return nil
	}
	opened, err := s.Balancers.Open(ctx, &r.Spec, s.balancer)
	if err == nil {
		r.opened = opened
	}
	return err
}

func (r *registrar) setNames() []string {
	return (&plan.Registrar{Spec: r.Spec, Deleting: r.DeletionTimestamp != nil, Record: r.record}).SetNames()
}

// setsToRead returns none if the registrar cannot plan now, or has nothing left at the balancer.
func (s *balancerSync) setsToRead(ctx context.Context, r *registrar) []string {
	if r.record.Write != nil {
		return nil
	}
	if s.backingOff(r) {
		s.againBy(r.record.Failure.NotBefore.Time)
		return nil
	}
	sets := r.setNames()
	if len(sets) == 0 {
		r.leaveBalancer()
		return nil
	}
	if err := s.cluster.Fresh(s.Now()); err != nil {
		s.fail(ctx, r, v1alpha1.ReasonClusterUnknown, "",
			err.Error()+"; nothing changes until it can watch the cluster again")
		return nil
	}
	if !s.snapshotHasEverySpec() {
		s.again(time.Second) // the bridge's own wake-up will come first
		return nil
	}
	return sets
}

// snapshotHasEverySpec reports whether the bridge has seen every spec, and so gathered what they ask about.
func (s *balancerSync) snapshotHasEverySpec() bool {
	return !slices.ContainsFunc(s.registrars, func(r *registrar) bool {
		seen := s.cluster.Registrar(r.Name)
		return seen == nil || seen.UID != r.UID || seen.Generation != r.Generation
	})
}

// leaveBalancer empties the record of a balancer that the registrar no longer uses.
func (r *registrar) leaveBalancer() {
	// Trying another balancer in a dry run gives up no backend.
	triedOut := r.Spec.DryRun && ledger.HasBackends(r.record)
	// A warning about backends that were left behind stays until the spec is next edited.
	warns := len(r.record.Sets) == 0 && r.record.Generation == r.Generation &&
		ledger.HasNotice(&r.record, v1alpha1.ReasonFormerBalancerFailed)
	if !triedOut && !warns {
		r.record = v1alpha1.BalancerRecord{ID: r.record.ID}
	}
}
