package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/provider"
)

func TestReasonsToDrain(t *testing.T) {
	for _, tc := range []struct {
		reason v1alpha1.Reason
		spec   specEdit
		node   nodeEdit
	}{
		{v1alpha1.ReasonNodeDeleting, port(80), func(n *event.Node) { n.Deleting = true }},
		{v1alpha1.ReasonExcluded, port(80), excluded},
		{v1alpha1.ReasonTainted, port(80), scaledDown},
		{v1alpha1.ReasonTainted, port(80), taints("karpenter.sh/disrupted")},
		{v1alpha1.ReasonTainted, func(s *spec) { s.Drain.Taints = []string{"upgrade"} }, taints("upgrade")},
		{v1alpha1.ReasonNotSelected, selects("blue"), pool("green")},
		{v1alpha1.ReasonDrainRequested, port(80), asked(v1alpha1.DrainRequest{})},
		{v1alpha1.ReasonShuttingDown, port(80), func(n *event.Node) { n.ShuttingDown, n.Ready = true, false }},
		{v1alpha1.ReasonCordoned, onCordon, cordoned},
		{v1alpha1.ReasonNodeNotReady, onNotReady, notReady},
	} {
		tell(t, []story{{string(tc.reason) + " drains, then leaves", given(edit(tc.spec), nodes("a b", pool("blue"))), []step{{
			do: on("a", tc.node), wait: time.Hour, set: "b:80", ledger: "b",
			writes: writes(fmt.Sprintf("drain a (%s)", tc.reason), fmt.Sprintf("+1m0s remove a (%s)", tc.reason)),
		}}}})
	}
}

func TestDrainClock(t *testing.T) {
	timeout := func(d time.Duration) specEdit {
		return func(s *spec) { s.Drain.Timeout = &metav1.Duration{Duration: d} }
	}
	offline := func(is bool) backendEdit { return func(b *provider.Backend) { b.Offline, b.Standby = is, is } }
	tell(t, []story{
		{"the full time follows a slow write", given(nodes("a b"), settle, onBalancer(func(b *balancer) { b.latency = 2 * time.Minute })), []step{
			{do: on("a", scaledDown), wait: time.Hour, writes: writes("drain a (Tainted)", "+3m0s remove a (Tainted)")},
		}},
		{"another reason does not restart it", given(nodes("a b")), []step{
			{do: on("a", excluded), wait: 40 * time.Second, writes: writes("drain a (Excluded)")},
			{do: on("a", scaledDown), wait: time.Hour, writes: writes("+20s remove a (Tainted)")},
		}},
		{"clearing the flag by hand restarts it", given(nodes("a b")), []step{
			{do: on("a", scaledDown), wait: 40 * time.Second, writes: writes("drain a (Tainted)")},
			{do: byHand("10.0.0.1:80", func(b *provider.Backend) { b.Drain = false }), wait: time.Hour, writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)")},
		}},
		{"it runs with no flag while the backend is offline", given(nodes("a b"), byHand("10.0.0.1:80", offline(true))), []step{
			{do: on("a", scaledDown), wait: time.Hour, writes: writes("+1m0s remove a (Tainted)")},
		}},
		{"coming back online restarts it", given(nodes("a b"), byHand("10.0.0.1:80", offline(true))), []step{
			{do: on("a", scaledDown), wait: 40 * time.Second, writes: writes()},
			{do: byHand("10.0.0.1:80", offline(false)), wait: time.Hour, writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)")},
		}},
		{"it ends when the last connection does", given(nodes("a b"), byHand("10.0.0.1:80", connections(3))), []step{
			{do: on("a", scaledDown), wait: 5 * time.Second, writes: writes("drain a (Tainted)"), check: func(t *testing.T, w *world) {
				equal(t, "looks again within 2s", w.plans["web"].RecheckIn <= 2*time.Second, true)
			}},
			{do: byHand("10.0.0.1:80", connections(0)), writes: writes("remove a (Tainted)")},
		}},
		{"an idle backend is flagged first all the same", given(nodes("a b"), byHand("10.0.0.1:80", connections(0))), []step{
			{do: on("a", scaledDown), writes: writes("drain a (Tainted)", "remove a (Tainted)")},
		}},
		{"a timeout of zero needs no flag", given(nodes("a b"), edit(timeout(0))), []step{
			{do: on("a", scaledDown), writes: writes("remove a (Tainted)")},
		}},
		{"deleting the node ends it", given(nodes("a b"), edit(timeout(time.Hour))), []step{
			{do: on("a", scaledDown), wait: 59 * time.Minute, writes: writes("drain a (Tainted)")},
			{do: gone("a"), writes: writes("remove a (NodeGone)")},
		}},
	})
}

