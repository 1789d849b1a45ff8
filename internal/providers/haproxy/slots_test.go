package haproxy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
)

func TestSlotsWorkWithEveryAlgorithm(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"static-rr", "uri", "uri\nhash-type consistent", "random", "leastconn"} {
		nodes := newNodes(t, 6)
		f := newFixture(t, haproxy.Config{}, "balance "+algorithm, haproxytest.Slots(64, "weight 50"))
		if set := f.set(); set.CannotAdd != "" || set.DefaultWeight != 50 || len(set.Backends) > 0 {
			t.Errorf("balance %s: got %+v", algorithm, set)
		}
		f.join(nodes...)
		f.expectAllShare(nodes)
	}
}

func TestSlotsInheritDefaultServer(t *testing.T) {
	t.Parallel()
	a, b := newProxiedNode(t), newProxiedNode(t)
	f := newFixture(t, haproxy.Config{}, "default-server send-proxy-v2 inter 200ms", a.line("a", ""),
		haproxytest.Slots(2, ""))
	f.join(b)
	f.awaitHealth(provider.Healthy, b)
	f.expectTraffic(a, b)
}

func TestNodeGetsTheSameSlotOnEveryInstance(t *testing.T) {
	t.Parallel()
	nodes := newNodes(t, 6)
	reversed := slices.Clone(nodes)
	slices.Reverse(reversed)
	east := newFixture(t, haproxy.Config{}, haproxytest.Slots(8, ""))
	west := newFixture(t, haproxy.Config{}, haproxytest.Slots(8, ""))
	east.join(nodes...)
	west.join(reversed...)
	for _, n := range nodes {
		if a, b := east.at(n).Name, west.at(n).Name; a != b {
			t.Errorf("%s has slots %s and %s", n, a, b)
		}
	}
}

func TestRunningOutOfSlots(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 4)
	f := newFixture(t, haproxy.Config{}, n[0].line("vm", "disabled"), haproxytest.Slots(2, "inter 200ms"))
	if set := f.set(); set.Limit != 3 || !strings.Contains(set.LimitHint, `"server-template lbreg 2" of backend web`) {
		t.Errorf("got limit %d and hint %q", set.Limit, set.LimitHint)
	}
	f.join(n[1], n[2])
	f.awaitHealth(provider.Healthy, n[1], n[2])
	f.expectTraffic(n[1], n[2])
	expectFailure(t, f.write(provider.Write{Add: backendsOf(n[3:])}), provider.Refused, "server-template lbreg 2")

	// A removal makes room within its own write. Repeating it spares the slot's next node.
	for range 2 {
		if err := f.write(provider.Write{Add: backendsOf(n[3:]), Remove: backendsOf(n[2:3])}); err != nil {
			t.Fatal(err)
		}
	}
	f.awaitHealth(provider.Healthy, n[3])
	f.expectTraffic(n[1], n[3])
}

func TestSlotDoesNotInheritTheHealthOfItsLastNode(t *testing.T) {
	t.Parallel()
	old, fresh := newNode(t), newNode(t)
	f := newFixture(t, haproxy.Config{}, haproxytest.Slots(1, "inter 200ms"))
	f.join(old)
	f.awaitHealth(provider.Healthy, old)
	f.remove(old.Backend)

	fresh.sick.Store(true)
	f.join(fresh)
	if b := f.at(fresh); b.Health == provider.Healthy {
		t.Errorf("got %+v", b)
	}
}

func TestPlaceholderWithARealPortIsNoBackend(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 2)
	f := newFixture(t, haproxy.Config{}, "server-template lbreg- 2 a.invalid:30080 disabled init-addr last,127.0.0.9")
	for i := range n {
		if got := f.set().Backends; len(got) != i {
			t.Fatalf("got %+v, want %d backends", got, i)
		}
		f.join(n[i])
	}
	f.expectTraffic(n...)
}

func TestSlotsSurviveReloadsWithNothingRunning(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 4)
	f := newFixture(t, haproxy.Config{}, haproxytest.Slots(8, ""))
	f.join(n...)
	n[2].Drain = true
	f.update(n[2].Backend)
	f.remove(n[3].Backend)

	f.saveState()
	f.reload()
	f.expectTraffic(n[0], n[1])
	if set := f.set(); len(set.Backends) != 3 || !f.at(n[2]).Drain {
		t.Errorf("got %+v", set.Backends)
	}
}
