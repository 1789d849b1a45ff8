package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

func TestUnmanagedBackends(t *testing.T) {
	const vms = "192.0.2.1:80 192.0.2.2:80"
	const all4 = "192.0.2.1:80, 192.0.2.2:80, 192.0.2.3:80, 192.0.2.4:80"
	tell(t, []story{
		{"they stay in a shared set, and are listed", given(byHand(vms + " 10.0.0.1:22")), []step{
			{do: nodes("a"), writes: writes("add a (NodeJoined)"), check: func(t *testing.T, w *world) {
				equal(t, "not ours", strings.Join(w.plans["web"].Record.Sets[0].NotOursSample, " "), "10.0.0.1:22 "+vms)
			}},
			{do: all(off("a"), gone("a")), wait: time.Hour, writes: writes("remove a (NodeGone)"), notices: "Warning/NoNodes", set: vms + " a:22"},
		}},
		{"they drain from an exclusive set once ours serve", given(dropWeb, byHand(vms+" 192.0.2.3:80 192.0.2.4:80"), nodes("a b c")), []step{{
			do: create("web", exclusive), wait: time.Hour, set: "a:80 b:80 c:80", ledger: "a b c",
			writes: writes("add a, b, c (NodeJoined)", "drain "+all4+" (Stranger)", "+1m0s remove "+all4+" (Stranger)"),
		}}},
		{"a first spec that would evict most of a set is held", given(dropWeb, byHand(vms+" 192.0.2.3:80 10.0.0.1:80 10.0.0.2:80"), nodes("a b")), []step{
			{do: create("web", exclusive), wait: time.Hour, notices: "Stalled/ShrinkHeld", says: "from 5 backends to 2"},
		}},
		{"going back to Shared restores them and stops managing them", given(nodes("a b"), byHand(vms)), []step{
			{do: edit(exclusive), writes: writes("drain 192.0.2.1:80, 192.0.2.2:80 (Stranger)")},
			{do: edit(func(s *spec) { s.Ownership = v1alpha1.Shared }), wait: time.Hour, writes: writes("undrain 192.0.2.1:80, 192.0.2.2:80 (DrainCancelled)"), ledger: "a b"},
		}},
		{"none is evicted while a Service is missing", given(service("x", 81), edit(from("x", "http"), from("y", "http"), exclusive, atLeast(1)), byHand(vms), nodes("a")), []step{
			{wait: time.Hour, notices: "Error/ServiceUnavailable", set: vms + " a:81"},
		}},
	})
}

func TestTwoClustersSettleOnTheUnion(t *testing.T) {
	one, two := newWorld(t, nodes("a b")), newWorld(t, nodes("c d"))
	two.balancers, two.names = one.balancers, one.names
	all(settle, gone("a"))(one)
	for _, turn := range []struct {
		world  *world
		writes string
	}{{two, "add c, d (NodeJoined)"}, {one, "remove a (NodeGone)"}, {two, ""}, {one, ""}} {
		turn.world.run(time.Hour)
		equal(t, "writes", strings.Join(turn.world.writes, "\n"), turn.writes)
	}
	equal(t, "set", one.backends("http"), "10.0.0.3:80 10.0.0.4:80 b:80")
}

func TestOtherRegistrars(t *testing.T) {
	split := all(nodes("a b", pool("blue")), nodes("c d", pool("green")), edit(selects("blue")), create("api", selects("green")))
	apiOwns := func(want string) func(*testing.T, *world) {
		return func(t *testing.T, w *world) { equal(t, "ledger of api", w.ledger("api"), want) }
	}
	tell(t, []story{
		{"two share a set, and neither calls the other's backends unmanaged", given(split), []step{
			{do: gone("c"), writes: writes("api: remove c (NodeGone)"), ledger: "a b", check: func(t *testing.T, w *world) {
				equal(t, "not ours", len(w.plans["web"].Sets[0].NotOurs), 0)
			}},
		}},
		{"the older wins a backend, and the younger names it", given(nodes("a b")), []step{
			{do: create("api", weight(5)), notices: "api:Stalled/Conflict", says: `older registrar "web"`, check: apiOwns("")},
			{do: dropWeb, writes: writes("api: update a, b (WeightChanged)"), check: apiOwns("a b")},
		}},
		{"an older exclusive one locks the set", given(nodes("a"), edit(exclusive)), []step{
			{do: create("api", port(81)), notices: "api:Stalled/Conflict", says: `older registrar "web"`, set: "a:80"},
		}},
		{"a younger exclusive one is locked out, and still sees its own nodes off", given(split), []step{
			{do: editOf("api", exclusive), wait: time.Hour, notices: "api:Stalled/Conflict"},
			{do: on("c", scaledDown), writes: writes("api: drain c (Tainted)"), notices: "api:Stalled/Conflict"},
			{do: gone("c"), writes: writes("api: remove c (NodeGone)"), notices: "api:Stalled/Conflict"},
		}},
		{"a node that changes pools is handed over with no write", given(split), []step{
			{do: on("a", pool("green")), wait: time.Hour, ledger: "b", check: apiOwns("a c d")},
			{do: gone("a"), writes: writes("api: remove a (NodeGone)")},
		}},
		{"a node that is deleted in the middle of a hand-over does not leak", given(split), []step{
			{do: all(on("a", pool("green")), func(w *world) { w.sync(w.registrar("web"), "lb") }, gone("a")), writes: writes("remove a (NodeGone)")},
		}},
		{"a draining backend is restored for its next owner", given(split), []step{
			{do: on("a", pool("none")), writes: writes("drain a (NotSelected)")},
			{do: on("a", pool("green")), wait: time.Hour, writes: writes("undrain a (HandingOver)"), ledger: "b", set: "a:80 b:80 c:80 d:80"},
		}},
		{"nothing is removed that a next owner may want once its Service is back", given(split, service("x", 80), editOf("api", from("x", "http"))), []step{
			{do: all(service("x", 0), on("a", pool("green"))), wait: time.Hour, notices: "Warning/HandingOver api:Error/ServiceUnavailable"},
			{do: service("x", 80), notices: "Warning/HandingOver", check: apiOwns("a c d")},
			{ledger: "b"},
		}},
		{"two that may each want a backend do not both drop it", given(service("x", 80), service("y", 81), edit(from("x", "http")), nodes("a"), settle), []step{
			{do: func(w *world) {
				create("api", from("y", "http"))(w)
				w.save(w.registrar("api"), w.registrar("web").Ledger.Balancer("lb"))
				all(service("x", 0), service("y", 0))(w)
			}, notices: "Warning/HandingOver Error/ServiceUnavailable api:Warning/HandingOver api:Error/ServiceUnavailable", ledger: "a", check: apiOwns("a")},
		}},
		{"a dry run claims nothing", given(edit(dryRun, exclusive), nodes("a")), []step{
			{do: create("api"), writes: writes("api: add a (NodeJoined)")},
		}},
	})
}

