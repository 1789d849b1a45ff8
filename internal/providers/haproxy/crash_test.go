package haproxy_test

import (
	"fmt"
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
)

// writeUpTo lets only the first n commands of a write reach HAProxy, and
// reports whether that was all of them.
func (f *fixture) writeUpTo(n int, w provider.Write) bool {
	f.Helper()
	address := fakeSocket(f.T, func(command string) string {
		if n--; n < 0 {
			return ""
		}
		reply, err := f.proxy.Command(f.Context(), command)
		if err != nil {
			f.Errorf("%s: %v", command, err)
		}
		return reply + "\n\n"
	})
	w.Set = web
	_, err := connect(f.T, haproxy.Config{Address: address, CheckInterval: oftenChecked}).Write(f.Context(), w)
	if err != nil && provider.CodeOf(err) != provider.Unavailable {
		f.Fatalf("a write that was cut short: got %v, want Unavailable", err)
	}
	return err == nil
}

// repairs are the two ways to finish an incomplete server.
var repairs = map[string]func(*fixture, ...provider.Backend){"add": (*fixture).add, "update": (*fixture).update}

func TestAddCutShortAtAnyCommand(t *testing.T) {
	for name, repair := range repairs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newNode(t)
			f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked}, fmt.Sprintf("server old 127.0.0.1:%d", old.Port))
			for commands := 0; ; commands++ {
				n := newNode(t)
				if f.writeUpTo(commands, provider.Write{Add: []provider.Backend{n.Backend}}) {
					break
				}
				b := f.backend(n.Name)
				if b.Name == "" {
					continue
				}
				if !b.Incomplete || b.Standby || b.Drain || b.Health != provider.HealthUnknown {
					t.Fatalf("after %d commands: got %+v, want it incomplete and nothing else", commands, b)
				}
				f.expectTraffic(old)

				repair(f, n.Backend)
				f.awaitHealth(n.Name, provider.Healthy)
				f.expectStatuses("no check", "UP")
				f.remove(n.Backend)
			}
		})
	}
}

func TestRemoveCutShortAtAnyCommand(t *testing.T) {
	f, n := newFixture(t, haproxy.Config{CheckInterval: oftenChecked}), newNode(t)
	f.add(n.Backend)
	f.awaitHealth(n.Name, provider.Healthy)
	for commands := 0; !f.writeUpTo(commands, provider.Write{Remove: []provider.Backend{n.Backend}}); commands++ {
		if b := f.backend(n.Name); b.Standby {
			t.Fatalf("after %d commands: %+v passes for a person's maintenance", commands, b)
		}
		// The node is wanted again.
		f.update(n.Backend)
		f.awaitHealth(n.Name, provider.Healthy)
		f.expectTraffic(n)
	}
	f.expectStatuses()
}
