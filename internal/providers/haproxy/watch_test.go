package haproxy_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/internal/providers/watch"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func (f *fixture) startWatch(mode watch.Mode, owned ...*node) watch.Watch {
	w := f.balancer.Watch(watch.Request{
		Mode: mode, Sets: map[string][]provider.Backend{web: backendsOf(owned)}, Log: slog.New(slog.DiscardHandler),
	})
	f.Cleanup(w.Stop)
	return w
}

// watch also reads, as a sync does, so that the watcher has seen the backend.
func (f *fixture) watch(mode watch.Mode, owned ...*node) watch.Watch {
	f.Helper()
	w := f.startWatch(mode, owned...)
	f.read()
	return w
}

type statuses map[*node]string

// awaitStatuses asks HAProxy itself, since a read by the provider would restore. It ignores free slots.
func (f *fixture) awaitStatuses(nodes statuses) {
	f.Helper()
	want := map[string]string{}
	for n, status := range nodes {
		want[n.String()] = status
	}
	check.Eventually(f, "HAProxy's servers", func() error {
		servers, err := f.proxy.Servers(f.Context(), web)
		got := map[string]string{}
		for _, s := range servers {
			if !strings.HasSuffix(s.Address, ":1") {
				got[s.Address] += s.Status
			}
		}
		if err == nil && !maps.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	})
}

// restarts are the two ways to get a new worker.
var restarts = map[string]func(*fixture){
	"reload": (*fixture).reload,
	"crash": func(f *fixture) {
		f.proxy.Crash()
		check.NoError(f.T, f.proxy.Restart(f.Context()))
	},
}

// No check runs, so every state is the watcher's doing.
func TestWatcherRestoresEachServersState(t *testing.T) {
	t.Parallel()
	for name, restart := range restarts {
		for _, slots := range []string{"", haproxytest.Slots(8, "inter 1h")} {
			t.Run(fmt.Sprint(name, ", slots ", slots != ""), func(t *testing.T) {
				n := newNodes(t, 6)
				f := newFixture(t, haproxy.Config{CheckInterval: neverChecked}, slots)
				f.watch(watch.Restore, n[:5]...)
				n[0].Weight = 7
				f.join(n...)
				f.operate("set server web/%s health down", n[1].Name)
				n[2].Drain, n[3].SetOffline = true, new(true)
				f.update(n[2].Backend, n[3].Backend)
				f.remove(n[4].Backend)

				restart(f)
				// The last node is not this registrar's.
				f.awaitStatuses(statuses{n[0]: "UP", n[1]: "DOWN", n[2]: "DRAIN", n[3]: "MAINT"})
				if b := f.at(n[0]); b.Weight != 7 || b.Name != n[0].Name {
					t.Errorf("got %+v, want weight 7 and name %s", b, n[0].Name)
				}
			})
		}
	}
}

func TestWatcherCorrectsAStaleStateFile(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 5)
	gone, drained, resumed, fresh, down := n[0], n[1], n[2], n[3], n[4]
	f := newFixture(t, haproxy.Config{}, haproxytest.Slots(4, "inter 200ms"))
	f.watch(watch.Restore, n...)
	f.join(gone, drained, resumed, down)
	resumed.SetOffline = new(true)
	f.update(resumed.Backend)
	f.saveState()

	f.remove(gone.Backend)
	f.join(fresh)
	drained.Drain, resumed.SetOffline = true, new(false)
	f.update(drained.Backend, resumed.Backend)
	down.sick.Store(true)
	f.awaitHealth(provider.Unhealthy, down)
	f.awaitHealth(provider.Healthy, resumed, fresh)

	restarts["crash"](f)
	f.awaitStatuses(statuses{drained: "DRAIN", resumed: "UP", fresh: "UP", down: "DOWN"})
	f.expectTraffic(resumed, fresh)
}

// HAProxy enables a slot after it has applied the slot's saved health.
func TestSlotThatWasDownStaysDown(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 2)
	f := newFixture(t, haproxy.Config{}, haproxytest.Slots(2, "inter 200ms rise 1000"))
	f.watch(watch.Restore, n...)
	n[0].Health, n[1].Health = provider.Healthy, provider.Unhealthy
	f.join(n...)
	f.saveState()
	f.reload()
	f.awaitStatuses(statuses{n[0]: "UP", n[1]: "DOWN"})
}

func TestWatcherRestoresFileServersAndKeepsEditsOfTheFile(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 6)
	lines := func(edit1, edit2 string) []string {
		return []string{
			n[0].line("removed", ""), n[1].line("drained", ""), n[2].line("disabled", edit1),
			n[3].line("enabled", edit2), n[4].line("heavier", map[bool]string{true: "weight 9"}[edit1 != ""]),
			n[5].line("unmanaged", ""),
		}
	}
	f := newFixture(t, haproxy.Config{}, lines("", "disabled")...)
	f.watch(watch.Restore, n[1:5]...)
	f.remove(n[0].Backend)
	n[1].Drain = true
	f.update(n[1].Backend)
	f.operate("set server web/unmanaged state maint")

	f.reloadWith(lines("disabled", "")...)
	const open = "no check"
	f.awaitStatuses(statuses{n[0]: "MAINT", n[1]: "DRAIN", n[2]: "MAINT", n[3]: open, n[4]: open, n[5]: open})
	if set := f.set(); len(set.Declared) != 1 || f.at(n[4]).Weight != 9 {
		t.Errorf("got backends %+v and declared %+v", set.Backends, set.Declared)
	}
}

