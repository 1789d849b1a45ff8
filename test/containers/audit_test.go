package containers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/test/ocisim"
)

// audit is the simulator's log of one set, and what was done to the nodes. None of it comes from lbreg.
type audit struct {
	writes           []ocisim.Write
	tainted, deleted map[string]time.Time
}

// badWrites returns each write that overlapped another, or disturbed a backend without cause.
func (a audit) badWrites() (err error) {
	for i, write := range a.writes {
		if write.Overlapped {
			err = errors.Join(err, fmt.Errorf("write %d overlapped another", i+1))
		}
		if write.Outcome != ocisim.Succeeded {
			continue
		}
		for _, before := range write.Before {
			if problem := a.problem(write, before); problem != "" {
				err = errors.Join(err, fmt.Errorf("write %d %s %s", i+1, problem, before.Address))
			}
		}
	}
	return err
}

func (a audit) problem(write ocisim.Write, before ocisim.Backend) string {
	already := func(times map[string]time.Time) bool {
		at, found := times[before.Address]
		return found && at.Before(write.Accepted)
	}
	i := slices.IndexFunc(write.After, func(b ocisim.Backend) bool { return b.Address == before.Address })
	switch {
	case already(a.deleted), i >= 0 && write.After[i] == before:
		return ""
	case !already(a.tainted) && i < 0:
		return "wrongly removed"
	case !already(a.tainted):
		return "wrongly changed"
	case i < 0 && !before.Drain:
		return "did not drain"
	}
	return ""
}

// difference says how the last write falls short of serving exactly these addresses.
func (a audit) difference(want []string) (err error) {
	var last []ocisim.Backend
	for _, write := range a.writes {
		if write.Outcome == ocisim.Pending {
			return errors.New("a write is pending")
		}
		last = write.After
	}
	for _, backend := range last {
		if !slices.Contains(want, backend.Address) {
			err = errors.Join(err, fmt.Errorf("%s has leaked", backend.Address))
		}
	}
	for _, address := range want {
		if !slices.ContainsFunc(last, func(b ocisim.Backend) bool { return b.Address == address && !b.Drain }) {
			err = errors.Join(err, fmt.Errorf("%s does not serve", address))
		}
	}
	return err
}

func TestAuditFindsBadWrites(t *testing.T) {
	now := time.Now()
	earlier, later := map[string]time.Time{"a": now.Add(-time.Second)}, map[string]time.Time{"a": now.Add(time.Second)}
	serving, draining := []ocisim.Backend{{Address: "a"}}, []ocisim.Backend{{Address: "a", Drain: true}}
	write := func(before, after []ocisim.Backend) []ocisim.Write {
		return []ocisim.Write{{Outcome: ocisim.Succeeded, Accepted: now, Before: before, After: after}}
	}
	for _, c := range []struct {
		audit
		wanted  []string
		problem string
	}{
		{audit{writes: write(serving, nil), deleted: earlier}, nil, ""},
		{audit{writes: write(draining, nil), tainted: earlier}, nil, ""},
		{audit{writes: write(serving, nil)}, nil, "wrongly removed"},
		{audit{writes: write(serving, nil), deleted: later}, nil, "wrongly removed"},
		{audit{writes: write(serving, draining), tainted: later}, nil, "wrongly changed"},
		{audit{writes: write(serving, nil), tainted: earlier}, nil, "did not drain"},
		{audit{writes: []ocisim.Write{{Outcome: ocisim.Rejected, Overlapped: true}}}, nil, "overlapped"},
		{audit{writes: []ocisim.Write{{Outcome: ocisim.Pending}}}, nil, "pending"},
		{audit{writes: write(nil, serving)}, nil, "leaked"},
		{audit{writes: write(nil, draining)}, []string{"a"}, "does not serve"},
	} {
		err := errors.Join(c.badWrites(), c.difference(c.wanted))
		if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%+v: got %v, want %q", c.audit, err, c.problem)
		}
	}
}
