package plan_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/phase"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/provider"
)

func limit(n int) action { return onBalancer(func(b *balancer) { b.limit = n }) }

// zoned adds nodes in the zones x, y and z, of which x has as many as the other two.
func zoned(n int) action {
	return all(nodes(numbered(1, n/2), zone("x")), nodes(numbered(n/2+1, n*3/4), zone("y")), nodes(numbered(n*3/4+1, n), zone("z")))
}

func (w *world) zones() string {
	count := map[string]int{}
	for _, b := range w.lb().set("http").Backends {
		count[w.cluster.Node(w.names[b.Address]).Zone]++
	}
	return fmt.Sprint(count)
}

// first names a node that is in the set.
func (w *world) first() string { return w.names[w.lb().set("http").Backends[0].Address] }

// actions lists what the last run did, with no names.
func (w *world) actions() string {
	var list []string
	for _, change := range w.changes {
		list = append(list, fmt.Sprintf("%s/%s", change.Action, change.Reason))
	}
	return strings.Join(list, " ")
}

func (w *world) sizes() string {
	return fmt.Sprint(len(w.lb().set("http").Backends), len(w.lb().set("https").Backends))
}

func TestSubsetPastTheLimit(t *testing.T) {
	for name, limited := range map[string]action{"balancer": limit(31), "set": onSet(func(s *provider.Set) { s.Limit = 31 })} {
		t.Run("of the "+name, func(t *testing.T) {
			w := newWorld(t, limited, zoned(100), settle)
			const even = "map[x:10 y:10 z:10]"
			equal(t, "zones", w.zones(), even)
			reasons, _ := w.notices()
			equal(t, "notices", reasons, "Warning/OverCapacity")

			all(nodes(numbered(101, 120), zone("y")), settle)(w)
			equal(t, "after more nodes", w.actions(), "")

			all(gone(w.first()), settle)(w)
			equal(t, "after a deletion", w.actions(), "Remove/NodeGone Add/NodeJoined")

			on(w.first(), scaledDown)(w)
			w.run(time.Hour)
			equal(t, "after a taint", w.actions(), "Drain/Tainted Add/NodeJoined Remove/Tainted")
			equal(t, "zones", w.zones(), even)
		})
	}
}

func TestLimitsAreShared(t *testing.T) {
	twoSets := all(service("x", 80), edit(from("x", "http"), from("x", "https")))
	for _, tc := range []struct {
		name  string
		given action
		sizes string
	}{
		{"over a registrar's sets", twoSets, "15 15"},
		{"with another registrar", create("api", inSet("https")), "15 15"},
		{"a small registrar leaves the rest", create("api", inSet("https"), atMost(4)), "27 4"},
		{"a dry run takes no share", create("api", inSet("https"), dryRun), "31 0"},
		{"unmanaged backends count", all(twoSets, byHand("192.0.2.1:80 192.0.2.2:80 192.0.2.3:80")), "17 14"},
		{"so do those in sets that are not read", all(edit(inSet("https")), byHand("192.0.2.1:80 192.0.2.2:80")), "2 29"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, limit(32), nodes(numbered(1, 50)), tc.given, settle)
			equal(t, "sizes", w.sizes(), tc.sizes)
		})
	}
}

func TestALateRegistrarEvictsNothingAndGainsAsNodesGo(t *testing.T) {
	w := newWorld(t, limit(32), nodes(numbered(1, 50)), settle, create("api", inSet("https")))
	w.run(time.Hour)
	equal(t, "sizes", w.sizes(), "31 1")
	for range 16 {
		all(gone(w.first()), settle)(w)
	}
	equal(t, "sizes after churn", w.sizes(), "15 15")
}

func TestAPortChangeRollsThroughAFullSet(t *testing.T) {
	w := newWorld(t, limit(12), nodes(numbered(1, 10)), settle, edit(port(81)))
	w.audit = func(in *plan.Input, _ *plan.Set) {
		serving := map[netip.Addr]bool{}
		for _, b := range in.Observed.Sets[0].Backends {
			serving[b.Address] = serving[b.Address] || !b.Drain
		}
		equal(t, "a node takes no traffic", len(serving) < 10 || slices.Contains(slices.Collect(maps.Values(serving)), false), false)
	}
	w.run(time.Hour)
	equal(t, "new backends", strings.Count(w.backends("http"), ":81"), 10)
	equal(t, "all backends", w.lb().total(), 10)
}

