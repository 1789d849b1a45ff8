package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// TestMain fixes rapid's seed, unless RAPID_SEED or -rapid.seed gives another.
func TestMain(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
	}
	m.Run()
}

// chaos does random things to a world, and audits every write.
type chaos struct {
	*world
	// flagged has when each backend's drain flag was set.
	flagged map[string]time.Time
}

var (
	chaosNodes = strings.Fields("a b c d e f")
	unmanaged  = []string{"192.0.2.1:80", "10.0.0.1:22"}
)

func TestPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{flagged: map[string]time.Time{}, world: newWorld(t,
			service("x", 30080), edit(from("x", "http"), selects("blue"), deregister), byHand(strings.Join(unmanaged, " "), drainFlag), nodes("a b c d", pool("blue")))}
		if rapid.Bool().Draw(t, "other registrar") {
			create("api", port(30080), selects("green"))(c.world)
		}
		c.audit = c.auditWrite
		settle(c.world)
		t.Repeat(map[string]func(*rapid.T){
			"node":     c.changeNode,
			"spec":     c.changeSpec,
			"balancer": c.upsetBalancer,
			"pass":     func(t *rapid.T) { c.pass(rapid.SampledFrom(c.registrars).Draw(t, "registrar"), "lb") },
			"run": func(t *rapid.T) {
				c.run(rapid.SampledFrom([]time.Duration{0, 20 * time.Second, 2 * time.Minute}).Draw(t, "time"))
			},
			"": c.checkOwnership,
		})

		// A machine stops answering at an address that its Node no longer has.
		all(fault(""), refuses(""), refusesToDrain(""), health(provider.Unhealthy, func(b provider.Backend) bool { return !c.someNodeHas(b.Address) }))(c.world)
		c.run(time.Hour)
		for _, b := range c.lb().set("http").Backends {
			if !slices.Contains(unmanaged, b.Name) && !c.someNodeHas(b.Address) {
				t.Fatalf("%s has outlived its node", b.Name)
			}
		}
		for len(c.cluster.Nodes) > 0 {
			gone(c.cluster.Nodes[0].Name)(c.world)
		}
		c.run(time.Hour)
		if left := c.backends("http") + c.ledger("web"); left != "192.0.2.1:80(draining) a:22(draining)" {
			t.Fatalf("with every node gone, the set and the ledger hold %s", left)
		}
	})
}

func (c *chaos) changeNode(t *rapid.T) {
	name := rapid.SampledFrom(chaosNodes).Draw(t, "name")
	if c.cluster.Node(name) == nil {
		nodes(name, pool("blue"))(c.world)
		return
	}
	c.oneOf(t, map[string]action{
		"delete":       gone(name),
		"taint":        on(name, scaledDown),
		"recover":      on(name, taints(), ready, addresses(ip(name).String())),
		"not ready":    on(name, notReady),
		"no address":   on(name, addresses()),
		"new address":  on(name, addresses(fmt.Sprintf("10.9.0.%d", name[0]))),
		"take address": on(name, addresses("10.0.0.1")),
		"green":        on(name, pool("green")),
		"blue":         on(name, pool("blue")),
	})
}

func (c *chaos) changeSpec(t *rapid.T) {
	c.oneOf(t, map[string]action{
		"no Service":  service("x", 0),
		"node port":   service("x", rapid.Int32Range(30080, 30081).Draw(t, "port")),
		"selector":    edit(selects(rapid.SampledFrom([]string{"blue", "green", "typo", "not a label"}).Draw(t, "pool"))),
		"minBackends": edit(atLeast(rapid.Int32Range(1, 2).Draw(t, "minBackends"))),
		"maxBackends": edit(atMost(rapid.Int32Range(2, 6).Draw(t, "maxBackends"))),
	})
}

func (c *chaos) upsetBalancer(t *rapid.T) {
	name := rapid.SampledFrom(chaosNodes).Draw(t, "name")
	c.oneOf(t, map[string]action{
		"recover":       all(fault(""), refuses(""), refusesToDrain(""), allHealthy),
		"fail":          fault(provider.Failed),
		"refuse drains": refusesToDrain(name),
		"refuse":        refuses(name),
		"unhealthy":     health(provider.Unhealthy, ofNodes(name)),
		"unknown":       health(provider.HealthUnknown, atPort(30080)),
		"remove":        removeByHand(netip.AddrPortFrom(ip(name), 30080).String()),
		// The write lands after whatever happens to a node next, and after a pass that did not see it.
		"late write": func(w *world) {
			all(fault(provider.Unavailable), settle, fault(provider.Failed))(w)
			c.changeNode(t)
			all(settle, fault(""), land)(w)
		},
	})
}

