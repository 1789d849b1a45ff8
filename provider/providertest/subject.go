package providertest

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lbreg/lbreg/provider"
)

const (
	workTimeout  = time.Minute
	pollInterval = 10 * time.Millisecond
)

// subject drives a Fixture the way lbreg would, and fails its test on surprises.
type subject struct {
	*testing.T
	Fixture
	writes int
}

// target returns the i-th target as a backend to add, each with its own weight.
func (s *subject) target(i int) provider.Backend {
	return provider.Backend{Address: s.Targets[i].Addr(), Port: s.Targets[i].Port(), Weight: i + 1}
}

func (s *subject) read(set string) provider.Set {
	s.Helper()
	state, err := s.Balancer.Read(s.Context(), []string{set})
	if err != nil {
		s.Fatalf("read set %q: %v", set, err)
	}
	if len(state.Sets) != 1 || state.Sets[0].Name != set {
		s.Fatalf("read of set %q gave %+v", set, state.Sets)
	}
	return state.Sets[0]
}

// find returns the backend at b's address and port, as the balancer reports it.
func (s *subject) find(set string, b provider.Backend) provider.Backend {
	s.Helper()
	backends := s.read(set).Backends
	i := slices.IndexFunc(backends, func(have provider.Backend) bool {
		return have.Address == b.Address && have.Port == b.Port
	})
	if i < 0 {
		s.Fatalf("set %q has no backend at %s port %d: %+v", set, b.Address, b.Port, backends)
	}
	return backends[i]
}

// stamp gives w a new token and the current version of its set.
func (s *subject) stamp(w provider.Write) provider.Write {
	s.Helper()
	w.Token, w.Version = s.token(), s.read(w.Set).Version
	return w
}

func (s *subject) token() string {
	s.writes++
	return fmt.Sprintf("providertest-%d", s.writes)
}

// send submits w as it is and follows it to its end.
func (s *subject) send(w provider.Write) error {
	s.Helper()
	receipt, err := s.Balancer.Write(s.Context(), w)
	if err != nil || receipt.WorkID == "" {
		return err
	}
	poll, timeout := time.Tick(pollInterval), time.After(workTimeout)
	for {
		progress, err := s.Balancer.Progress(s.Context(), receipt.WorkID)
		switch {
		case err != nil:
			s.Fatalf("progress of %s: %v", receipt.WorkID, err)
		case progress.Failure != nil && !progress.Done:
			s.Fatalf("work %s has a failure but is not done: %v", receipt.WorkID, progress.Failure)
		case progress.Failure != nil:
			return progress.Failure
		case progress.Done:
			return nil
		}
		select {
		case <-poll:
		case <-timeout:
			s.Fatalf("work %s is not done after %s", receipt.WorkID, workTimeout)
		}
	}
}

// sendAllowingConflict makes a write that the balancer may ignore or turn down.
func (s *subject) sendAllowingConflict(w provider.Write) {
	s.Helper()
	if err := s.send(w); err != nil && provider.CodeOf(err) != provider.Conflict {
		s.Fatalf("write %+v: got %v, want success or a Conflict", w, err)
	}
}

// apply makes a write that must succeed.
func (s *subject) apply(w provider.Write) {
	s.Helper()
	if err := s.send(s.stamp(w)); err != nil {
		s.Fatalf("write %+v: %v", w, err)
	}
}

// add adds the backends and returns them as read back, with their names.
func (s *subject) add(set string, backends ...provider.Backend) []provider.Backend {
	s.Helper()
	s.apply(provider.Write{Set: set, Add: backends})
	added := make([]provider.Backend, len(backends))
	for i, b := range backends {
		added[i] = s.find(set, b)
	}
	return added
}

// expect checks that the set holds these backends and no others. One that is
// wanted without a name may have any.
func (s *subject) expect(set string, want ...provider.Backend) {
	s.Helper()
	got, want := settings(s.read(set).Backends), settings(want)
	same := slices.EqualFunc(got, want, func(g, w provider.Backend) bool {
		w.Name = cmp.Or(w.Name, g.Name)
		return g.Name != "" && g == w
	})
	if !same {
		s.Fatalf("set %q:\n got %+v\nwant %+v", set, got, want)
	}
}

// settings returns the backends in order, less what changes without a write.
func settings(backends []provider.Backend) []provider.Backend {
	backends = slices.Clone(backends)
	for i := range backends {
		backends[i].Health, backends[i].Connections = provider.Unchecked, nil
	}
	slices.SortFunc(backends, func(a, b provider.Backend) int {
		return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Name, b.Name))
	})
	return backends
}