func TestCancellingADrain(t *testing.T) {
	tell(t, []story{
		{"lifting the taint restores the backend", given(nodes("a b")), []step{
			{do: on("a", scaledDown), wait: 59 * time.Second, writes: writes("drain a (Tainted)"), set: "a:80(draining) b:80"},
			{do: on("a", taints()), wait: time.Hour, writes: writes("undrain a (DrainCancelled)"), set: "a:80 b:80"},
			{do: on("a", scaledDown), wait: time.Hour, writes: writes("drain a (Tainted)", "+1m0s remove a (Tainted)")},
		}},
		{"a flag that was set by hand is never cleared", given(nodes("a b"), byHand("10.0.0.1:80", drainFlag)), []step{
			{do: edit(weight(2)), writes: writes("update a, b (WeightChanged)")},
			{do: on("a", scaledDown), wait: 30 * time.Second},
			{do: on("a", taints()), wait: time.Hour, set: "a:80(draining) b:80"},
			{do: on("a", scaledDown), wait: time.Hour, writes: writes("+1m0s remove a (Tainted)")},
		}},
		{"nor is one that was set after our own drain", given(nodes("a b"), settle, on("a", scaledDown), settle, on("a", taints())), []step{
			{do: byHand("10.0.0.1:80", drainFlag), wait: time.Hour, set: "a:80(draining) b:80"},
		}},
	})
}

func TestOperatorRequests(t *testing.T) {
	park := asked(v1alpha1.DrainRequest{KeepRegistered: true})
	tell(t, []story{
		{"minBackends holds a request, and force bypasses it and the drain time", given(nodes("a")), []step{
			{do: on("a", asked(v1alpha1.DrainRequest{})), wait: time.Hour, notices: "Warning/BelowMinBackends"},
			{do: on("a", asked(v1alpha1.DrainRequest{Force: true})), writes: writes("remove a (DrainRequested)"), notices: "Warning/NoNodes", check: func(t *testing.T, w *world) {
				equal(t, "says that it was forced", strings.Contains(w.changes[0].Message, "forced"), true)
			}},
			{do: on("a", resumed), writes: writes("add a (NodeJoined)")},
		}},
		{"keepRegistered stays drained until resumed", given(nodes("a b")), []step{
			{do: on("a", park), wait: time.Hour, writes: writes("drain a (DrainRequested)"), set: "a:80(draining) b:80"},
			{do: on("a", notReady), wait: time.Hour},
			{do: on("a", resumed, ready), writes: writes("undrain a (DrainCancelled)")},
		}},
		{"with force it only sets the flag", given(nodes("a")), []step{
			{do: on("a", asked(v1alpha1.DrainRequest{KeepRegistered: true, Force: true})), wait: time.Hour, writes: writes("drain a (DrainRequested)"), notices: "Warning/NoHealthyBackend"},
		}},
		{"a scale-down overrides it, with no second drain", given(nodes("a b")), []step{
			{do: on("a", park), wait: time.Hour, writes: writes("drain a (DrainRequested)")},
			{do: on("a", scaledDown), writes: writes("remove a (Tainted)")},
		}},
		{"minBackends does not put a node under maintenance back", given(nodes("a b")), []step{
			{do: on("a", park), wait: time.Hour, writes: writes("drain a (DrainRequested)")},
			{do: all(off("b"), gone("b")), wait: time.Hour, writes: writes("remove b (NodeGone)"), notices: "Warning/BelowMinBackends Warning/NoHealthyBackend", set: "a:80(draining)"},
		}},
	})
}