func TestWatcherKeepsTheWritesOfAnotherProcess(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 3)
	f := newFixture(t, haproxy.Config{CheckInterval: neverChecked})
	f.watch(watch.Restore, n...)
	f.join(n...)

	other := &fixture{T: t, balancer: connect(t, haproxy.Config{Address: f.proxy.Address})}
	n[1].Drain = true
	other.remove(n[0].Backend)
	other.update(n[1].Backend)
	f.reload()
	f.awaitStatuses(statuses{n[1]: "DRAIN", n[2]: "UP"})
}

func TestMemoryIsNotForcedOnAWorkerThatRanUnseen(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 2)
	other := newFixture(t, haproxy.Config{CheckInterval: neverChecked})
	link := filepath.Join(shortTempDir(t), "link.sock")
	connectLink := func() { check.NoError(t, os.Symlink(strings.TrimPrefix(other.proxy.Address, "unix://"), link)) }
	connectLink()
	f := &fixture{T: t, proxy: other.proxy, balancer: connect(t, haproxy.Config{Address: "unix://" + link})}
	f.watch(watch.Restore, n...)
	f.join(n...)

	check.NoError(t, os.Remove(link))
	restarts["crash"](other)
	other.join(n[0])
	// HAProxy's uptime leaves out the time for which it got no CPU, so the test's own clock will not do.
	check.Eventually(t, "the worker to age", func() error {
		info, err := other.proxy.Command(t.Context(), "show info")
		_, rest, _ := strings.Cut(info, "\nUptime_sec: ")
		var seconds int
		if _, _ = fmt.Sscan(rest, &seconds); err == nil && seconds < 4 {
			return fmt.Errorf("it is %d s old", seconds)
		}
		return err
	})
	connectLink()
	if got := f.set().Backends; len(got) != 1 {
		t.Errorf("got %+v, want only what the other process added", got)
	}
}

func TestReloadShowsThatSlotsHaveNoStateFile(t *testing.T) {
	t.Parallel()
	f, n := newFixture(t, haproxy.Config{}, haproxytest.Slots(2, "")), newNode(t)
	f.watch(watch.Restore, n)
	f.join(n)
	restarts["crash"](f)
	f.expectWarnings("ReloadEmptiesBackend")
	f.saveState()
	restarts["crash"](f)
	f.expectWarnings()
}

func TestNothingIsRestoredWithoutARestoringWatch(t *testing.T) {
	t.Parallel()
	f, n := newFixture(t, haproxy.Config{}), newNode(t)
	restoring := f.watch(watch.Restore, n)
	f.join(n)
	f.watch(watch.Observe, n)
	restoring.Stop()

	restarts["crash"](f)
	// A read comes after any restore.
	if got := f.set().Backends; len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestRefillNeedsNoMemory(t *testing.T) {
	t.Parallel()
	f, n := newFixture(t, haproxy.Config{CheckInterval: neverChecked}), newNodes(t, 2)
	n[1].Drain = true
	f.startWatch(watch.Refill, n...)
	f.awaitStatuses(statuses{n[0]: "UP", n[1]: "DRAIN"})
}

func TestVersionChangesWithTheInstance(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	f := newFixture(t, haproxy.Config{}, n.line("a", ""))
	w := f.watch(watch.Observe)
	version := w.Version()
	f.expectTraffic(n)
	if f.read(); w.Version() != version {
		t.Error("traffic or a read changed the version")
	}
	for _, change := range []func(){
		func() { f.operate("set server web/a weight 3") },
		f.reload,
		f.proxy.Crash,
		func() { check.NoError(t, f.proxy.Restart(t.Context())) },
	} {
		version = w.Version()
		change()
		check.Eventually(t, "a new version", func() error {
			if w.Version() == version {
				return errors.New("it is the same")
			}
			return nil
		})
	}
}

func TestRegistrarsShareOneConnection(t *testing.T) {
	t.Parallel()
	f, watchers := newFixture(t, haproxy.Config{}), haproxy.NewWatchers()
	connections := func() (count int) {
		info, err := f.proxy.Command(t.Context(), "show info")
		check.NoError(t, err)
		_, rest, _ := strings.Cut(info, "\nCumReq: ")
		_, err = fmt.Sscan(rest, &count)
		check.NoError(t, err)
		return count
	}
	before := connections()
	for i := range 50 {
		var err error
		f.balancer, err = watchers.New(haproxy.Config{
			Address: f.proxy.Address, ServerOptions: fmt.Sprint("maxconn ", i),
		})
		check.NoError(t, err)
		f.watch(watch.Restore)
	}
	if opened := connections() - before - 1; opened != 1 {
		t.Errorf("50 registrars opened %d connections", opened)
	}
}

func TestMovingFromServerLinesToSlotsAndBackFailsNoRequest(t *testing.T) {
	t.Parallel()
	a, b := newNode(t), newNode(t)
	lineA, lineB, slots := a.line("a", "check"), b.line("b", "check"), haproxytest.Slots(4, "")
	f := newFixture(t, haproxy.Config{}, lineA, lineB)
	f.watch(watch.Restore, a, b)
	f.underLoad(func() {
		for _, lines := range [][]string{{slots, lineB}, {slots}, {lineA, lineB}} {
			f.saveState()
			f.reloadWith(lines...)
			f.awaitStatuses(statuses{a: "UP", b: "UP"})
		}
	})
	f.expectStatuses("UP", "UP")
}
