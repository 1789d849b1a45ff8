package plan_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

func TestFollowingNodes(t *testing.T) {
	tell(t, []story{
		{"nodes join in one write and leave at once when deleted", nil, []step{
			{do: nodes("a b"), writes: writes("add a, b (NodeJoined)"), set: "a:80 b:80", ledger: "a b", check: confirmed(true)},
			{do: all(gone("a"), nodes("c")), writes: writes("remove a (NodeGone); add c (NodeJoined)"), ledger: "b c"},
			{do: on("b c"), wait: time.Hour},
		}},
		{"the last node leaves once its machine is off, whatever minBackends says", given(nodes("a"), edit(atLeast(3))), []step{
			{do: all(off("a"), gone("a")), writes: writes("remove a (NodeGone)"), notices: "Warning/NoNodes", set: none, ledger: none},
		}},
		{"a node with no address waits for one and holds up no other", nil, []step{
			{do: all(nodes("a", addresses()), nodes("b")), writes: writes("add b (NodeJoined)"), notices: "Warning/NoAddress", check: skips("a:NoAddress")},
			{do: on("a", addresses("10.0.0.1")), writes: writes("add a (NodeJoined)")},
		}},
		{"a node that loses every address stays", given(nodes("a b")), []step{
			{do: on("a", addresses()), wait: time.Hour, set: "a:80 b:80", ledger: "a b"},
		}},
		{"a new address replaces a dead one at once", given(nodes("a")), []step{
			{do: all(off("a"), on("a", addresses("10.9.9.9"))), writes: writes("remove a (AddressChanged); add a (NodeJoined)"), set: "10.9.9.9:80"},
		}},
		{"two nodes that swap addresses cause no write", given(nodes("a b")), []step{
			{do: all(on("a", addresses("10.0.0.2")), on("b", addresses("10.0.0.1")))},
			{do: gone("a"), writes: writes("remove a (NodeGone)"), set: "a:80", ledger: "b"},
		}},
		{"a name that returns with a new UID is exactly the new machine", given(nodes("a b")), []step{
			{do: all(gone("a"), nodes("a", addresses("10.9.9.9"))), writes: writes("remove a (NodeGone); add a (NodeJoined)"), set: "10.9.9.9:80 b:80"},
		}},
		{"a new machine at the same address inherits no drain", given(nodes("a b")), []step{
			{do: on("a", scaledDown), wait: 50 * time.Second, writes: writes("drain a (Tainted)")},
			{do: all(gone("a"), nodes("a")), writes: writes("undrain a (DrainCancelled)")},
			{do: on("a", scaledDown), wait: time.Minute, writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)")},
		}},
		{"a new node keeps the address of one that is leaving", given(nodes("a b")), []step{
			{do: on("a", scaledDown), writes: writes("drain a (Tainted)")},
			{do: nodes("c", addresses("10.0.0.1")), writes: writes("undrain c (DrainCancelled)"), ledger: "b c"},
			{do: gone("a"), wait: time.Hour, set: "a:80 b:80"},
		}},
		{"the Node that a renamed machine left behind does not cancel its drain", given(nodes("a b")), []step{
			{do: all(on("a", notReady), nodes("c", addresses("10.0.0.1"))), ledger: "b c", notices: "Warning/DuplicateAddress"},
			{do: on("c", scaledDown), wait: time.Hour, writes: writes("drain c (Tainted)", "+1m0s remove c (Tainted)")},
		}},
		{"a node joins only once it is Ready", given(nodes("a")), []step{
			{do: nodes("b", notReady), check: skips("b:NodeNotReady")},
			{do: on("b", ready), writes: writes("add b (NodeJoined)")},
		}},
		{"a NotReady node that is in the set already is adopted", given(nodes("a")), []step{
			{do: all(nodes("b", notReady), byHand("10.0.0.2:80")), notices: "Warning/KeptNotReady", ledger: "a b"},
		}},
		{"ignoreExcludeLabel admits control planes", given(nodes("a"), nodes("b", excluded)), []step{
			{set: "a:80", check: skips("b:Excluded")},
			{do: edit(func(s *spec) { s.IgnoreExcludeLabel = true }), writes: writes("add b (NodeJoined)")},
		}},
	})
}