func TestFormerSets(t *testing.T) {
	moved := all(func(w *world) { w.balancers["new"] = newBalancer("http") }, edit(func(s *spec) { s.LoadBalancerID = "new" }))
	tell(t, []story{
		{"Retain fills the new set and stops managing the old", given(nodes("a")), []step{
			{do: edit(inSet("https")), wait: time.Hour, writes: writes("lb/https: add a (NodeJoined)"), set: "a:80", ledger: "a"},
		}},
		{"Deregister empties the old set once the new one serves", given(edit(deregister), nodes("a b")), []step{{
			do: edit(inSet("https")), wait: time.Hour, set: none, ledger: "a b",
			writes: writes("lb/https: add a, b (NodeJoined)", "drain a, b (SetRetired)", "+1m0s remove a, b (SetRetired)"),
		}}},
		{"and likewise the old balancer", given(edit(deregister), nodes("a")), []step{
			{do: moved, wait: time.Hour, writes: writes("new/http: add a (NodeJoined)", "drain a (SetRetired)", "+1m0s remove a (SetRetired)"), ledger: "a"},
		}},
		{"a mistyped set name keeps the old set going", given(edit(deregister), nodes("a b")), []step{
			{do: edit(inSet("htp")), wait: time.Hour, notices: "Error/SetNotFound Warning/AwaitingReplacement"},
			{do: gone("a"), writes: writes("remove a (NodeGone)"), notices: "Error/SetNotFound Warning/AwaitingReplacement"},
			{do: edit(inSet("http")), set: "b:80"},
		}},
		{"an old set that is gone blocks nothing", given(edit(deregister), nodes("a")), []step{
			{do: all(onSet(func(s *provider.Set) { s.Name = "renamed" }), edit(inSet("https"))), writes: writes("lb/https: add a (NodeJoined)"), ledger: "a", check: confirmed(true)},
		}},
	})
}

func TestDeletingARegistrar(t *testing.T) {
	tell(t, []story{
		{"backends stay, and a successor adopts them", given(nodes("a b")), []step{
			{do: deleteWeb, wait: time.Hour, set: "a:80 b:80", ledger: none},
			{do: all(dropWeb, create("api"))},
			{do: gone("a"), writes: writes("api: remove a (NodeGone)")},
		}},
		{"Deregister drains its own, with no minBackends", given(edit(deregister, atLeast(2)), nodes("a b"), byHand("192.0.2.1:80")), []step{
			{do: deleteWeb, wait: time.Hour, writes: writes("drain a, b (RegistrarDeleted)", "+1m0s remove a, b (RegistrarDeleted)"), set: "192.0.2.1:80", ledger: none},
		}},
		{"it spares what another registrar wants", given(edit(deregister), nodes("a", pool("green")), nodes("b")), []step{
			{do: all(deleteWeb, create("api", selects("green"))), wait: time.Hour, writes: writes("drain b (RegistrarDeleted)", "+1m0s remove b (RegistrarDeleted)"), set: "a:80", ledger: none},
		}},
		{"but not what that one has no room for", given(edit(deregister), nodes("a b c")), []step{
			{do: all(deleteWeb, create("api", atMost(1), atLeast(1))), notices: "Warning/HandingOver"},
			{wait: time.Hour, writes: writes("drain a, c (RegistrarDeleted)", "+1m0s remove a, c (RegistrarDeleted)"), set: "b:80", ledger: none},
		}},
		{"it spares what a successor may want once its spec is fixed", given(edit(deregister), nodes("a b")), []step{
			{do: all(deleteWeb, create("api", selects("not a label"))), wait: time.Hour, notices: "api:Stalled/InvalidSpec", set: "a:80 b:80", ledger: none},
		}},
		{"though not at a port that it does not name", given(edit(deregister), nodes("a")), []step{{
			do: all(deleteWeb, create("api", selects("not a label"), port(443))), wait: time.Hour, notices: "api:Stalled/InvalidSpec",
			writes: writes("drain a (RegistrarDeleted)", "+1m0s remove a (RegistrarDeleted)"),
		}}},
		{"one that never wrote has nothing to remove", given(dropWeb, nodes("a"), byHand("10.0.0.1:80")), []step{
			{do: all(create("web", deregister), deleteWeb), set: "a:80", ledger: none},
		}},
	})
}