func TestMaxBackends(t *testing.T) {
	t.Run("it evicts evenly over zones, with no warning", func(t *testing.T) {
		w := newWorld(t, zoned(12), settle, edit(atMost(9)))
		w.run(time.Hour)
		equal(t, "zones", w.zones(), "map[x:3 y:3 z:3]")
		equal(t, "drains", strings.Count(w.actions(), "Drain/OverCapacity"), 3)
		reasons, _ := w.notices()
		equal(t, "notices", reasons, "")
	})
	t.Run("a node that comes back displaces none that serves", func(t *testing.T) {
		w := newWorld(t, edit(atMost(3)), nodes(numbered(1, 10)), settle)
		node := w.first()
		all(on(node, scaledDown), settle, on(node, taints()))(w)
		w.run(time.Hour)
		equal(t, "writes", strings.Join(w.writes, "\n"), "+1m0s remove "+node+" (OverCapacity)")
	})
	t.Run("raising it cancels an eviction", func(t *testing.T) {
		w := newWorld(t, nodes("a b c"), settle, edit(atMost(2)), settle, edit(atMost(3)), settle)
		equal(t, "actions", w.actions(), "Undrain/DrainCancelled")
	})
	t.Run("the same nodes move to a new port", func(t *testing.T) {
		w := newWorld(t, edit(atMost(3)), nodes(numbered(1, 10)), settle, gone("n00001 n00002"), settle)
		want := strings.ReplaceAll(w.backends("http"), ":80", ":81")
		edit(port(81))(w)
		w.run(time.Hour)
		equal(t, "set", w.backends("http"), want)
	})
}

func TestTheLedgerIsCapped(t *testing.T) {
	capacity := ledger.Capacity(len("n00001"))
	w := newWorld(t, nodes(numbered(1, capacity+50)), settle)
	equal(t, "backends, with room to drain", w.lb().total(), capacity-capacity/32)

	all(edit(port(81)), settle)(w)
	equal(t, "ledger during a port change", len(strings.Fields(w.ledger("web"))), capacity)
	equal(t, "backends", w.lb().total(), capacity)
}

// large is a settled world with the most nodes that a cluster has, and a full balancer.
func large(b *testing.B, given ...action) *world {
	everyNode := numbered(1, 15_000)
	return newWorld(b, limit(512), zoned(15_000), reads(everyNode, "yes"), edit(gated()), all(given...), settle)
}

func BenchmarkMake(b *testing.B) {
	for _, bc := range []struct {
		name  string
		given action
	}{
		{"alone", all()},
		{"most nodes NotReady", on(numbered(513, 15_000), notReady)},
		{"with another registrar", create("api", port(81))},
	} {
		b.Run(bc.name, func(b *testing.B) {
			w := large(b, bc.given)
			in := w.input(w.registrar("web"), "lb")
			for b.Loop() {
				plan.Make(in)
			}
		})
	}
}

func BenchmarkPhasesOfEveryNode(b *testing.B) {
	w := large(b)
	for b.Loop() {
		for _, node := range w.cluster.Nodes {
			phase.Of(w.registrars[0], w.cluster, node.Name, node.UID, w.now)
		}
	}
}

func TestAFullSetMakesRoomForReplacements(t *testing.T) {
	slots := onSet(func(s *provider.Set) { s.Limit = 3 })
	viaService := all(service("x", 81), edit(from("x", "http")))
	for name, tc := range map[string]struct {
		do   action
		want string
	}{
		"the node port changes, and the old one is dead": {all(service("x", 82), health(provider.Unhealthy, atPort(81))), "a:82 b:82 c:82"},
		"the node port changes, and the old one serves":  {service("x", 82), "a:82 b:82 c:82"},
		"a wrong port takes only one backend":            {all(service("x", 82), health(provider.Unhealthy, atPort(82))), "a:82 b:81 c:81"},
		"all are tainted":                                {all(nodes("d e f"), on("a b c", scaledDown)), "d:81 e:81 f:81"},
		"all are deleted":                                {all(nodes("d e f"), gone("a b c")), "d:81 e:81 f:81"},
		"one address changes":                            {on("a", addresses("10.9.9.9")), "10.9.9.9:81 b:81 c:81"},
		"minBackends still holds":                        {all(edit(atLeast(3)), service("x", 82)), "a:81 b:81 c:81"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, slots, viaService, nodes("a b c"), settle, tc.do)
			w.run(time.Hour)
			equal(t, "set", w.backends("http"), tc.want)
		})
	}
}

func TestTheSubsetTakesAnotherNodeInPlaceOfARefusedOne(t *testing.T) {
	for refused, want := range map[string]string{"b": "c:80", "c": "b:80"} {
		w := newWorld(t, edit(atMost(1)), nodes("a"), settle, refuses(refused), nodes("b c"), on("a", scaledDown))
		w.run(time.Hour)
		equal(t, "set", w.backends("http"), want)
		equal(t, "ledger", w.ledger("web")+":80", want)
	}
}

func TestBackendsPastMaxBackendsDrainWhoeverAddedThem(t *testing.T) {
	w := newWorld(t, nodes("a b c"), byHand("10.0.0.1:80 10.0.0.2:80 10.0.0.3:80 10.0.9.9:80"), edit(atMost(2)))
	w.run(time.Hour)
	equal(t, "writes", strings.Join(w.writes, "; "), "drain c (OverCapacity); +1m0s remove c (OverCapacity)")
	equal(t, "set", w.backends("http"), "10.0.9.9:80 a:80 b:80")
}