func TestAddresses(t *testing.T) {
	dualStack := addresses("fd00::1", "10.0.0.1")
	ipv6 := onSet(func(s *provider.Set) { s.Family = provider.IPv6 })
	external := func(n *event.Node) {
		n.Addresses = append(n.Addresses, v1alpha1.NodeAddress{Type: v1alpha1.ExternalIP, Address: "192.0.2.1"})
	}
	tell(t, []story{
		{"each set gets its own family", given(ipv6, service("x", 80), edit(from("x", "http"), from("x", "https")), nodes("a", dualStack)), []step{
			{set: "fd00::1:80", check: func(t *testing.T, w *world) { equal(t, "https", w.backends("https"), "a:80") }},
		}},
		{"a set that takes both falls back on IPv6", nil, []step{
			{do: nodes("a", addresses("fd00::1")), writes: writes("add a (NodeJoined)"), set: "fd00::1:80"},
		}},
		{"another spelling of an address causes no write", given(nodes("c")), []step{
			{do: all(byHand("[fd00:0:0::1]:80 [::ffff:10.0.0.2]:80"), nodes("a", addresses("FD00::0001")), nodes("b")), ledger: "a b c"},
			{do: on("a", scaledDown), writes: writes("drain a (Tainted)")},
		}},
		{"a family that the set does not take changes nothing", given(ipv6, nodes("a", dualStack)), []step{
			{do: edit(func(s *spec) { s.IPFamily = "IPv4" }), wait: time.Hour, notices: "Stalled/InvalidSpec", ledger: "a"},
		}},
		{"another address type is added before the old one drains", given(nodes("a", external), nodes("b")), []step{{
			do: edit(func(s *spec) { s.AddressType = v1alpha1.ExternalIP }), wait: time.Minute,
			writes: writes("add a (NodeJoined)", "drain a (Replaced)", "+1m0s remove a (Replaced)"), set: "192.0.2.1:80 b:80",
		}}},
	})
}

