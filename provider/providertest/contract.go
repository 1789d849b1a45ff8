package providertest

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/lbreg/lbreg/provider"
)

const missingSet = "no-such-set"

var contract = []struct {
	name  string
	check func(*subject)
}{
	{"a read gives the named sets and leaves out missing ones", readNamedSets},
	{"reads run concurrently", readConcurrently},
	{"added backends read back", add},
	{"a backend can be added draining", addDraining},
	{"one address can serve on two ports", addSecondPort},
	{"weight and drain change independently", update},
	{"updating an absent backend does not add it", updateAbsent},
	{"one write adds, updates and removes", mix},
	{"a set can be emptied", empty},
	{"sending a write again is harmless", resend},
	{"asking for what already holds succeeds", askAgain},
	{"unmanaged backends and other sets are untouched", keepUnmanaged},
	{"an unmanaged backend is drained and removed when named", removeUnmanaged},
	{"a stale version is a conflict", writeStale},
	{"a write to a missing set fails for good", writeMissingSet},
	{"a hostile set name reaches no set", hostileSetNames},
	{"a cancelled call does nothing", cancelled},
	{"unknown work is never a success", unknownWork},
}

func readNamedSets(s *subject) {
	for _, c := range []struct{ ask, want []string }{
		{ask: []string{s.EmptySet, missingSet, s.SharedSet}, want: []string{s.EmptySet, s.SharedSet}},
		{ask: []string{missingSet}},
		{ask: nil},
	} {
		state, err := s.Balancer.Read(s.Context(), c.ask)
		if err != nil {
			s.Fatalf("read %q: %v", c.ask, err)
		}
		var got []string
		for _, set := range state.Sets {
			got = append(got, set.Name)
		}
		slices.Sort(got)
		slices.Sort(c.want)
		if !slices.Equal(got, c.want) {
			s.Errorf("read %q gave sets %q, want %q", c.ask, got, c.want)
		}
		if len(state.Existing) > 0 && !slices.Contains(state.Existing, s.SharedSet) {
			s.Errorf("read %q says that only the sets %q exist", c.ask, state.Existing)
		}
	}
	s.expect(s.EmptySet)
}

func readConcurrently(s *subject) {
	want := settings(s.read(s.SharedSet).Backends)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			state, err := s.Balancer.Read(s.Context(), []string{s.SharedSet})
			if err != nil || len(state.Sets) != 1 || !slices.Equal(settings(state.Sets[0].Backends), want) {
				s.Errorf("read gave %+v, %v; want backends %+v", state, err, want)
			}
		})
	}
	readers.Wait()
}

func add(s *subject) {
	s.add(s.EmptySet, s.target(0), s.target(1))
	s.add(s.EmptySet, s.target(2))
	s.expect(s.EmptySet, s.target(0), s.target(1), s.target(2))

	if state, err := s.Balancer.Read(s.Context(), []string{s.EmptySet}); err != nil || state.Busy {
		s.Errorf("with every write done, Busy = %t and error = %v", state.Busy, err)
	}
}

func addDraining(s *subject) {
	b := s.target(0)
	b.Drain = true
	s.add(s.EmptySet, b)
	s.expect(s.EmptySet, b)
}

func addSecondPort(s *subject) {
	first, second := s.target(0), s.target(0)
	second.Port = s.Targets[1].Port()
	if second.Port == first.Port {
		second.Port++
	}
	added := s.add(s.EmptySet, first, second)
	s.expect(s.EmptySet, first, second)

	s.apply(provider.Write{Set: s.EmptySet, Remove: added[:1]})
	s.expect(s.EmptySet, second)
}

func update(s *subject) {
	added := s.add(s.EmptySet, s.target(0), s.target(1))
	b, bystander := added[0], added[1]
	for _, step := range []struct {
		weight int
		drain  bool
	}{{7, false}, {7, true}, {9, true}, {9, false}, {1, true}} {
		b.Weight, b.Drain = step.weight, step.drain
		s.apply(provider.Write{Set: s.EmptySet, Update: []provider.Backend{b}})
		s.expect(s.EmptySet, b, bystander)
	}
}

func updateAbsent(s *subject) {
	added := s.add(s.EmptySet, s.target(0), s.target(1))
	s.apply(provider.Write{Set: s.EmptySet, Remove: added[:1]})

	s.sendAllowingConflict(s.stamp(provider.Write{Set: s.EmptySet, Update: added[:1]}))
	s.expect(s.EmptySet, added[1])
}

// mixedWrite prepares the empty set, and returns a write with one change of
// each kind along with the backends that it should leave.
func mixedWrite(s *subject) (provider.Write, []provider.Backend) {
	added := s.add(s.EmptySet, s.target(0), s.target(1))
	added[1].Drain = true
	w := provider.Write{Set: s.EmptySet, Add: []provider.Backend{s.target(2)}, Update: added[1:], Remove: added[:1]}
	return w, slices.Concat(w.Add, w.Update)
}

func mix(s *subject) {
	w, want := mixedWrite(s)
	s.apply(w)
	s.expect(s.EmptySet, want...)
}

