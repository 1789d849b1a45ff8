package plan_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"
)

// story is a settled world, and what happens to it next.
type story struct {
	name  string
	given []action
	steps []step
}

// step does something, lets time pass, and says what must come of it.
type step struct {
	do   action
	wait time.Duration
	// writes and notices are all of them, so leaving them out means none.
	writes  []string
	notices string
	// The rest is checked only if it is given. says is part of a notice's message.
	says, set, ledger string
	check             func(*testing.T, *world)
}

// none is an empty set or ledger.
const none = "-"

func tell(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t, s.given...)
			w.run(0)
			for i, step := range s.steps {
				if step.do != nil {
					step.do(w)
				}
				w.run(step.wait)
				step.verify(t, w)
				if t.Failed() {
					t.Fatalf("in step %d", i+1)
				}
			}
		})
	}
}

func (s step) verify(t *testing.T, w *world) {
	equal(t, "writes", strings.Join(w.writes, "\n"), strings.Join(s.writes, "\n"))
	reasons, messages := w.notices()
	equal(t, "notices", reasons, s.notices)
	if !strings.Contains(messages, s.says) {
		t.Errorf("no notice says %q:\n%s", s.says, messages)
	}
	if s.set != "" {
		equal(t, "set", cmp.Or(w.backends("http"), none), s.set)
	}
	if s.ledger != "" {
		equal(t, "ledger", cmp.Or(w.ledger("web"), none), s.ledger)
	}
	if s.check != nil {
		s.check(t, w)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got: %v\nwant: %v", what, got, want)
	}
}

func given(actions ...action) []action { return actions }
func writes(lines ...string) []string  { return lines }

// confirmed checks whether the generation of "web" is in effect.
func confirmed(want bool) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		r := w.registrar("web")
		equal(t, "confirmed", r.Ledger.Balancer(r.Spec.LoadBalancerID).ConfirmedGeneration == r.Generation, want)
	}
}

// skips checks why the last plan of "web" leaves nodes out, as "a:NoAddress".
func skips(want string) func(*testing.T, *world) {
	return func(t *testing.T, w *world) {
		var got []string
		for _, note := range w.plans["web"].Sets[0].Skipped {
			got = append(got, fmt.Sprintf("%s:%s", note.Owner(), note.Reason))
		}
		equal(t, "skipped", strings.Join(got, " "), want)
	}
}