func TestInstanceIDs(t *testing.T) {
	preservesSource := onSet(func(s *provider.Set) { s.WantsInstanceID = true })
	machineOnly := func(b *provider.Backend) { b.Address, b.InstanceID = netip.Addr{}, "i-a" }
	ids := func(want ...string) func(*testing.T, *world) {
		return func(t *testing.T, w *world) {
			var got []string
			for _, b := range w.lb().set("http").Backends {
				got = append(got, b.InstanceID)
			}
			equal(t, "instance ids", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
		}
	}
	tell(t, []story{
		{"backends carry the id where there is one", given(preservesSource, nodes("a", instance("i-a")), nodes("b")), []step{{check: ids("i-a", "")}}},
		{"other sets get the address alone", given(nodes("a", instance("i-a"))), []step{{check: ids("")}}},
		{"an adopted backend keeps its identity", given(preservesSource, byHand("10.0.0.1:80")), []step{
			{do: nodes("a", instance("i-a")), ledger: "a", check: ids("")},
		}},
		{"a new machine at the address updates the id", given(preservesSource, nodes("a", instance("i-a"))), []step{
			{do: all(gone("a"), nodes("a", instance("i-new"))), writes: writes("update a (InstanceChanged)"), check: ids("i-new")},
		}},
		{"a backend that names only its machine is adopted, and goes with it", given(nodes("b"), byHand("10.0.0.1:80", machineOnly)), []step{
			{do: nodes("a", instance("i-a")), ledger: "a b"},
			{do: gone("a"), writes: writes("remove a (NodeGone)"), set: "b:80"},
		}},
		{"one that names an unknown machine is never touched", given(nodes("b"), byHand("10.0.0.1:80", machineOnly)), []step{
			{do: edit(exclusive), wait: time.Hour, check: ids("i-a", "")},
		}},
	})
}

func TestServices(t *testing.T) {
	const endpoint = "default/x:http"
	x := all(service("x", 30080), edit(from("x", "http")))
	byPort := func(port intstr.IntOrString) action { return edit(func(s *spec) { s.Services[0].Port = port }) }
	tell(t, []story{
		{"two entries for one set give the union", given(x, service("y", 30081), edit(from("y", "http"), from("x", "http")), nodes("a")), []step{
			{set: "a:30080 a:30081"},
		}},
		{"a port is found by name, number or quoted number", given(x, nodes("a")), []step{
			{do: byPort(intstr.FromString("http")), check: confirmed(true)},
			{do: byPort(intstr.FromString("80")), check: confirmed(true)},
			{do: byPort(intstr.FromInt32(81)), wait: time.Hour, notices: "Error/ServiceUnavailable", says: "default/x has no port 81 (it has 80", check: confirmed(false)},
		}},
		{"a port with no node port is unknown", given(x, nodes("a")), []step{
			{do: func(w *world) { w.cluster.Services[0].Ports[0].NodePort = 0 }, wait: time.Hour, notices: "Error/ServiceUnavailable", says: "has no node port"},
		}},
		{"a missing Service blocks only what needs it", given(x, service("y", 30443), edit(from("y", "https")), nodes("a b c")), []step{
			{do: service("x", 0), wait: time.Hour, notices: "Error/ServiceUnavailable", says: "default/x does not exist"},
			{do: gone("a"), writes: writes("remove a (NodeGone)", "lb/https: remove a (NodeGone)"), notices: "Error/ServiceUnavailable"},
			{do: on("b", scaledDown), writes: writes("drain b (Tainted)", "lb/https: drain b (Tainted)"), notices: "Error/ServiceUnavailable"},
			{do: nodes("d"), writes: writes("lb/https: add d (NodeJoined)"), notices: "Error/ServiceUnavailable"},
			{do: service("x", 30080), writes: writes("add d (NodeJoined)")},
		}},
		{"a node that turns NotReady as it is added stays while the Service is missing", given(x, nodes("a")), []step{
			{do: all(fault(provider.Unavailable), nodes("b")), writes: writes("add b (NodeJoined) => Unavailable")},
			{do: all(fault(""), land, on("b", notReady), service("x", 0)), wait: time.Hour, notices: "Error/ServiceUnavailable Warning/KeptNotReady", set: "a:30080 b:30080"},
		}},
		{"backends follow a new node port, and a pinned health check is named", given(x, nodes("a b"), onSet(func(s *provider.Set) { s.HealthCheckPort = 30080 })), []step{
			{do: service("x", 0), notices: "Error/ServiceUnavailable"},
			{
				do: service("x", 31000), wait: time.Hour, notices: "Warning/HealthCheckPinned", set: "a:31000 b:31000",
				writes: writes("add a, b (NodeJoined)", "drain a, b (Replaced)", "+1m0s remove a, b (Replaced)"),
			},
			{do: onSet(func(s *provider.Set) { s.HealthCheckPort = 0 })},
		}},
		{"a health check on a port of its own is no concern", given(x, onSet(func(s *provider.Set) { s.HealthCheckPort = 10256 })), []step{
			{do: nodes("a"), writes: writes("add a (NodeJoined)")},
		}},
		{"filterByEndpoints follows the pods, down to minBackends", given(x, edit(byEndpoints), nodes("a b", serves(endpoint)), nodes("c")), []step{
			{set: "a:30080 b:30080", check: skips("c:NoEndpoint")},
			{do: on("a", serves()), wait: time.Minute, writes: writes("drain a (NoEndpoint)", "+1m0s remove a (NoEndpoint)")},
			{do: on("b", serves()), wait: time.Hour, notices: "Warning/BelowMinBackends Warning/NoNodes", set: "b:30080"},
			{do: on("c", serves(endpoint)), writes: writes("add c (NodeJoined)", "drain b (NoEndpoint)")},
		}},
	})
}

func TestDrift(t *testing.T) {
	tell(t, []story{
		{"a backend that is removed by hand comes back", given(nodes("a b")), []step{
			{do: removeByHand("10.0.0.1:80"), writes: writes("add a (Drift)")},
		}},
		{"so does that of a NotReady node", given(nodes("a b")), []step{
			{do: all(on("a", notReady), removeByHand("10.0.0.1:80")), writes: writes("add a (Drift)"), notices: "Warning/KeptNotReady"},
		}},
		{"a weight converges to the spec", given(edit(weight(1)), nodes("a")), []step{
			{do: byHand("10.0.0.1:80", func(b *provider.Backend) { b.Weight = 7 }), writes: writes("update a (Drift)")},
			{do: edit(weight(3)), writes: writes("update a (WeightChanged)"), check: func(t *testing.T, w *world) {
				equal(t, "weight", w.lb().set("http").Backends[0].Weight, 3)
			}},
		}},
		{"an edit is not called drift when its write is retried", given(nodes("a")), []step{
			{do: all(fault(provider.Throttled), edit(weight(3))), writes: writes("update a (WeightChanged) => Throttled"), check: confirmed(false)},
			{do: fault(""), wait: backoff, writes: writes("+30s update a (WeightChanged)"), check: confirmed(true)},
		}},
		{"an addition that was cut short is finished", given(nodes("a")), []step{
			{do: byHand("10.0.0.1:80", func(b *provider.Backend) { b.Incomplete = true }), writes: writes("update a (Drift)")},
		}},
	})
}

func TestCauses(t *testing.T) {
	ofNode := func(w *world) string { return w.cluster.Node("a").Cause }
	ofRegistrar := func(w *world) string { return w.cluster.Registrar("web").Cause }
	for _, tc := range []struct {
		name  string
		do    action
		cause func(*world) string
	}{
		{"a taint", on("a", scaledDown), ofNode},
		{"a taint, though an edit follows it", all(on("a", scaledDown), edit()), ofNode},
		{"a deletion", gone("a"), func(w *world) string { return slices.Collect(maps.Values(w.cluster.Departed))[0] }},
		{"a narrower selector", edit(selects("green")), ofRegistrar},
		{"a weight", edit(weight(2)), ofRegistrar},
		{"a node port", service("x", 31000), func(w *world) string { return w.cluster.Services[0].Cause }},
		{"drift has none", removeByHand("10.0.0.1:30080"), func(*world) string { return "" }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, service("x", 30080), edit(from("x", "http")), nodes("a"), nodes("b", pool("green")), settle, tc.do)
			want := tc.cause(w)
			w.run(time.Hour)
			if len(w.changes) == 0 {
				t.Fatal("nothing changed")
			}
			for _, change := range w.changes {
				equal(t, change.String(), change.Cause, want)
			}
		})
	}
}

func TestALaterEventIsNotWhyABackendLeft(t *testing.T) {
	w := newWorld(t, nodes("a b"), settle, on("a", scaledDown), settle)
	taint := w.cluster.Node("a").Cause
	on("a", cordoned)(w)
	w.run(time.Minute)
	equal(t, "cause of the removal", w.changes[0].Cause, taint)
}

func TestHealthIsFollowedWhileAServiceIsMissing(t *testing.T) {
	w := newWorld(t, service("x", 81), edit(from("x", "http")), health(provider.HealthUnknown, atPort(81)), nodes("a"), settle, service("x", 0), settle)
	if w.plans["web"].RecheckIn == 0 {
		t.Error("the backend's health would stay unknown until the resync")
	}
}