func empty(s *subject) {
	added := s.add(s.EmptySet, s.target(0), s.target(1))
	s.apply(provider.Write{Set: s.EmptySet, Remove: added})
	s.expect(s.EmptySet)
}

func resend(s *subject) {
	w, want := mixedWrite(s)
	w = s.stamp(w)
	if err := s.send(w); err != nil {
		s.Fatalf("first write: %v", err)
	}
	// The first write has made the version stale.
	s.sendAllowingConflict(w)
	s.expect(s.EmptySet, want...)
}

func askAgain(s *subject) {
	w, want := mixedWrite(s)
	s.apply(w)
	s.apply(w)
	s.expect(s.EmptySet, want...)
}

func keepUnmanaged(s *subject) {
	before := s.read(s.SharedSet)
	twin := s.add(s.EmptySet, s.target(0))

	ours := s.add(s.SharedSet, s.target(0), s.target(1))
	s.expect(s.SharedSet, slices.Concat(before.Backends, ours)...)

	ours[0].Weight, ours[0].Drain = 5, true
	s.apply(provider.Write{Set: s.SharedSet, Update: ours[:1]})
	s.expect(s.SharedSet, slices.Concat(before.Backends, ours)...)

	s.apply(provider.Write{Set: s.SharedSet, Remove: ours})
	s.expect(s.SharedSet, before.Backends...)
	s.expect(s.EmptySet, twin...)

	if after := s.read(s.SharedSet); after.HealthCheckPort != before.HealthCheckPort || after.Family != before.Family {
		s.Errorf("the set's settings changed:\n got %+v\nwant %+v", after, before)
	}
}

func removeUnmanaged(s *subject) {
	unmanaged := s.read(s.SharedSet).Backends
	unmanaged[0].Drain = true
	s.apply(provider.Write{Set: s.SharedSet, Update: unmanaged[:1]})
	s.expect(s.SharedSet, unmanaged...)

	s.apply(provider.Write{Set: s.SharedSet, Remove: unmanaged[:1]})
	s.expect(s.SharedSet, unmanaged[1:]...)
}

func writeStale(s *subject) {
	added := s.add(s.EmptySet, s.target(0))
	stale := s.stamp(provider.Write{Set: s.EmptySet, Remove: added})
	if stale.Version == "" {
		s.Skip("the balancer has no preconditions")
	}
	s.add(s.EmptySet, s.target(1))

	if err := s.send(stale); provider.CodeOf(err) != provider.Conflict {
		s.Errorf("stale write: got %v, want a Conflict", err)
	}
	s.expect(s.EmptySet, s.target(0), s.target(1))
}

func writeMissingSet(s *subject) {
	err := s.send(provider.Write{Set: missingSet, Token: s.token(), Add: []provider.Backend{s.target(0)}})
	if err == nil || provider.CodeOf(err) == provider.Unavailable {
		s.Errorf("got %v, want a failure with a definite code", err)
	}
}

// hostileSetNames tries names that would lead to a real set if they were pasted
// into a path, a query or a command line.
func hostileSetNames(s *subject) {
	before := s.read(s.SharedSet).Backends
	for _, pattern := range []string{
		"", ".", "..", "-1", "1", "#1", "*",
		"SET/", "./SET", "x/../SET", "x%2F..%2FSET", "SET?x", "SET#x", "SET/x",
		" SET", "SET x", "SET;", "SET\n", "SET\r\nx", "SET\x00", `SET\`, "SET <<",
		"SET" + strings.Repeat("x", 20_000),
	} {
		name := strings.ReplaceAll(pattern, "SET", s.SharedSet)
		if state, err := s.Balancer.Read(s.Context(), []string{name}); err == nil && len(state.Sets) > 0 {
			s.Errorf("read of set %.40q found %+v", name, state.Sets)
		}
		err := s.send(provider.Write{Set: name, Token: s.token(), Add: []provider.Backend{s.target(0)}, Remove: before})
		if err == nil || strings.ContainsAny(err.Error(), "\r\n") {
			s.Errorf("write to set %.40q: got %q, want a one-line error", name, err)
		}
	}
	s.expect(s.SharedSet, before...)
	s.expect(s.EmptySet)
}

func cancelled(s *subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	if state, err := s.Balancer.Read(ctx, []string{s.SharedSet}); err == nil {
		s.Errorf("read gave %+v, want an error", state)
	}
	w := s.stamp(provider.Write{Set: s.EmptySet, Add: []provider.Backend{s.target(0)}})
	if receipt, err := s.Balancer.Write(ctx, w); err == nil {
		s.Errorf("write gave %+v, want an error", receipt)
	}
	// Had the cancelled write been accepted, it would have landed before this one.
	s.add(s.EmptySet, s.target(1))
	s.expect(s.EmptySet, s.target(1))
}

func unknownWork(s *subject) {
	if progress, err := s.Balancer.Progress(s.Context(), "no-such-work"); err == nil && progress.Failure == nil {
		s.Errorf("got %+v, want an error or a failure", progress)
	}
}