func (c *chaos) oneOf(t *rapid.T, actions map[string]action) {
	actions[rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(t, "action")](c.world)
}

func (c *chaos) someNodeHas(addr netip.Addr) bool {
	return slices.ContainsFunc(c.cluster.Nodes, func(n *event.Node) bool {
		return len(n.Addresses) == 0 || n.Addresses[0].Address == addr.String()
	})
}

// checkOwnership holds that every backend that was added is in a ledger, and that no unmanaged one is.
func (c *chaos) checkOwnership(t *rapid.T) {
	owned := map[string]bool{}
	for _, r := range c.registrars {
		for _, b := range r.Ledger.Backends() {
			owned[b.Address] = true
		}
	}
	for _, b := range c.lb().set("http").Backends {
		if owned[b.Name] == slices.Contains(unmanaged, b.Name) {
			t.Fatalf("%s: in a ledger: %t", b.Name, owned[b.Name])
		}
	}
}

func (c *chaos) auditWrite(in *plan.Input, set *plan.Set) {
	for _, change := range set.Changes {
		if slices.Contains(unmanaged, change.Address) {
			c.t.Fatalf("%s touches an unmanaged backend", change)
		}
		if change.Action != v1alpha1.ActionDrain && change.Action != v1alpha1.ActionRemove {
			continue
		}
		node := c.cluster.Machine(change.Node, change.NodeUID)
		if node == nil || len(node.Addresses) > 0 && node.Addresses[0].Address != change.Before.Address.String() {
			continue // The machine has left the address.
		}
		c.auditKnowledge(in, change, node)
		if len(node.Taints) == 0 || change.Before.Health != provider.Unhealthy {
			c.auditMinBackends(in, set)
		}
		if change.Action == v1alpha1.ActionDrain {
			c.flagged[change.Address] = c.now
		} else if !change.Before.Drain || c.now.Sub(c.flagged[change.Address]) < time.Minute {
			c.t.Fatalf("%s cuts a drain short", change)
		}
	}
}

// auditKnowledge holds that a node which is selected and untainted leaves only for what is known.
func (c *chaos) auditKnowledge(in *plan.Input, change event.Change, node *event.Node) {
	spec := &in.Registrar.Spec
	selector, err := target.Selector(spec)
	mustDrain := func(n *event.Node) bool {
		return len(n.Taints) > 0 || err == nil && !selector.Matches(labels.Set(n.Labels))
	}
	// A Node that is not Ready shares the fate of a newer one at its address.
	successor := func(n *event.Node) bool {
		return !node.Ready && n.Created.After(node.Created) && slices.Equal(n.Addresses, node.Addresses) && mustDrain(n)
	}
	if mustDrain(node) || slices.ContainsFunc(c.cluster.Nodes, successor) {
		return
	}
	x := c.cluster.Service("default", "x")
	if err != nil || len(node.Addresses) == 0 || len(spec.Services) == 0 || x.Missing {
		c.t.Fatalf("%s rests on missing knowledge", change)
	}
	if int32(change.Before.Port) == x.Ports[0].NodePort && spec.MaxBackends == nil {
		c.t.Fatalf("%s takes out a wanted backend", change)
	}
}

// auditMinBackends holds that enough healthy backends serve once the write is done.
func (c *chaos) auditMinBackends(in *plan.Input, set *plan.Set) {
	serving := int32(0)
	for _, b := range in.Observed.Sets[0].Backends {
		leaves := slices.ContainsFunc(set.Changes, func(c event.Change) bool { return c.Address == b.Name && c.Action != v1alpha1.ActionUpdate })
		if !leaves && !b.Drain && b.Health == provider.Healthy {
			serving++
		}
	}
	if least := in.Registrar.Spec.MinBackends; serving == 0 || least != nil && serving < *least {
		c.t.Fatalf("%v leaves %d backends serving", set.Changes, serving)
	}
}
