package plan_test

import (
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

func TestReloadOfHAProxy(t *testing.T) {
	haproxy := edit(func(s *spec) {
		s.LoadBalancerID, s.HAProxy = "", &v1alpha1.HAProxy{Instances: []v1alpha1.HAProxyInstance{{Name: "one", Address: "lb"}}}
	})
	reload := onSet(func(set *provider.Set) { set.Backends = nil })
	tell(t, []story{
		{"a held edit stays held", given(haproxy, nodes("a", pool("green")), nodes("b c d"), settle, edit(selects("green"))), []step{
			{do: reload, wait: time.Hour, writes: writes("add a, b, c, d (Drift)"), notices: "Stalled/ShrinkHeld", check: confirmed(false)},
			{do: edit(atLeast(1)), writes: writes("drain b, c, d (NotSelected)")},
		}},
		{"the floor still holds, even if the first write fails", given(haproxy, nodes("a b"), settle, on("a b", scaledDown)), []step{
			{do: all(reload, fault(provider.Failed)), writes: writes("add a, b (Drift) => Failed")},
			{do: fault(""), wait: time.Hour, writes: writes("+30s add a, b (Drift)"), notices: "Warning/BelowMinBackends"},
		}},
		{"the backends of a missing Service come back", given(haproxy, service("x", 81), edit(from("x", "http")), nodes("a b"), settle, service("x", 0)), []step{
			{do: all(reload, gone("b")), wait: time.Hour, writes: writes("add a (Drift)"), notices: "Error/ServiceUnavailable", set: "a:81"},
		}},
		{"one that was draining, or is about to, does not", given(haproxy, nodes("a b c"), settle, on("a", scaledDown)), []step{
			{do: all(reload, on("b", scaledDown)), wait: time.Hour, writes: writes("add c (Drift)"), ledger: "c"},
		}},
		{"elsewhere a held backend can be removed by hand", given(nodes("a"), settle, on("a", scaledDown)), []step{
			{do: reload, wait: time.Hour, notices: "Warning/NoNodes", ledger: none},
		}},
	})
}
